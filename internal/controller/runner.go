// Package controller runs reconcilers. Each subpackage is one controller.
//
// A reconciler gets a key, never an event. It reads the present state from the cache
// and notes the writes that move it toward the spec. It does no I/O and never blocks:
// all reconcilers take turns on the one goroutine that owns the cache.
//
// The danger for a controller is a cache that does not yet show its own writes: it
// would count too few pods and create them again. Three rules keep it exact:
//
//  1. A key gets no further pass until all its writes are answered and the cache has
//     reached the last of them.
//  2. A write whose outcome is unknown ends the tenure.
//  3. A tenure starts only when the cache shows all that earlier tenures wrote, and
//     they can write no more (see package election).
//
// TestStalledWatchCreatesNoExtraPods and TestLostCreateIsSettled guard them.
package controller

import (
	"cmp"
	"context"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
)

const (
	// passesPerTurn is how many passes run before the cache is brought up to date again.
	passesPerTurn = 256
	// backlogPerTurn is how many of the backlog run beside those, and so all that they wait for.
	backlogPerTurn = 32
	firstBackoff   = 5 * time.Millisecond
	maxBackoff     = 5 * time.Second
	// warnInterval is how often a key whose writes keep failing is logged.
	warnInterval = 5 * time.Minute
)

var (
	passesTotal = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "skiff_reconcile_passes_total", Help: "Times that a controller looked at a key.",
	}, []string{"controller"})
	failuresTotal = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "skiff_reconcile_failures_total", Help: "Passes that were retried because a write failed.",
	}, []string{"controller"})
)

// Runner runs any number of controllers over one cache.
type Runner struct {
	Cache *client.Cache

	queues   []*Queue
	replay   replay
	starters []func(context.Context)
	shared   []any

	// These belong to the present tenure. writer is nil on a standby.
	ctx    context.Context
	writer *client.Writer
	ready  []*item
	// backlog is what the replay asked for. Most of it needs nothing done, so it yields to
	// ready. An item that has moved there is no longer deferred, and is skipped here.
	backlog []*item
	// catchingUp are the items whose writes the cache does not show yet.
	catchingUp []*item
	// cause is the change whose triggers are running.
	cause     api.Version
	replaying bool

	mailed chan struct{}
	mu     sync.Mutex
	mail   []letter
}

type letter struct {
	ctx context.Context
	do  func()
}

// NewRunner returns a runner with no controllers. Add them before the cache is started.
func NewRunner(cache *client.Cache) *Runner {
	return &Runner{Cache: cache, mailed: make(chan struct{}, 1)}
}

// Add registers a reconciler. name, such as "replicaset-controller", is the actor of
// its writes and the source of its Events, unless they name their own.
func (r *Runner) Add(name string, reconcile func(*Pass)) *Queue {
	q := &Queue{
		runner: r, name: name, reconcile: reconcile,
		passes: passesTotal.WithLabelValues(name), failures: failuresTotal.WithLabelValues(name),
	}
	r.queues = append(r.queues, q)
	return q
}

// Shared returns the runner's one value of type T, which the first caller builds.
// It lets controllers share an index.
func Shared[T any](r *Runner, build func() T) T {
	for _, value := range r.shared {
		if found, ok := value.(T); ok {
			return found
		}
	}
	built := build()
	r.shared = append(r.shared, built)
	return built
}

// OnStart has start called on the runner's goroutine as each tenure begins, before any
// trigger. It is the place to forget what an earlier tenure remembered, and to start
// goroutines that end with ctx.
func (r *Runner) OnStart(start func(ctx context.Context)) { r.starters = append(r.starters, start) }

// Post has do called on the runner's goroutine, unless ctx has ended by then. It is how
// other goroutines bring in what they found out.
func (r *Runner) Post(ctx context.Context, do func()) {
	r.mu.Lock()
	r.mail = append(r.mail, letter{ctx, do})
	r.mu.Unlock()
	select {
	case r.mailed <- struct{}{}:
	default:
	}
}

// Run reconciles every key, and then each that changes, until ctx ends. The cache must
// be filled, and the calling goroutine must own it.
func (r *Runner) Run(ctx context.Context, writer *client.Writer) {
	r.begin(ctx, writer)
	defer r.end()
	for ctx.Err() == nil {
		r.Cache.Apply()
		r.readMail()
		r.catchingUp = slices.DeleteFunc(r.catchingUp, r.releaseIfCaughtUp)

		turn := r.ready[:min(len(r.ready), passesPerTurn)]
		r.ready = r.ready[len(turn):]
		for _, it := range turn {
			r.pass(it)
		}
		r.workOffBacklog()
		if len(r.ready)+len(r.backlog) == 0 {
			r.ready, r.backlog = nil, nil
			select {
			case <-r.Cache.Changed():
			case <-r.mailed:
			case <-ctx.Done():
			}
		}
	}
}

func (r *Runner) begin(ctx context.Context, writer *client.Writer) {
	r.ctx, r.writer = ctx, writer
	for _, q := range r.queues {
		q.items = map[api.Key]*item{}
	}
	for _, start := range r.starters {
		start(ctx)
	}
	r.replayAll()
}

func (r *Runner) end() {
	for _, q := range r.queues {
		for _, it := range q.items {
			it.stopTimer()
		}
		q.items = nil
	}
	r.writer, r.ready, r.backlog, r.catchingUp = nil, nil, nil, nil
}

// because runs a trigger for the change at version, if this process leads.
func (r *Runner) because(version api.Version, trigger func()) {
	if r.writer != nil {
		r.cause = version
		trigger()
		r.cause = 0
	}
}

func (r *Runner) readMail() {
	r.mu.Lock()
	mail := r.mail
	r.mail = nil
	r.mu.Unlock()
	for _, letter := range mail {
		if letter.ctx.Err() == nil {
			letter.do()
		}
	}
}

func (r *Runner) schedule(it *item) {
	switch idle := it.dirty && !it.busy; {
	case idle && r.replaying:
		it.busy, it.deferred, r.backlog = true, true, append(r.backlog, it)
	case idle, it.deferred && !r.replaying:
		it.busy, it.deferred, r.ready = true, false, append(r.ready, it)
	}
}

func (r *Runner) pass(it *item) {
	q, ctx := it.queue, r.ctx
	q.passes.Inc()
	it.stopTimer()
	pass := &Pass{Key: it.key, Now: time.Now()}
	cause := it.cause
	it.dirty = false
	r.cause = cause
	it.failed = !q.reconcileSafely(pass)
	r.cause = 0
	it.revisit, it.rested, it.unanswered = pass.Revisit, pass.Now.Add(pass.Rest), len(pass.Steps)
	r.record(q, pass.Events)
	for _, step := range pass.Steps {
		step.Actor, step.Cause = cmp.Or(step.Actor, q.name), cmp.Or(step.Cause, pass.cause, cause)
		r.writer.Submit(step.Write, func(result client.Result) {
			r.Post(ctx, func() { r.answered(it, step, result) })
		})
	}
	if it.unanswered == 0 {
		r.release(it)
	}
}

// reconcileSafely keeps an object that crashes its reconciler from crashing every
// replica in turn, and with them all other workloads.
func (q *Queue) reconcileSafely(pass *Pass) (ok bool) {
	defer func() {
		if problem := recover(); problem != nil {
			slog.Error("reconciler panicked", "controller", q.name, "key", pass.Key, "panic", problem, "stack", string(debug.Stack()))
			*pass = Pass{}
		}
	}()
	q.reconcile(pass)
	return true
}

func (r *Runner) record(q *Queue, events []client.Event) {
	for _, event := range events {
		event.Source = cmp.Or(event.Source, q.name)
		r.writer.Record(event)
	}
}

func (r *Runner) answered(it *item, step *Step, result client.Result) {
	if err := result.Err; err == nil {
		r.record(it.queue, step.Events)
		if r.Cache.Watches(step.Resource) {
			it.written = max(it.written, result.Version)
		}
	} else {
		// Losing a race to another writer is everyday business, and so is a closing namespace.
		routine := apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) || api.IsNamespaceTerminating(err)
		if !routine && time.Since(it.warned) >= warnInterval {
			it.warned = time.Now()
			slog.Warn("write failed", "controller", it.queue.name, "write", step.String(), "error", err)
		}
		if !routine && step.Failure != nil {
			r.record(it.queue, []client.Event{step.Failure(err)})
		}
		it.failed = true
	}
	if step.Done != nil {
		step.Done(result)
	}
	if it.unanswered--; it.unanswered == 0 {
		r.catchingUp = append(r.catchingUp, it)
	}
}

func (r *Runner) releaseIfCaughtUp(it *item) bool {
	caughtUp := r.Cache.Version() >= it.written
	if caughtUp {
		r.release(it)
	}
	return caughtUp
}

// release ends a pass: the item runs again, sleeps, or is forgotten.
func (r *Runner) release(it *item) {
	if ctx, rest := r.ctx, time.Until(it.rested); rest > 0 {
		it.timer = time.AfterFunc(rest, func() { r.Post(ctx, func() { r.release(it) }) })
		return
	}
	it.busy = false
	if it.failed {
		it.queue.failures.Inc()
		retry := time.Now().Add(min(firstBackoff<<min(it.failures, 16), maxBackoff))
		if it.failures++; it.revisit.IsZero() || retry.Before(it.revisit) {
			it.revisit = retry
		}
	} else {
		it.failures = 0
	}
	switch ctx := r.ctx; {
	case it.dirty:
		r.schedule(it)
	case it.revisit.IsZero():
		delete(it.queue.items, it.key)
	default:
		cause := it.cause
		it.timer = time.AfterFunc(time.Until(it.revisit), func() {
			r.Post(ctx, func() { r.because(cause, func() { it.queue.Add(it.key) }) })
		})
	}
}

func (it *item) stopTimer() {
	if it.timer != nil {
		it.timer.Stop()
		it.timer = nil
	}
}
