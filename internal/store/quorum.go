package store

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/timings"
)

var (
	// ErrNoQuorum refuses a request to a member that knows no Raft leader.
	ErrNoQuorum = apierrors.NewServiceUnavailable("no quorum: this apiserver cannot reach a majority of the apiservers")
	errStopping = apierrors.NewServiceUnavailable("this apiserver is stopping")
)

// quorum tracks whether this member is part of a majority. etcd does not tell an
// embedded client: its requests just wait, and its watch goes silent.
type quorum struct {
	mu sync.Mutex
	// ctx ends, with the reason as its cause, when the quorum is lost.
	ctx  context.Context
	lose context.CancelCauseFunc
	// regained is closed and replaced when ctx is.
	regained chan struct{}
}

func (q *quorum) init() {
	q.ctx, q.lose = context.WithCancelCause(context.Background())
	q.lose(ErrNoQuorum)
	q.regained = make(chan struct{})
}

func (q *quorum) regain(parent context.Context) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ctx, q.lose = context.WithCancelCause(parent)
	close(q.regained)
	q.regained = make(chan struct{})
}

// Quorum returns a context that ends when this member loses its quorum, or that has
// ended if it has none now. Its cause is fit to return to a client.
func (s *Store) Quorum() context.Context {
	s.quorum.mu.Lock()
	defer s.quorum.mu.Unlock()
	return s.quorum.ctx
}

// AwaitQuorum waits until this member has a quorum.
func (s *Store) AwaitQuorum(ctx context.Context) error {
	for {
		s.quorum.mu.Lock()
		has, regained := s.quorum.ctx.Err() == nil, s.quorum.regained
		s.quorum.mu.Unlock()
		if has {
			return nil
		}
		select {
		case <-regained:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// trackQuorum gives the quorum up when there has been no leader for longer than an
// election takes, even one whose first vote is split.
func (s *Store) trackQuorum(ctx context.Context) {
	const interval = 100 * time.Millisecond
	patience := 2*s.config.Timings.RaftElection + 3*interval
	var leader uint64
	var leaderless time.Duration // counted in ticks, so that time spent frozen is left out
	for {
		elected := s.member.LeaderChangedNotify()
		if now := s.member.Lead(); now != leader {
			leader, leaderless = now, 0
			s.logLeader()
		}
		switch has := s.Quorum().Err() == nil; {
		case leader != 0 && !has:
			s.quorum.regain(ctx)
		case leader == 0 && has && leaderless >= patience:
			slog.Error("lost the quorum; refusing requests until a majority is back")
			s.quorum.lose(ErrNoQuorum)
		}
		wait := interval
		if leader != 0 {
			// etcd announces a new leader, but not the loss of one.
			wait = timings.UntilBeat(time.Now(), timings.Lab.Pulse)
		}
		select {
		case <-time.After(wait):
			leaderless += wait
		case <-elected:
			// etcd announces a leader just before it records it.
			time.Sleep(time.Millisecond)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) logLeader() {
	switch raft := s.Raft(); {
	case raft.IsLeader:
		slog.Info("became the Raft leader", "raftTerm", raft.Term)
	case raft.Leader != "":
		slog.Info("following a Raft leader", "leader", raft.Leader, "raftTerm", raft.Term)
	default:
		slog.Warn("no Raft leader", "raftTerm", raft.Term)
	}
}

// barriers lets concurrent readers share one round trip to the quorum. A reader joins
// the next round, never the one under way, which may have asked before the reader came.
type barriers struct {
	wake chan struct{}
	mu   sync.Mutex
	next *round
	// confirmed is when the last round that succeeded began.
	confirmed time.Time
}

type round struct {
	done chan struct{}
	err  error
}

// Barrier returns once the cache shows every write that any apiserver had acknowledged
// when it was called. A read that follows it is linearizable.
func (s *Store) Barrier(ctx context.Context) error {
	b := &s.barriers
	b.mu.Lock()
	if b.next == nil {
		b.next = &round{done: make(chan struct{})}
		timings.Signal(b.wake)
	}
	joined := b.next
	b.mu.Unlock()
	select {
	case <-joined.done:
		return joined.err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.ctx.Done():
		return errStopping
	}
}

// Lag returns an upper bound on how far the cache is behind the quorum.
func (s *Store) Lag() time.Duration {
	s.barriers.mu.Lock()
	defer s.barriers.mu.Unlock()
	return time.Since(s.barriers.confirmed)
}

func (s *Store) runBarriers(ctx context.Context) {
	b := &s.barriers
	for {
		select {
		case <-b.wake:
		case <-ctx.Done():
			return
		}
		b.mu.Lock()
		current := b.next
		b.next = nil
		b.mu.Unlock()
		began := time.Now()
		if current.err = s.catchUp(s.Quorum()); current.err == nil {
			b.mu.Lock()
			b.confirmed = began
			b.mu.Unlock()
		}
		close(current.done)
	}
}

// catchUp asks the quorum how far the log is committed, and waits for the cache to get there.
func (s *Store) catchUp(quorum context.Context) error {
	for quorum.Err() == nil {
		if s.member.LinearizableReadNotify(quorum) == nil {
			return s.reach(quorum, s.member.KV().Rev())
		}
		time.Sleep(time.Millisecond) // the leader changed; ask the new one
	}
	return context.Cause(quorum)
}
