package controller

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
)

// Queue is one controller: a reconciler, and the keys that it has yet to look at.
type Queue struct {
	runner    *Runner
	name      string
	reconcile func(*Pass)
	items     map[api.Key]*item
	losses    map[api.Key]api.Version

	passes, failures prometheus.Counter
}

// item is a key that is not at rest.
type item struct {
	queue *Queue
	key   api.Key
	// dirty asks for a pass, and cause is the first change that did so.
	dirty bool
	cause api.Version
	// busy is set while the item is in the ready list, has writes out, or waits for
	// the cache to show them.
	busy bool
	// deferred is set while it is busy only by being in the backlog.
	deferred   bool
	unanswered int
	written    api.Version
	failed     bool
	// failures counts the passes in a row in which a write failed.
	failures int
	warned   time.Time
	revisit  time.Time
	rested   time.Time
	timer    *time.Timer
}

// Add asks for a pass over key. It does nothing on a standby. Like all of a Queue's
// methods, it may be called only on the runner's goroutine.
func (q *Queue) Add(key api.Key) {
	if q.items == nil {
		return
	}
	it := q.items[key]
	if it == nil {
		it = &item{queue: q, key: key}
		q.items[key] = it
	}
	// A replay visits objects in no order, and the latest change is the likeliest to have been missed.
	if !it.dirty || q.runner.replaying && q.runner.cause > it.cause {
		it.dirty, it.cause = true, q.runner.cause
	}
	q.runner.schedule(it)
}

// Lost notes, on a standby, that a change removed something of key's. A replay shows only
// what exists, and without this the next tenure could not name that change as a cause.
func (q *Queue) Lost(key api.Key, version api.Version) {
	const most = 1024
	if q.items != nil {
		return
	}
	if q.losses == nil || len(q.losses) >= most {
		q.losses = map[api.Key]api.Version{}
	}
	q.losses[key] = version
}

// For makes each change to an object of the table add that object's key.
func For[T api.Object](q *Queue, table client.Table[T]) {
	var gone T
	On(q, table, func(old, obj T) {
		if api.Object(obj) == api.Object(gone) {
			obj = old
		}
		q.Add(api.KeyOf(obj))
	})
}

// On calls trigger, which should Add the keys affected, for each change to the table
// while this process leads; see client.Table.OnChange for old and obj. At the start of
// a tenure it is called for every object, as if each were new.
func On[T api.Object](q *Queue, table client.Table[T], trigger func(old, obj T)) {
	r := q.runner
	table.OnChange(func(old, obj T, version api.Version) {
		r.because(version, func() { trigger(old, obj) })
	})
	replayTable(&r.replay, table, trigger)
}

// OnEverything is On for all resources but Events; see client.Cache.WatchEverything.
func OnEverything(q *Queue, trigger func(resource string, old, obj api.Object)) {
	r := q.runner
	r.Cache.WatchEverything(func(resource string, old, obj api.Object, version api.Version) {
		r.because(version, func() { trigger(resource, old, obj) })
	})
	r.replay.everything = append(r.replay.everything, trigger)
}
