package client

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// inbox holds what a watch has received and the cache has not yet applied. It keeps
// only the last change to each object, so the further behind a component is, the
// less each change costs it, and the apiserver never has to wait for it.
type inbox struct {
	ready chan struct{}

	mu      sync.Mutex
	waiting arrivals
}

// arrivals lead from one state of the cluster to a later one.
type arrivals struct {
	// snapshot says that they start from nothing.
	snapshot bool
	changes  []*skiffv1.Change
	position map[address]int
	// version is that of the later state.
	version api.Version
}

type address struct {
	resource string
	key      api.Key
}

func (a *arrivals) add(response *skiffv1.WatchResponse) {
	if a.position == nil {
		a.position = make(map[address]int, len(response.Changes))
	}
	for _, change := range response.Changes {
		at := address{change.Resource, api.Key{Namespace: change.Namespace, Name: change.Name}}
		if i, seen := a.position[at]; seen {
			a.changes[i] = change
		} else {
			a.position[at] = len(a.changes)
			a.changes = append(a.changes, change)
		}
	}
	a.version = api.Version(response.Version)
}

func (in *inbox) take() arrivals {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.waiting
	in.waiting = arrivals{}
	return taken
}

func (in *inbox) update(change func(*arrivals)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change(&in.waiting)
	signal(in.ready)
}

// follow keeps one watch open. It resumes where the last one ended, or takes a new
// snapshot if the changes since then are no longer kept.
func (in *inbox) follow(ctx context.Context, c *Client, selectors []*skiffv1.Selector) {
	request := &skiffv1.WatchRequest{Selectors: selectors}
	for pause := time.Duration(0); Sleep(ctx, pause); {
		before := request.AfterVersion
		_, err := Call(ctx, c, func(ctx context.Context, link *Link) (struct{}, error) {
			return struct{}{}, in.receive(ctx, link, request)
		})
		if ctx.Err() == nil {
			slog.Info("watch ended", "version", request.AfterVersion, "error", err)
		}
		if apierrors.IsResourceExpired(err) {
			request.AfterVersion = 0
		}
		if pause = min(2*pause+time.Millisecond, time.Second); request.AfterVersion != before {
			pause = 0
		}
	}
}

// receive runs one watch until it fails, and advances request past all it got.
func (in *inbox) receive(ctx context.Context, link *Link, request *skiffv1.WatchRequest) error {
	stream, err := link.Objects.Watch(ctx, request)
	if err != nil {
		return err
	}
	snapshot := arrivals{snapshot: true}
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		if request.AfterVersion != 0 {
			in.update(func(waiting *arrivals) { waiting.add(response) })
		} else if snapshot.add(response); snapshot.version != 0 {
			in.update(func(waiting *arrivals) { *waiting, snapshot = snapshot, arrivals{} })
		}
		request.AfterVersion = response.Version
	}
}
