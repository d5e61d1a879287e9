package rpc

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver"
	"github.com/skiff-k8s/skiff/internal/store"
	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

const (
	// responseBytes is roughly the most that one watch response carries.
	responseBytes = 96 << 10
	longestDigest = 10 * time.Second
)

func (d *door) target(ctx context.Context, resource, subresource, namespace, name string) (apiserver.Target, error) {
	kind := d.server.Kinds().ByName(resource)
	if kind == nil || kind.Custom {
		catalog, err := d.server.CurrentKinds(ctx)
		if err != nil {
			return apiserver.Target{}, err
		}
		kind = catalog.ByName(resource)
	}
	if kind == nil {
		return apiserver.Target{}, &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
			Message: fmt.Sprintf("there is no resource %q; names are like \"pods\" and \"deployments.apps\"", resource),
		}}
	}
	return apiserver.Target{Kind: kind, Subresource: subresource, Key: api.Key{Namespace: namespace, Name: name}}, nil
}

func (d *door) selector(ctx context.Context, request *skiffv1.Selector) (*apiserver.Selector, error) {
	target, err := d.target(ctx, request.GetResource(), "", "", "")
	if err != nil {
		return nil, err
	}
	selector, err := apiserver.NewSelector(target.Kind, request.Namespace, request.Labels, request.Fields)
	if err == nil {
		selector.OnNodes(request.Nodes)
	}
	return selector, err
}

func encodeObject(entry *store.Entry) *skiffv1.Object {
	return &skiffv1.Object{Namespace: entry.Key.Namespace, Name: entry.Key.Name, Version: uint64(entry.Version), Body: entry.Body()}
}

func (d *door) Get(ctx context.Context, request *skiffv1.GetRequest) (*skiffv1.Object, error) {
	caller, err := d.caller(ctx)
	if err != nil {
		return nil, callError(err)
	}
	target, err := d.target(ctx, request.Resource, request.Subresource, request.Namespace, request.Name)
	if err != nil {
		return nil, callError(err)
	}
	entry, err := d.server.Get(ctx, caller, target)
	if err != nil {
		return nil, callError(err)
	}
	return encodeObject(entry), nil
}

func (d *door) List(ctx context.Context, request *skiffv1.ListRequest) (*skiffv1.ListResponse, error) {
	caller, err := d.caller(ctx)
	if err != nil {
		return nil, callError(err)
	}
	selector, err := d.selector(ctx, request.Selector)
	if err != nil {
		return nil, callError(err)
	}
	page, err := d.server.List(ctx, caller, selector, apiserver.ListOptions{Limit: request.Limit, Continue: request.Continue})
	if err != nil {
		return nil, callError(err)
	}
	response := &skiffv1.ListResponse{Version: uint64(page.Version), Continue: page.Continue}
	for _, entry := range page.Entries {
		response.Objects = append(response.Objects, encodeObject(entry))
	}
	return response, nil
}

func (d *door) Watch(request *skiffv1.WatchRequest, stream skiffv1.Objects_WatchServer) error {
	ctx := stream.Context()
	watcher, err := d.openWatch(ctx, request)
	if apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		// The version is of another history, so the client must start afresh.
		err = apierrors.NewResourceExpired(err.Error())
	}
	if err != nil {
		return callError(err)
	}
	defer watcher.Close()
	events := make([]apiserver.Event, len(watcher.Snapshot))
	for i, entry := range watcher.Snapshot {
		events[i] = apiserver.Event{Type: skiffv1.Change_TYPE_ADDED, Entry: entry}
	}
	err = send(stream, request, events, watcher.Start, true)
	pause := min(time.Duration(request.DigestMs)*time.Millisecond, longestDigest)
	for err == nil && (pause == 0 || timings.Sleep(ctx, pause)) {
		var upTo api.Version
		if events, upTo, err = watcher.Next(ctx); err != nil {
			break
		}
		if pause > 0 {
			events = lastOfEach(events)
		}
		err = send(stream, request, events, upTo, pause > 0)
	}
	return callError(err)
}

// lastOfEach drops each event that a later one about the same object supersedes.
func lastOfEach(events []apiserver.Event) []apiserver.Event {
	type object struct {
		resource string
		key      api.Key
	}
	last := make(map[object]api.Version, len(events))
	for _, event := range events {
		last[object{event.Resource, event.Key}] = event.Version
	}
	return slices.DeleteFunc(events, func(event apiserver.Event) bool { return last[object{event.Resource, event.Key}] != event.Version })
}

func (d *door) openWatch(ctx context.Context, request *skiffv1.WatchRequest) (*apiserver.Watcher, error) {
	caller, err := d.caller(ctx)
	if err != nil {
		return nil, err
	}
	options := apiserver.WatchOptions{After: api.Version(request.AfterVersion), Snapshot: request.AfterVersion == 0, FromHistory: request.FromHistory}
	var selectors []*apiserver.Selector
	for _, requested := range request.Selectors {
		if requested.Resource == api.EveryResource {
			if requested.Namespace+requested.Labels+requested.Fields != "" || len(requested.Nodes) > 0 {
				return nil, apierrors.NewBadRequest("the selector of every resource cannot be narrowed")
			}
			options.Everything = true
			continue
		}
		selector, err := d.selector(ctx, requested)
		if err != nil {
			return nil, err
		}
		selectors = append(selectors, selector)
	}
	return d.server.Watch(ctx, caller, selectors, options)
}

// bodyBuffers hold unpacked bodies until Send has encoded them.
var bodyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// send delivers events in responses of bounded size. The last one says upTo. The others
// say how far they have come, unless only the whole is a state that the cluster was in.
func send(stream skiffv1.Objects_WatchServer, request *skiffv1.WatchRequest, events []apiserver.Event, upTo api.Version, onlyWhole bool) error {
	bodies := bodyBuffers.Get().(*[]byte)
	defer bodyBuffers.Put(bodies)
	for {
		*bodies = (*bodies)[:0]
		count := 0
		for size := 0; count < len(events) && size < responseBytes; count++ {
			size += events[count].BodySize()
		}
		changes := make([]skiffv1.Change, count)
		response := &skiffv1.WatchResponse{Changes: make([]*skiffv1.Change, count)}
		for i, event := range events[:count] {
			change := &changes[i]
			change.Type, change.Resource, change.Namespace, change.Name = event.Type, event.Resource, event.Key.Namespace, event.Key.Name
			start := len(*bodies)
			*bodies = event.AppendBody(*bodies)
			change.Version, change.Body = uint64(event.Version), (*bodies)[start:]
			if request.WithProvenance {
				change.Provenance = event.Provenance()
			}
			response.Changes[i] = change
		}
		if events = events[count:]; len(events) == 0 {
			response.Version = uint64(upTo)
			return stream.Send(response)
		}
		if !onlyWhole {
			response.Version = changes[count-1].Version
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}
