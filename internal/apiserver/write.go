package apiserver

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/auth"
	"github.com/skiff-k8s/skiff/internal/store"
	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// Write carries out writes, each of which succeeds or fails alone, in no fixed order.
//
// Each is planned against the cache, which may be behind, with no barrier first. That
// is linearizable all the same:
//
//   - A plan that changes something commits only if the object is still at the version
//     that the plan saw. If not, the write is planned again.
//   - A plan that changes nothing (a refusal, a dry run, a write of what is there) has
//     no commit to check it. It stands only if it was made after a barrier.
//
// So a write that succeeds costs one trip to the quorum, and no answer is from the past.
func (s *Server) Write(ctx context.Context, caller Caller, writes ...*Write) []Result {
	results := make([]Result, len(writes))
	s.letOthersGoFirst(ctx, caller, writes)
	// A client's own leader election must go on while its other requests are refused.
	release, refusal := s.requests.take(caller.User)
	if refusal == nil {
		defer release()
	}
	var plain []int
	var others sync.WaitGroup
	for i, write := range writes {
		if refusal != nil && write.Kind.Urgency != api.Urgent {
			results[i].Err = refusal
			continue
		}
		if results[i].Err = s.admit(ctx, caller, write.Verb, write.Target); results[i].Err != nil {
			continue
		}
		if act := s.actionFor(write); act != nil {
			others.Go(func() { results[i] = act(ctx, caller, write) })
		} else {
			plain = append(plain, i)
		}
	}
	s.commit(ctx, caller, writes, plain, results)
	others.Wait()
	for i, write := range writes {
		countRequest(write.Verb, results[i].Err)
	}
	return results
}

// letOthersGoFirst holds back a component's batch of Events while the cluster is busy. A
// pod causes more Events than changes, so writing them at once would more than halve the
// speed of a burst. One batch a second goes through regardless.
func (s *Server) letOthersGoFirst(ctx context.Context, caller Caller, writes []*Write) {
	const sample, busyChanges, patience = 40 * time.Millisecond, 8, time.Second
	if len(writes) == 0 || slices.ContainsFunc(writes, func(w *Write) bool { return w.Kind.Urgency != api.Droppable || w.Verb == DeleteCollection }) {
		return
	}
	if role, _ := auth.RoleOf(caller.User); role == "" {
		return
	}
	for began := time.Now(); time.Since(began) < patience; {
		before := s.store.Applied(writes[0].Kind.Name)
		if !timings.Sleep(ctx, sample) || s.store.Applied(writes[0].Kind.Name)-before < busyChanges {
			return
		}
	}
}

// writeAdmitted is Write for an action, which makes writes on behalf of a caller that
// has been authorized for the action itself.
func (s *Server) writeAdmitted(ctx context.Context, caller Caller, writes ...*Write) []Result {
	results, all := make([]Result, len(writes)), make([]int, len(writes))
	for i := range all {
		all[i] = i
	}
	s.commit(ctx, caller, writes, all, results)
	return results
}

// actionFor returns what answers a write that is more than one change to one object, or nil.
func (s *Server) actionFor(write *Write) action {
	switch {
	case write.Verb == DeleteCollection:
		return s.deleteCollection
	case write.Verb != Create:
		return nil
	case write.Subresource != "":
		return s.Kinds().Subresource(write.Kind, write.Subresource).act
	}
	return s.Kinds().computed[write.Kind].create
}

// commit plans and commits the writes at the open indexes, until each has its result.
func (s *Server) commit(ctx context.Context, caller Caller, writes []*Write, open []int, results []Result) {
	for current := false; len(open) > 0; {
		var changes []*store.Write
		var changing, unconfirmed, stale []int
		now := time.Now()
		for _, i := range open {
			var change *store.Write
			if change, results[i] = s.plan(caller, writes[i], now); change != nil && !writes[i].DryRun {
				changes, changing = append(changes, change), append(changing, i)
			} else if !current {
				unconfirmed = append(unconfirmed, i)
			}
		}
		for n, outcome := range s.store.Commit(ctx, changes...) {
			switch i := changing[n]; {
			case errors.Is(outcome.Err, store.ErrStale):
				stale = append(stale, i)
			case outcome.Err != nil:
				results[i] = Result{Err: outcome.Err}
			default:
				results[i].Version = outcome.Version
				if entry := results[i].Entry; entry != nil {
					results[i].Entry = entry.At(outcome.Version)
				}
			}
		}
		if len(unconfirmed) > 0 {
			if err := s.store.Barrier(ctx); err != nil {
				for _, i := range unconfirmed {
					results[i] = Result{Err: err}
				}
				unconfirmed = nil
			} else {
				current = true
			}
		}
		open = append(stale, unconfirmed...)
	}
}

// deleteCollection deletes what a list finds.
func (s *Server) deleteCollection(ctx context.Context, caller Caller, write *Write) Result {
	selector, err := write.Selector, error(nil)
	if selector == nil {
		selector, err = NewSelector(write.Kind, write.Namespace, "", "")
	}
	if err != nil {
		return Result{Err: err}
	}
	page, err := s.list(ctx, selector, ListOptions{})
	if err != nil {
		return Result{Err: err}
	}
	result := Result{Collection: page.Entries}
	result.Version, result.Err = s.deleteEach(ctx, caller, *write, page.Entries)
	return result
}

// deleteEach deletes entries as the model says, a batch at a time so that others get
// their turn. It returns the last version that it wrote, and the first failure.
// However late it acts, it spares an object that has since taken the name of one.
func (s *Server) deleteEach(ctx context.Context, caller Caller, model Write, entries []*store.Entry) (last api.Version, failure error) {
	const batch = 256
	model.Verb = Delete
	for ; len(entries) > 0 && !api.IsOutcomeUnknown(failure); entries = entries[min(batch, len(entries)):] {
		var writes []*Write
		for _, entry := range entries[:min(batch, len(entries))] {
			write := model
			meta, _ := entry.Metadata() // an object that cannot be decoded has no UID to match
			write.Key, write.IfUID = entry.Key, meta.UID
			writes = append(writes, &write)
		}
		for _, result := range s.writeAdmitted(ctx, caller, writes...) {
			last = max(last, result.Version)
			err := result.Err
			gone := apierrors.IsNotFound(err) || apierrors.IsConflict(err) && model.DeleteOptions.Preconditions == nil
			if err != nil && !gone && (failure == nil || api.IsOutcomeUnknown(err)) {
				failure = err
			}
		}
	}
	return last, failure
}

// fence returns the caller's fence as the store takes it.
func (c Caller) fence() store.Fence {
	return store.Fence{Lease: c.Fence.GetLease(), Term: c.Fence.GetTerm(), Epoch: api.Version(c.Fence.GetEpoch())}
}

func (c Caller) provenance(write *Write, now time.Time) *skiffv1.Provenance {
	const longestActor = 128
	return &skiffv1.Provenance{
		User: validText(c.Name), Actor: validText(write.Actor[:min(len(write.Actor), longestActor)]), Lease: c.Fence.GetLease(), Term: c.Fence.GetTerm(),
		UnixMicros: now.UnixMicro(), Cause: uint64(write.Cause), Subresource: write.Subresource,
	}
}

// validText mends what protobuf would refuse in a string, and so fail a whole batch for.
func validText(text string) string { return strings.ToValidUTF8(text, "?") }
