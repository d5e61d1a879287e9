package apiserver

import (
	"context"
	"slices"
	"time"

	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// Pulse calls beat at intervals, once the server is ready, for as long as its member
// knows a Raft leader. It returns when the quorum is lost or the server stops.
func (s *Server) Pulse(ctx context.Context, beat func(*skiffv1.Beat) error) error {
	select {
	case <-s.founded:
	case <-s.streams.Done():
		return errStopping
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.store.AwaitQuorum(ctx); err != nil {
		return err
	}
	ctx, end := s.stream(ctx)
	defer end()
	// A member that was frozen or cut off believes in its old leader for a while yet.
	if err := s.store.Barrier(ctx); err != nil {
		return err
	}
	interval := s.process.Timings.Pulse
	var told []string
	for s.streams.Err() == nil {
		// Silence sends clients elsewhere while this member is too busy to answer.
		if raft := s.store.Raft(); raft.Leader != "" && !s.store.Defragmenting() {
			next := &skiffv1.Beat{RaftTerm: raft.Term, RaftLeader: raft.IsLeader}
			if now := s.store.ClientAddresses(); !slices.Equal(now, told) {
				next.Apiservers, told = now, now
			}
			if err := beat(next); err != nil {
				return err
			}
		}
		select {
		case <-time.After(timings.UntilBeat(time.Now(), interval)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return errStopping
}
