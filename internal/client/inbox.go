package client

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/daemon/netfault"
	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// inbox holds what a watch has received and the cache has not yet applied. It keeps
// only the last change to each object, so the further behind a component is, the
// less each change costs it, and the apiserver never has to wait for it.
type inbox struct {
	ready chan struct{}

	mu      sync.Mutex
	waiting arrivals
	digest  time.Duration
	// reopen ends the present watch. It is nil while that is delivering a snapshot.
	reopen func()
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

// setDigest has the watch go on in digests of this interval, or change by change if it is zero.
func (in *inbox) setDigest(interval time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.digest != interval {
		in.digest = interval
		if in.reopen != nil {
			in.reopen()
		}
	}
}

// follow keeps one watch open. It resumes where the last one ended, or takes a new
// snapshot if the changes since then are no longer kept.
func (in *inbox) follow(ctx context.Context, c *Client, selectors []*skiffv1.Selector) {
	request := &skiffv1.WatchRequest{Selectors: selectors}
	for pause := time.Duration(0); timings.Sleep(ctx, pause); {
		before := request.AfterVersion
		_, err := Call(ctx, c, func(ctx context.Context, link *Link) (struct{}, error) {
			return struct{}{}, in.receive(ctx, link, request)
		})
		if pause = min(2*pause+time.Millisecond, time.Second); err == nil || request.AfterVersion != before {
			pause = 0
		}
		if err != nil && ctx.Err() == nil {
			slog.Info("watch ended", "version", request.AfterVersion, "error", err)
		}
		if apierrors.IsResourceExpired(err) {
			request.AfterVersion = 0
		}
	}
}

// receive runs one watch, and advances request past all it got. It returns nil if the
// watch is to be opened again at another pace.
func (in *inbox) receive(ctx context.Context, link *Link, request *skiffv1.WatchRequest) error {
	watching, reopen := context.WithCancel(ctx)
	defer reopen()
	in.mu.Lock()
	digest := in.digest
	if in.reopen = nil; request.AfterVersion != 0 {
		in.reopen = reopen
	}
	in.mu.Unlock()
	request.DigestMs = uint32(digest.Milliseconds())

	stream, err := link.Objects.Watch(watching, request)
	receive := netfault.Lagged(watching, func() (*skiffv1.WatchResponse, error) { return stream.Recv() })
	// Responses are held back until one completes a state that the cluster was in.
	var held []*skiffv1.WatchResponse
	for err == nil {
		var response *skiffv1.WatchResponse
		if response, err = receive(); err != nil {
			break
		}
		if held = append(held, response); response.Version == 0 {
			continue
		}
		in.mu.Lock()
		if request.AfterVersion == 0 {
			in.waiting = arrivals{snapshot: true}
		}
		for _, response := range held {
			in.waiting.add(response)
		}
		if in.reopen = reopen; in.digest != digest {
			reopen()
		}
		in.mu.Unlock()
		timings.Signal(in.ready)
		held, request.AfterVersion = nil, response.Version
	}
	if watching.Err() != nil && ctx.Err() == nil {
		return nil
	}
	return err
}
