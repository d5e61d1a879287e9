package apiserver

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/store"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// progressInterval is how often a watcher that hears nothing is told how far the store
// has come, so that it can resume from within the history.
const progressInterval = 5 * time.Second

// Watcher is one open watch.
type Watcher struct {
	// Snapshot is the objects at Start, if they were asked for. Changes after Start follow.
	Snapshot []*store.Entry
	Start    api.Version

	changes *store.Watcher
	// selectors is keyed by resource. One that has none is watched whole.
	selectors map[string]*Selector
	progress  *time.Ticker
	life      context.Context
	end       context.CancelFunc
	release   func()
}

// Watch opens a watch on several resources at once. The caller must Close it.
func (s *Server) Watch(ctx context.Context, caller Caller, selectors []*Selector, options WatchOptions) (w *Watcher, err error) {
	defer func() { countRequest(Watch, err) }()
	release, err := s.watches.take(caller.User)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	w = &Watcher{selectors: map[string]*Selector{}, Start: options.After, release: release}
	interests, err := s.admitWatch(ctx, caller, selectors, options.Everything)
	if err != nil {
		return nil, err
	}
	for _, selector := range selectors {
		w.selectors[selector.Kind.Name] = selector
	}
	if len(w.selectors) < len(selectors) {
		return nil, apierrors.NewBadRequest("a watch takes one selector for each resource")
	}
	if err := s.barrierPast(ctx, options.After); err != nil {
		return nil, err
	}
	switch {
	case options.FromHistory && options.After == 0:
		w.changes, w.Start = s.store.WatchAll(interests...)
	case options.Snapshot || options.After == 0:
		var snapshot *store.Snapshot
		w.changes, snapshot = s.store.WatchFromNow(interests...)
		if w.Start = snapshot.Version; options.Snapshot {
			w.fill(snapshot, options.Everything)
		}
	default:
		if w.changes, err = s.store.Watch(options.After, interests...); err != nil {
			return nil, err
		}
	}
	openWatches.Inc()
	w.progress = time.NewTicker(progressInterval)
	w.life, w.end = s.stream(context.Background())
	return w, nil
}

func (s *Server) admitWatch(ctx context.Context, caller Caller, selectors []*Selector, everything bool) ([]store.Interest, error) {
	var interests []store.Interest
	except := []string{api.Events.Name}
	for _, selector := range selectors {
		if err := s.admit(ctx, caller, Watch, selector.Target); err != nil {
			return nil, err
		}
		interests, except = append(interests, selector.interest()), append(except, selector.Kind.Name)
	}
	if everything {
		if err := s.Authorize(ctx, caller, Watch, Target{Kind: everyKind}); err != nil {
			return nil, err
		}
		interests = append(interests, store.Interest{Resource: api.EveryResource, Except: except})
	}
	return interests, nil
}

func (w *Watcher) fill(snapshot *store.Snapshot, everything bool) {
	for resource := range snapshot.Resources() {
		if selector := w.selectors[resource]; selector != nil {
			w.Snapshot = append(w.Snapshot, pageOf(snapshot, selector, selector.Key, 0).Entries...)
		} else if everything && resource != api.Events.Name {
			w.Snapshot = slices.AppendSeq(w.Snapshot, snapshot.Range(resource, "", api.Key{}))
		}
	}
}

// Next waits for events, and returns them with a version up to which there are no
// others. Now and then it returns that version alone.
func (w *Watcher) Next(ctx context.Context) (events []Event, upTo api.Version, err error) {
	w.Snapshot = nil
	select {
	case <-w.changes.Ready():
	case <-w.progress.C:
	case <-w.life.Done():
		return nil, 0, context.Cause(w.life)
	case <-ctx.Done():
		return nil, 0, context.Cause(ctx)
	}
	changes, upTo, err := w.changes.Take()
	if err != nil {
		return nil, 0, err
	}
	events = make([]Event, 0, len(changes))
	for _, change := range changes {
		if event, seen := eventFor(w.selectors[change.Resource], change); seen {
			events = append(events, event)
		}
	}
	return events, upTo, nil
}

// eventFor returns how a change looks through a selector, which may be nil.
func eventFor(selector *Selector, change *store.Change) (event Event, seen bool) {
	was := change.Previous != nil && (selector == nil || selector.matches(change.Previous))
	is := !change.Deleted && (selector == nil || selector.matches(change.Entry))
	switch {
	case was && is:
		return Event{skiffv1.Change_TYPE_MODIFIED, change.Entry}, true
	case is:
		return Event{skiffv1.Change_TYPE_ADDED, change.Entry}, true
	case was && !change.Deleted:
		return Event{skiffv1.Change_TYPE_DELETED, change.Before()}, true
	}
	return Event{skiffv1.Change_TYPE_DELETED, change.Entry}, was
}

// Close ends the watch.
func (w *Watcher) Close() {
	openWatches.Dec()
	w.progress.Stop()
	w.end()
	w.release()
	w.changes.Close()
}
