package apiserver

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/store"
)

const (
	sweepInterval = 30 * time.Second
	// mostRetained caps a kind that expires. Past it, the oldest objects go early.
	mostRetained = 100_000
)

var _ = extend(func(s *Server, _ *Catalog) { s.tasks = append(s.tasks, s.expireObjects) })

// expireObjects has the Raft leader's apiserver delete what has outlived its kind's retention.
func (s *Server) expireObjects(ctx context.Context) {
	for client.Sleep(ctx, sweepInterval) {
		for _, kind := range s.Kinds().All() {
			if kind.Retention == 0 || s.Kinds().ByName(kind.Name) != kind || !s.store.Raft().IsLeader {
				continue
			}
			entries := slices.Collect(s.store.Snapshot(kind.Name).Range(kind.Name, "", api.Key{}))
			model := Write{Target: Target{Kind: kind}, Actor: "retention"}
			if _, err := s.deleteEach(ctx, s.self, model, expired(entries, (*store.Entry).Written, time.Now().Add(-kind.Retention), mostRetained)); err != nil {
				slog.Warn("cannot delete expired objects", "resource", kind.Name, "error", err)
			}
		}
	}
}

// expired returns the entries last changed before a time, and the oldest beyond the most to keep.
func expired(entries []*store.Entry, written func(*store.Entry) time.Time, before time.Time, keep int) []*store.Entry {
	excess := max(len(entries)-keep, 0)
	if excess > 0 {
		slices.SortFunc(entries, func(a, b *store.Entry) int { return cmp.Compare(a.Version, b.Version) })
	}
	isFresh := func(entry *store.Entry) bool { return !written(entry).Before(before) }
	return entries[:excess+len(slices.DeleteFunc(entries[excess:], isFresh))]
}
