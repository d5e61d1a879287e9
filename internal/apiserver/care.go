package apiserver

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/skiff-k8s/skiff/internal/snapshot"
)

// The administrator looks after the store through the admin port, which works without a quorum.
var _ = extend(func(s *Server, _ *Catalog) {
	s.process.Handle("GET /snapshot", http.HandlerFunc(s.serveSnapshot))
	s.process.Handle("PUT /members/{peer}", changeMember("added a learner", s.store.AddLearner))
	s.process.Handle("DELETE /members/{peer}", changeMember("removed a member", s.store.RemoveMember))
	s.process.Handle("POST /handover", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.store.HandOver() }))
})

// serveSnapshot sends every acknowledged write or, with ?stale, whatever this member has.
func (s *Server) serveSnapshot(w http.ResponseWriter, r *http.Request) {
	if !r.URL.Query().Has("stale") {
		if err := s.store.Barrier(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	if err := s.store.Save(w, snapshot.ClusterOf(s.process.Credentials.AuthorityPEM)); err != nil {
		slog.Warn("cannot send a snapshot", "error", err) // The reader finds it cut short.
	}
}

func changeMember(done string, change func(ctx context.Context, peer string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := change(r.Context(), r.PathValue("peer")); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		slog.Info(done, "peer", r.PathValue("peer"))
	}
}
