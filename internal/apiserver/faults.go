package apiserver

import (
	"context"
	"slices"

	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/daemon/netfault"
	"github.com/skiff-k8s/skiff/internal/store"
)

// etcd makes its own connections, so injected faults reach Raft's links through its own switch.
var _ = extend(func(s *Server, _ *Catalog) {
	s.process.OnFaults(func(faults netfault.Faults) {
		s.store.CutLinks(func(member string) bool { return faults.All || faults.Raft || slices.Contains(faults.Cut, member) })
	})
})

// fenceOf is what a caller's writes are conditional on.
func (s *Server) fenceOf(caller Caller) store.Fence {
	if s.process.Lacks(daemon.Fencing) {
		return store.Fence{}
	}
	return caller.fence()
}

// readBarrier is what makes a get or a list linearizable.
func (s *Server) readBarrier(ctx context.Context) error {
	if s.process.Lacks(daemon.ReadBarrier) {
		return nil
	}
	return s.store.Barrier(ctx)
}
