// Package gateway gives outside clients one address for all the apiservers.
//
// It passes TCP through. TLS ends at the apiserver, so the gateway cannot read or forge
// a request, and it holds no state that matters: the cluster runs on without it.
//
// A new connection goes to the healthiest apiserver, and best of all to the Raft
// leader's, which saves every write a hop. An open connection cannot be moved, so when
// its apiserver goes bad the gateway cuts it, and the client connects again.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/skiff-k8s/skiff/internal/daemon"
)

var (
	openConnections = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "skiff_gateway_connections", Help: "Connections being passed to an apiserver.",
	}, []string{"apiserver"})
	cutConnections = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "skiff_gateway_cut_connections_total", Help: "Connections cut because their apiserver went bad.",
	}, []string{"apiserver"})
)

// APIServer is somewhere to send connections.
type APIServer struct {
	Name string
	// Address is its REST port.
	Address string
	// Status asks it how it is.
	Status func(context.Context) (daemon.Status, error)
}

// Gateway passes connections to apiservers.
type Gateway struct {
	// patience is how long an apiserver may take to answer before others are preferred.
	patience time.Duration
	list     func() []APIServer

	mu       sync.Mutex
	backends []*backend
	// changed is when a backend's health last changed.
	changed time.Time
}

// New returns a gateway for apiservers that keep the given timings.Profile.Pulse.
func New(apiservers []APIServer, pulse time.Duration) *Gateway {
	g := &Gateway{patience: 2 * pulse, changed: time.Now()}
	for _, apiserver := range apiservers {
		g.backends = append(g.backends, newBackend(apiserver))
	}
	return g
}

// Report fills in the gateway's part of its process's status.
func (g *Gateway) Report(status *daemon.Status) {
	g.mu.Lock()
	defer g.mu.Unlock()
	best := ranked(g.backends)[0]
	if best.health >= unready {
		status.APIServer = best.Address
	}
	if best.health < ready {
		status.NotReady = "no apiserver is ready"
	}
}

// Serve passes on the listener's connections until ctx ends, and then closes them all.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	wg.Go(func() { g.monitorAll(ctx) })
	for {
		client, err := listener.Accept()
		switch {
		case err == nil:
			wg.Go(func() { g.pass(ctx, client) })
		case errors.Is(err, net.ErrClosed):
			return nil
		default: // Out of file descriptors, most likely, until some connections end.
			slog.Warn("cannot accept a connection", "error", err)
			time.Sleep(g.patience)
		}
	}
}
