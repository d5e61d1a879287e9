package client

import (
	"cmp"
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const (
	// eventDelay lets the write that an Event tells of have its effects first.
	eventDelay = 15 * time.Millisecond
	// maxQueuedEvents is how many may wait. Further ones are dropped and counted.
	maxQueuedEvents = 50_000
	// rememberedEvents is how many are recognised, and counted up, when they happen again.
	rememberedEvents = 4096
	maxEventMessage  = 1024
)

var droppedEvents = promauto.NewCounter(prometheus.CounterOpts{
	Name: "skiff_events_dropped_total", Help: "Events that this process gave up on.",
})

// Event is something to tell the user about an object.
type Event struct {
	Resource *api.Resource
	Key      api.Key
	UID      types.UID
	// FieldPath narrows it to a part, such as "spec.containers{web}".
	FieldPath string
	// Type is corev1.EventTypeNormal or corev1.EventTypeWarning.
	Type, Reason, Message string
	// Source is the component that tells it, such as "replicaset-controller".
	Source string
	// Host is the node that it comes from, if any.
	Host string
}

// Normal is an Event about something that went as it should.
func Normal(resource *api.Resource, about metav1.Object, reason, message string) Event {
	return Event{Resource: resource, Key: api.KeyOf(about), UID: about.GetUID(), Type: corev1.EventTypeNormal, Reason: reason, Message: message}
}

// Warning is an Event about something that went wrong.
func Warning(resource *api.Resource, about metav1.Object, reason, message string) Event {
	event := Normal(resource, about, reason, message)
	event.Type = corev1.EventTypeWarning
	return event
}

// recorder writes Events one batch at a time. The apiserver holds a batch back while
// the cluster is busy, and meanwhile the rest wait here, where they cost least.
type recorder struct {
	writer *Writer
	host   string
	wake   chan struct{}
	// earlier maps an Event to its *series.
	earlier  *lru.Cache
	lastName int64

	mu    sync.Mutex
	queue []occurrence
}

type occurrence struct {
	Event
	at time.Time
}

// series is the one stored object that stands for all repeats of an Event.
type series struct {
	name  string
	first time.Time
	count int32
}

func startRecorder(ctx context.Context, writer *Writer, host string) *recorder {
	r := &recorder{writer: writer, host: host, wake: make(chan struct{}, 1), earlier: lru.New(rememberedEvents)}
	go r.run(ctx)
	return r
}

func (r *recorder) record(event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) >= maxQueuedEvents {
		droppedEvents.Inc()
		return
	}
	r.queue = append(r.queue, occurrence{event, time.Now()})
	timings.Signal(r.wake)
}

func (r *recorder) run(ctx context.Context) {
	for {
		select {
		case <-r.wake:
		case <-ctx.Done():
		}
		if !timings.Sleep(ctx, eventDelay) {
			droppedEvents.Add(float64(len(r.take(maxQueuedEvents))))
			return
		}
		r.write(r.take(maxBatch))
	}
}

func (r *recorder) take(most int) []occurrence {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := min(len(r.queue), most)
	taken := r.queue[:n]
	if r.queue = r.queue[n:]; len(r.queue) == 0 {
		r.queue = nil
	} else {
		timings.Signal(r.wake)
	}
	return taken
}

// write stores each distinct Event among occurrences once, with its count.
func (r *recorder) write(occurrences []occurrence) {
	var batch []submission
	inBatch := make(map[*series]*corev1.Event, len(occurrences))
	for _, o := range occurrences {
		s := r.seriesOf(o)
		s.count++
		if stored := inBatch[s]; stored != nil {
			stored.Count, stored.LastTimestamp = s.count, metav1.NewTime(o.at)
			continue
		}
		inBatch[s] = o.object(s, r.host)
		write := Update(api.Events, inBatch[s])
		if s.count == 1 {
			write = Create(api.Events, inBatch[s])
		}
		write.Actor = o.Source
		batch = append(batch, submission{write, func(result Result) { r.finish(o.Event, result.Err) }})
	}
	// A lost Event misleads nobody, so it is no reason to end a leader's tenure.
	r.writer.send(batch, func(error) {})
}

func (r *recorder) finish(event Event, err error) {
	if err == nil {
		return
	}
	r.earlier.Remove(event)
	droppedEvents.Inc()
	if apierrors.IsInvalid(err) {
		slog.Warn("event refused", "reason", event.Reason, "error", err)
	}
}

func (r *recorder) seriesOf(o occurrence) *series {
	if known, ok := r.earlier.Get(o.Event); ok {
		return known.(*series)
	}
	// Names sort by time, and so Events are listed in the order in which they happened.
	const longestPrefix = 253 - 17
	r.lastName = max(r.lastName+1, o.at.UnixNano())
	prefix := strings.TrimRight(o.Key.Name[:min(len(o.Key.Name), longestPrefix)], ".-")
	s := &series{name: prefix + "." + strconv.FormatInt(r.lastName, 16), first: o.at}
	r.earlier.Add(o.Event, s)
	return s
}

func (o occurrence) object(s *series, process string) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(o.Key.Namespace, metav1.NamespaceDefault), Name: s.name},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: o.Resource.GroupVersion().String(), Kind: o.Resource.Kind,
			Namespace: o.Key.Namespace, Name: o.Key.Name, UID: o.UID, FieldPath: o.FieldPath,
		},
		Type: o.Type, Reason: o.Reason,
		Message: strings.ToValidUTF8(o.Message[:min(len(o.Message), maxEventMessage)], ""),
		Count:   s.count, FirstTimestamp: metav1.NewTime(s.first), LastTimestamp: metav1.NewTime(o.at),
		Source:              corev1.EventSource{Component: o.Source, Host: o.Host},
		ReportingController: o.Source, ReportingInstance: cmp.Or(o.Host, process),
	}
}
