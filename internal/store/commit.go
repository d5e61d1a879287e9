package store

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const (
	// maxBatch must stay below slots.
	maxBatch      = 512
	maxBatchBytes = 1 << 20
	// maxDroppable is how many droppable writes may wait before further ones are refused.
	maxDroppable = 8 * maxBatch
)

// pending is a Write on its way.
type pending struct {
	*Write
	etcdKey string
	// packed is Body as it is stored.
	packed  []byte
	call    *call
	outcome *Outcome
}

// size is about how many bytes the write adds to a transaction, which has its key up to three times.
func (p *pending) size() int { return len(p.Body) + 3*len(p.etcdKey) + len(p.Provenance.GetUser()) }

// call is one Commit.
type call struct {
	ctx        context.Context
	unfinished atomic.Int32
	done       chan struct{}
}

func (p *pending) finish(outcome Outcome) {
	*p.outcome = outcome
	if p.call.unfinished.Add(-1) == 0 {
		close(p.call.done)
	}
}

// Commit stores writes durably, each on its own conditions, and returns how each ended.
//
// A transaction costs a round trip and an fsync on a quorum, whatever its size. So each
// lane has one in flight, and the writes that arrive meanwhile all ride in the next.
// A lone write goes at once, and the busier the store, the less a write costs.
func (s *Store) Commit(ctx context.Context, writes ...*Write) []Outcome {
	outcomes := make([]Outcome, len(writes))
	if len(writes) == 0 {
		return outcomes
	}
	c := &call{ctx: ctx, done: make(chan struct{})}
	c.unfinished.Store(int32(len(writes)))
	all := make([]pending, len(writes))
	for i, write := range writes {
		all[i] = pending{Write: write, etcdKey: objectKey(write.Resource, write.Key), call: c, outcome: &outcomes[i]}
		if len(write.Body) > 0 {
			all[i].packed = pack(write.Body)
		}
	}
	s.urgent.enqueue(all)
	s.ordinary.enqueue(all)
	<-c.done
	return outcomes
}

// lane is a queue of writes, and the goroutine that commits them.
type lane struct {
	store  *Store
	urgent bool
	gate   gate
	wake   chan struct{}

	mu        sync.Mutex
	queue     []*pending
	droppable []*pending
	stopped   bool
}

func newLane(s *Store, name string) *lane {
	return &lane{store: s, urgent: name == "urgent", gate: gate{key: gatePrefix + s.config.Name + "/" + name}, wake: make(chan struct{}, 1)}
}

// enqueue adds those of the writes that belong to this lane.
func (l *lane) enqueue(writes []pending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range writes {
		switch write := &writes[i]; {
		case (write.Urgency == api.Urgent) != l.urgent:
		case l.stopped:
			write.finish(Outcome{Err: errStopping})
		case write.Urgency != api.Droppable:
			l.queue = append(l.queue, write)
		case len(l.droppable) < maxDroppable:
			l.droppable = append(l.droppable, write)
		default:
			droppedWrites.Inc()
			write.finish(Outcome{Err: apierrors.NewTooManyRequests("the store is too busy to take "+write.Resource, 1)})
		}
	}
	if len(l.queue)+len(l.droppable) > 0 {
		timings.Signal(l.wake)
	}
}

func (l *lane) run(ctx context.Context) {
	for {
		l.mu.Lock()
		l.stopped = ctx.Err() != nil
		var batch []*pending
		if batch, l.queue = takeBatch(l.queue, maxBatch); len(l.queue) == 0 && (len(batch) == 0 || batch[0].NextTerm == 0) {
			// Droppable writes fill a little of the room that is left, so they are not starved.
			var extra []*pending
			extra, l.droppable = takeBatch(l.droppable, droppableRoom(len(batch)))
			batch = append(batch, extra...)
		}
		stopped := l.stopped
		l.mu.Unlock()
		if len(batch) > 0 {
			l.commit(batch)
			continue
		}
		if stopped {
			return
		}
		select {
		case <-l.wake:
		case <-ctx.Done():
		}
	}
}

// droppableRoom is how many droppable writes may join a batch that has others in it.
func droppableRoom(others int) int {
	if others == 0 {
		return maxBatch / 2
	}
	return min(4, maxBatch-others)
}

// takeBatch splits off the writes that can share a transaction: no two touch the same
// key, and one that moves a fence goes alone. Writes whose caller has left are dropped.
func takeBatch(queue []*pending, most int) (batch, rest []*pending) {
	if len(queue) == 0 {
		return nil, nil
	}
	touched := make(map[string]bool, min(len(queue), most))
	isTouched := func(claim string) bool { return touched[claimPrefix+claim] }
	isWritten := func(parent *Entry) bool { return touched[objectKey(parent.Resource, parent.Key)] }
	size := 0
	for i, write := range queue {
		movesFence := write.NextTerm != 0
		if len(batch) == most || size >= maxBatchBytes || len(batch) > 0 && (movesFence || batch[0].NextTerm != 0) {
			return batch, append(rest, queue[i:]...)
		}
		switch {
		case write.call.ctx.Err() != nil:
			write.finish(Outcome{Err: context.Cause(write.call.ctx)})
		case touched[write.etcdKey] || slices.ContainsFunc(write.Claim, isTouched) || slices.ContainsFunc(write.Release, isTouched),
			slices.ContainsFunc(write.Parents, isWritten):
			rest = append(rest, write)
		default:
			touched[write.etcdKey] = true
			for _, claim := range slices.Concat(write.Claim, write.Release) {
				touched[claimPrefix+claim] = true
			}
			batch, size = append(batch, write), size+write.size()
		}
	}
	return batch, rest
}
