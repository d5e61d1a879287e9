package apiserver

import (
	"log/slog"
	"net/http"
	"slices"
)

// PUT /faults/raft?cut=NAME&cut=NAME on the admin port, which takes the administrator's
// certificate, cuts this member's Raft links to those members and mends its others.
var _ = extend(func(s *Server, _ *Catalog) {
	s.process.Handle("PUT /faults/raft", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cut := r.URL.Query()["cut"]
		slog.Warn("injected fault: Raft links set", "cut", cut)
		s.store.CutLinks(func(member string) bool { return slices.Contains(cut, member) })
	}))
})
