package client

import (
	"context"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

const (
	// maxBatch and maxBatchBytes bound one round trip.
	maxBatch      = 256
	maxBatchBytes = 2 << 20
	// maxInFlight lets the apiserver prepare one batch while it commits another.
	maxInFlight = 2
)

// Writer sends writes without making its caller wait. A lone write goes at once, and
// those submitted meanwhile share the next round trip. Writes that are in flight
// together may commit in any order. A Writer never retries. It is safe for concurrent use.
type Writer struct {
	ctx    context.Context
	client *Client
	fence  *skiffv1.Fence
	abort  context.CancelCauseFunc
	events *recorder

	mu       sync.Mutex
	queue    []submission
	inFlight int
}

type submission struct {
	write Write
	done  func(Result)
}

// NewWriter returns a writer that works until ctx ends. host names the process in its Events.
func NewWriter(ctx context.Context, c *Client, host string) *Writer {
	w := &Writer{ctx: ctx, client: c, abort: func(error) {}}
	w.events = startRecorder(ctx, w, host)
	return w
}

// NewFencedWriter returns a writer whose writes commit only while fence is current.
// It calls abort, which must end ctx, before it reports a write that was fenced or
// whose outcome is unknown: its owner can then no longer trust what it knows.
func NewFencedWriter(ctx context.Context, c *Client, host string, fence *skiffv1.Fence, abort context.CancelCauseFunc) *Writer {
	w := &Writer{ctx: ctx, client: c, fence: fence, abort: abort}
	w.events = startRecorder(ctx, w, host)
	return w
}

// Submit queues write. done is called once, on another goroutine, and must not block.
func (w *Writer) Submit(write Write, done func(Result)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, submission{write, done})
	if w.inFlight < maxInFlight {
		w.inFlight++
		go w.drain()
	}
}

// Do submits write and waits for its result.
func (w *Writer) Do(write Write) Result {
	result := make(chan Result, 1)
	w.Submit(write, func(r Result) { result <- r })
	return <-result
}

// Record queues an Event, to be written when the cluster has time for it.
func (w *Writer) Record(event Event) { w.events.record(event) }

func (w *Writer) drain() {
	for {
		w.mu.Lock()
		n := min(len(w.queue), maxBatch)
		batch := w.queue[:n:n]
		if w.queue = w.queue[n:]; len(w.queue) == 0 {
			w.queue = nil
		}
		if n == 0 {
			w.inFlight--
			w.mu.Unlock()
			return
		}
		w.mu.Unlock()
		w.send(batch, w.abort)
	}
}

// send carries out batch, in as many round trips as its size needs.
func (w *Writer) send(batch []submission, abort func(error)) {
	for len(batch) > 0 {
		request := &skiffv1.WriteRequest{Fence: w.fence}
		var waiting []func(Result)
		for size := 0; len(batch) > 0 && size < maxBatchBytes; batch = batch[1:] {
			encoded, err := batch[0].write.encode()
			if err != nil {
				batch[0].done(Result{Err: err})
				continue
			}
			request.Writes, waiting = append(request.Writes, encoded), append(waiting, batch[0].done)
			size += len(encoded.Body)
		}
		for i, result := range w.roundTrip(request) {
			if result.Err != nil && (api.IsFenced(result.Err) || api.IsOutcomeUnknown(result.Err)) {
				abort(result.Err)
			}
			waiting[i](result)
		}
	}
}

func (w *Writer) roundTrip(request *skiffv1.WriteRequest) []Result {
	reply, err := Call(w.ctx, w.client, func(ctx context.Context, link *Link) (*skiffv1.WriteResponse, error) {
		return link.Objects.Write(ctx, request)
	})
	// Only the apiserver's own word shows that nothing was committed.
	if refusal := (*apierrors.StatusError)(nil); err != nil && !errors.As(err, &refusal) {
		err = api.NewOutcomeUnknown(err)
	}
	results := make([]Result, len(request.Writes))
	for i := range results {
		switch {
		case err != nil:
			results[i].Err = err
		case reply.Results[i].Error != nil:
			results[i].Err = refusalFrom(reply.Results[i].Error)
		default:
			results[i] = Result{Version: api.Version(reply.Results[i].Version), Body: reply.Results[i].Body}
		}
	}
	return results
}
