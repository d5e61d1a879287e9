package apiserver

import (
	"slices"

	"github.com/skiff-k8s/skiff/internal/netfault"
)

// etcd makes its own connections, so injected faults reach Raft's links through its own switch.
var _ = extend(func(s *Server, _ *Catalog) {
	s.process.OnFaults(func(faults netfault.Faults) {
		s.store.CutLinks(func(member string) bool { return faults.All || faults.Raft || slices.Contains(faults.Cut, member) })
	})
})
