package provenance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// ErrUnknown is returned for an object that does not exist, and has left nothing in the history.
var ErrUnknown = errors.New("not found, now or in the history that is kept")

// Why returns the chain of changes that led to the subject's state, or to its removal.
func Why(ctx context.Context, objects skiffv1.ObjectsClient, subject Subject) (Chain, error) {
	// A snapshot has the object's last change, however old that is.
	present, now, err := read(ctx, objects, 1, &skiffv1.WatchRequest{Selectors: []*skiffv1.Selector{{
		Resource: subject.Resource, Namespace: subject.Namespace, Fields: fields.OneTermEqualSelector("metadata.name", subject.Name).String(),
	}}})
	if err != nil {
		return Chain{}, err
	}
	kept, _, err := read(ctx, objects, now, &skiffv1.WatchRequest{Selectors: everything(), FromHistory: true})
	if err != nil {
		return Chain{}, err
	}
	if kept.last(subject, len(kept)) < 0 {
		if len(present) == 0 {
			return Chain{}, fmt.Errorf("%s: %w", subject, ErrUnknown)
		}
		present[0].Type = skiffv1.Change_TYPE_MODIFIED // A snapshot calls every change a creation.
		kept = present
	}
	return kept.explain(subject), nil
}

func everything() []*skiffv1.Selector { return []*skiffv1.Selector{{Resource: api.EveryResource}} }

// read watches until a version has been reached.
func read(ctx context.Context, objects skiffv1.ObjectsClient, upTo uint64, request *skiffv1.WatchRequest) (changes history, reached uint64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request.WithProvenance = true
	watch, err := objects.Watch(ctx, request)
	for err == nil && reached < upTo {
		var response *skiffv1.WatchResponse
		if response, err = watch.Recv(); err == nil {
			changes, reached = append(changes, response.Changes...), response.Version
		}
	}
	return changes, reached, client.ErrorFrom(err)
}

// Trace tells each change from now on, but for heartbeats and Events, until ctx ends or
// tell fails. It carries on through another apiserver, missing nothing. An empty
// namespace stands for all. started is called once "now" is fixed.
func Trace(ctx context.Context, c *client.Client, namespace string, started func(), tell func(Step) error) error {
	t := tracer{namespace: namespace, latest: map[Subject]*skiffv1.Change{}, times: map[uint64]time.Time{}}
	var after uint64
	for {
		var failed error
		_, err := client.Call(ctx, c, func(ctx context.Context, link *client.Link) (none struct{}, err error) {
			watch, err := link.Objects.Watch(ctx, &skiffv1.WatchRequest{Selectors: everything(), AfterVersion: after, WithProvenance: true})
			for err == nil && failed == nil {
				var response *skiffv1.WatchResponse
				response, err = watch.Recv()
				for _, change := range response.GetChanges() {
					if step, news := t.see(change, after != 0); news && failed == nil {
						failed = tell(step)
					}
				}
				if after == 0 && response.GetVersion() != 0 {
					started()
				}
				after = max(after, response.GetVersion())
			}
			return none, err
		})
		switch {
		case failed != nil:
			return failed
		case apierrors.IsResourceExpired(err) || status.Code(err) == codes.OutOfRange:
			return errors.New("the trace fell behind the history that is kept, so it would have a gap")
		case !timings.Sleep(ctx, 50*time.Millisecond):
			return nil
		}
	}
}

// rememberedTimes is how many changes back, at least, a cause can be measured from.
const rememberedTimes = 100_000

type tracer struct {
	namespace         string
	latest            map[Subject]*skiffv1.Change
	times, olderTimes map[uint64]time.Time
}

// see remembers a change, and tells it if it is live and worth telling.
func (t *tracer) see(change *skiffv1.Change, live bool) (step Step, news bool) {
	if len(t.times) >= rememberedTimes {
		t.olderTimes, t.times = t.times, map[uint64]time.Time{}
	}
	t.times[change.Version] = timeOf(change)
	if t.namespace != "" && change.Namespace != t.namespace {
		return step, false
	}
	subject := subjectOf(change)
	before := t.latest[subject]
	if t.latest[subject] = change; change.Type == skiffv1.Change_TYPE_DELETED {
		delete(t.latest, subject)
	}
	if !live || isRenewal(change, before) {
		return step, false
	}
	step = stepOf(change, before)
	for _, times := range []map[uint64]time.Time{t.times, t.olderTimes} {
		if cause, known := times[step.Cause]; known {
			step.measureFrom(cause)
		}
	}
	return step, true
}

func isRenewal(change, before *skiffv1.Change) bool {
	return change.Resource == api.Leases.Name && change.Type == skiffv1.Change_TYPE_MODIFIED && before != nil &&
		maps.Equal(fieldsOf(decode(before)), fieldsOf(decode(change)))
}
