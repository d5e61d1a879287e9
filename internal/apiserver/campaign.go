package apiserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/store"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// termAnnotation shows a Lease's term to people. The fence is what counts.
const termAnnotation = "skiff.dev/term"

// CampaignStream is a candidate's stream, as the gRPC door has it.
type CampaignStream interface {
	Recv() (*skiffv1.CampaignRequest, error)
	Send(*skiffv1.Standing) error
}

// campaign is the apiserver's side of one candidate's stream.
//
// Each move is one conditional write of the Lease, and all but a renewal also replace
// the fence. What is done in the name of a stream, renewing and freeing the lease when it
// closes, is conditional on the fence that this very stream was granted. So a leader that
// has moved on to another apiserver cannot be harmed from here, however late this one acts.
type campaign struct {
	server    *Server
	caller    Caller
	key       api.Key
	candidate string
	granted   store.Fence
}

// Campaign serves a candidate until its stream or ctx ends.
func (s *Server) Campaign(ctx context.Context, caller Caller, stream CampaignStream) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	c := &campaign{server: s, caller: caller, key: api.Key{Namespace: metav1.NamespaceSystem, Name: request.Lease}, candidate: request.Candidate}
	if err := c.authorize(); err != nil {
		return err
	}
	// A move under way when the candidate dies must finish, or its lease would not be freed.
	life, end := s.stream(context.WithoutCancel(ctx))
	defer end()
	err = c.serve(life, request, stream)
	if life.Err() == nil && c.granted.Term != 0 && s.process.Timings.FreeOnDeath {
		if c.settle(life, c.free) == nil && c.granted.Term == 0 {
			slog.Info("freed the lease of a leader whose stream closed", "lease", c.key.Name, "holder", c.candidate)
		}
	}
	return err
}

func (c *campaign) authorize() error {
	role, groups := api.Role(c.key.Name), c.caller.Groups
	switch {
	case role != api.RoleScheduler && role != api.RoleControllerManager || c.candidate == "":
		return apierrors.NewBadRequest("a campaign needs a candidate, and the lease scheduler or controller-manager")
	case slices.Contains(groups, api.GroupMasters), slices.Contains(groups, role.Group()) && c.caller.Name == api.ProcessUser(c.candidate):
		return nil
	}
	return apierrors.NewForbidden(api.Leases.GroupResource(), c.key.Name, fmt.Errorf("user %q cannot campaign as %s", c.caller.Name, c.candidate))
}

func (c *campaign) serve(ctx context.Context, first *skiffv1.CampaignRequest, stream CampaignStream) error {
	changes, _ := c.server.store.WatchFromNow(store.Interest{Resource: api.Leases.Name, Key: c.key})
	defer changes.Close()
	requests, closed := make(chan *skiffv1.CampaignRequest, 1), make(chan error, 1)
	requests <- first
	go func() {
		for {
			request, err := stream.Recv()
			if err != nil {
				closed <- err
				return
			}
			select {
			case requests <- request:
			case <-ctx.Done():
			}
		}
	}()
	for sent := (*skiffv1.Standing)(nil); ; {
		var standing *skiffv1.Standing
		var err error
		select {
		case request := <-requests:
			standing, err = c.answer(ctx, request)
		case <-changes.Ready():
			_, _, err = changes.Take()
			// Until the first answer, the cache is not known to be current.
			if standing = c.read().standing(); sent == nil || standing.Version == sent.Version {
				standing = nil
			}
		case err = <-closed:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if err == nil && standing != nil {
			standing.RaftTerm, sent = c.server.store.Raft().Term, standing
			err = stream.Send(standing)
		}
		if err != nil {
			return err
		}
	}
}

// leaseState is a Lease and its fence, as the cache has them.
type leaseState struct {
	// lease is nil if there is none.
	lease   *coordinationv1.Lease
	version api.Version
	holder  string
	fence   store.Fence
}

func (c *campaign) read() (state leaseState) {
	if entry := c.server.store.Get(api.Leases.Name, c.key); entry != nil {
		state.version = entry.Version
		if state.lease, _ = shared(api.Leases.Resource, entry).(*coordinationv1.Lease); state.lease != nil {
			state.holder = ptr.Deref(state.lease.Spec.HolderIdentity, "")
		}
	}
	state.fence = c.server.store.Fence(c.key.Name)
	return state
}

func (l leaseState) standing() *skiffv1.Standing {
	return &skiffv1.Standing{Holder: l.holder, Term: l.fence.Term, Version: uint64(l.version)}
}

// move decides what to write: who then holds the lease, and the term of the new fence,
// or zero to keep the fence. It writes nothing unless ok.
type move func(leaseState) (holder string, term uint64, ok bool)

func (c *campaign) free(now leaseState) (string, uint64, bool) {
	return "", now.fence.Term, now.fence == c.granted
}

func (c *campaign) moveFor(request *skiffv1.CampaignRequest) move {
	return func(now leaseState) (string, uint64, bool) {
		holds := now.holder == c.candidate && now.fence.Term == request.Term && request.Term != 0
		switch request.Move {
		case skiffv1.CampaignRequest_MOVE_CLAIM:
			return c.candidate, now.fence.Term + 1, now.version == api.Version(request.IfVersion)
		case skiffv1.CampaignRequest_MOVE_RECLAIM:
			return c.candidate, request.Term, holds
		case skiffv1.CampaignRequest_MOVE_RENEW:
			return c.candidate, 0, holds && now.fence == c.granted
		case skiffv1.CampaignRequest_MOVE_RESIGN:
			return "", request.Term, holds
		}
		return "", 0, false
	}
}

var errMoveRefused = errors.New("the lease is not as the move needs it")

func (c *campaign) answer(ctx context.Context, request *skiffv1.CampaignRequest) (*skiffv1.Standing, error) {
	err := c.settle(ctx, c.moveFor(request))
	if err != nil && !errors.Is(err, errMoveRefused) {
		return nil, err
	}
	standing := c.read().standing()
	standing.Answer = true
	if err == nil && c.granted.Term != 0 {
		standing.Fence = &skiffv1.Fence{Lease: c.granted.Lease, Term: c.granted.Term, Epoch: uint64(c.granted.Epoch)}
	}
	return standing, nil
}

// settle commits a move, or refuses it on a state that is known to be current.
func (c *campaign) settle(ctx context.Context, decide move) error {
	st := c.server.store
	for current := false; ; current = true {
		state := c.read()
		holder, term, ok := decide(state)
		if !ok {
			if current {
				return errMoveRefused
			}
			if err := st.Barrier(ctx); err != nil {
				return err
			}
			continue
		}
		outcome := st.Commit(ctx, c.write(state, holder, term))[0]
		switch {
		case errors.Is(outcome.Err, store.ErrStale), api.IsFenced(outcome.Err):
			continue
		case outcome.Err != nil:
			return outcome.Err
		case holder == "":
			c.granted = store.Fence{}
		case term != 0:
			c.granted = store.Fence{Lease: c.key.Name, Term: term, Epoch: outcome.Version}
		}
		return st.Reach(ctx, outcome.Version)
	}
}

func (c *campaign) write(state leaseState, holder string, nextTerm uint64) *store.Write {
	now, term := metav1.NowMicro(), max(nextTerm, state.fence.Term)
	lease := state.lease.DeepCopy()
	if lease == nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
			Namespace: c.key.Namespace, Name: c.key.Name, UID: uuid.NewUUID(), CreationTimestamp: metav1.NewTime(now.Time),
		}}
	}
	lease.ResourceVersion = ""
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, termAnnotation, strconv.FormatUint(term, 10))
	lease.Spec.HolderIdentity, lease.Spec.RenewTime = &holder, &now
	lease.Spec.LeaseDurationSeconds = new(int32(math.Ceil(c.server.process.Timings.Lease.Seconds())))
	if term != state.fence.Term {
		lease.Spec.AcquireTime, lease.Spec.LeaseTransitions = &now, new(int32(term-1))
	}
	body, _ := lease.Marshal() // the API types' encoders do not fail
	provenance := c.caller.provenance(&Write{Actor: "election"}, time.Now())
	provenance.Lease, provenance.Term = c.key.Name, term
	return &store.Write{
		Resource: api.Leases.Name, Key: c.key, IfVersion: state.version, Body: body,
		Fence: state.fence, NextTerm: nextTerm, Provenance: provenance, Urgency: api.Urgent,
	}
}
