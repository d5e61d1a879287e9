package apiserver

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/store"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const sweepInterval = 30 * time.Second

// A retentionRule drops the objects that are older than age, but spares the newest few.
type retentionRule struct {
	age    time.Duration
	spared int
}

// crowdingRules cut a kind's retention short in a busy cluster, so that its size levels off
// within minutes. A quiet cluster never has enough objects to meet them.
var crowdingRules = []retentionRule{{10 * time.Minute, 2000}, {0, 100_000}}

var _ = extend(func(s *Server, _ *Catalog) { s.tasks = append(s.tasks, s.expireObjects) })

// expireObjects has the Raft leader's apiserver delete what has outlived its kind's retention.
func (s *Server) expireObjects(ctx context.Context) {
	for timings.Sleep(ctx, sweepInterval) {
		for _, kind := range s.Kinds().All() {
			if kind.Retention == 0 || s.Kinds().ByName(kind.Name) != kind || !s.store.Raft().IsLeader {
				continue
			}
			entries := slices.Collect(s.store.Snapshot(kind.Name).Range(kind.Name, "", api.Key{}))
			rules := append([]retentionRule{{age: kind.Retention}}, crowdingRules...)
			model := Write{Target: Target{Kind: kind}, Actor: "retention"}
			if _, err := s.deleteEach(ctx, s.self, model, expired(entries, (*store.Entry).Written, time.Now(), rules)); err != nil {
				slog.Warn("cannot delete expired objects", "resource", kind.Name, "error", err)
			}
		}
	}
}

// expired returns the entries that any of the rules drops, oldest first.
func expired(entries []*store.Entry, written func(*store.Entry) time.Time, now time.Time, rules []retentionRule) (dropped []*store.Entry) {
	slices.SortFunc(entries, func(a, b *store.Entry) int { return cmp.Compare(a.Version, b.Version) })
	for i, entry := range entries {
		age, newer := now.Sub(written(entry)), len(entries)-1-i
		if slices.ContainsFunc(rules, func(rule retentionRule) bool { return age > rule.age && newer >= rule.spared }) {
			dropped = append(dropped, entry)
		}
	}
	return dropped
}
