package gateway

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/skiff-k8s/skiff/internal/timings"
)

// followInterval is how often the gateway asks which apiservers there are.
const followInterval = 500 * time.Millisecond

// Follow has the gateway keep to the apiservers that list returns. An empty list changes
// nothing. Call it before Serve.
func (g *Gateway) Follow(list func() []APIServer) { g.list = list }

func newBackend(apiserver APIServer) *backend {
	return &backend{APIServer: apiserver, recheck: make(chan struct{}, 1), conns: map[net.Conn]struct{}{}}
}

// monitorAll keeps a monitor running for each backend, until ctx ends.
func (g *Gateway) monitorAll(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	stops := map[*backend]context.CancelFunc{}
	for backends := g.update(nil); ; backends = g.update(g.list()) {
		for b, stop := range stops {
			if !slices.Contains(backends, b) {
				slog.Info("apiserver has left the cluster", "apiserver", b.Name)
				stop()
				delete(stops, b)
			}
		}
		for _, b := range backends {
			if stops[b] == nil {
				ctx, stop := context.WithCancel(ctx)
				stops[b] = stop
				wg.Go(func() { g.monitor(ctx, b) })
			}
		}
		if g.list == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(timings.UntilBeat(time.Now(), followInterval)):
		}
	}
}

// update makes the backends those of the apiservers, if there are any, and returns them.
func (g *Gateway) update(apiservers []APIServer) []*backend {
	g.mu.Lock()
	defer g.mu.Unlock()
	var next []*backend
	for _, apiserver := range apiservers {
		if i := slices.IndexFunc(g.backends, func(b *backend) bool { return b.Name == apiserver.Name && b.Address == apiserver.Address }); i >= 0 {
			next = append(next, g.backends[i])
		} else {
			next = append(next, newBackend(apiserver))
		}
	}
	if len(next) > 0 {
		g.backends = next
	}
	return g.backends
}
