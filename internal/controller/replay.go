package controller

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
)

// replay is how a tenure finds its work: it shows every object to the triggers, as if new.
//
// This is all that a takeover costs in a large cluster, so two things keep it short. Each
// object is visited once, for all its triggers, as fetching it from memory costs more than
// they do. And the passes that it asks for are a backlog, which no new change waits behind.
// TestNewWorkOvertakesTheBacklog guards that.
type replay struct {
	// tables are in the order in which each got its first trigger.
	tables     []*replayed
	everything []func(resource string, old, obj api.Object)
}

type replayed struct {
	resource string
	each     func(visit func(api.Object))
	triggers []func(api.Object)
}

func (p *replay) table(resource string) *replayed {
	for _, table := range p.tables {
		if table.resource == resource {
			return table
		}
	}
	return nil
}

func replayTable[T api.Object](p *replay, table client.Table[T], trigger func(old, obj T)) {
	if p.table(table.Name) == nil {
		p.tables = append(p.tables, &replayed{resource: table.Name, each: func(visit func(api.Object)) {
			for obj := range table.All() {
				visit(obj)
			}
		}})
	}
	var none T
	known := p.table(table.Name)
	known.triggers = append(known.triggers, func(obj api.Object) { trigger(none, obj.(T)) })
}

// replayAll fills the backlog. The latest changes come first: they are the likeliest to have been missed.
func (r *Runner) replayAll() {
	began, objects := time.Now(), 0
	show := func(resource string, obj api.Object, triggers []func(api.Object)) {
		objects++
		r.because(api.VersionOf(obj), func() {
			for _, trigger := range triggers {
				trigger(obj)
			}
			for _, trigger := range r.replay.everything {
				trigger(resource, nil, obj)
			}
		})
	}
	r.replaying = true
	for _, table := range r.replay.tables {
		table.each(func(obj api.Object) { show(table.resource, obj, table.triggers) })
	}
	for resource, obj := range r.Cache.Objects("") {
		if r.replay.table(resource) == nil {
			show(resource, obj, nil)
		}
	}
	for _, q := range r.queues {
		for key, version := range q.losses {
			r.because(version, func() { q.Add(key) })
		}
		q.losses = nil
	}
	r.replaying = false
	slices.SortFunc(r.backlog, func(a, b *item) int { return cmp.Compare(b.cause, a.cause) })
	slog.Info("looked over the cache", "objects", objects, "keys", len(r.backlog), "took", time.Since(began))
}

func (r *Runner) workOffBacklog() {
	turn := r.backlog[:min(len(r.backlog), backlogPerTurn)]
	r.backlog = r.backlog[len(turn):]
	for _, it := range turn {
		if it.deferred {
			it.deferred = false
			r.pass(it)
		}
	}
}
