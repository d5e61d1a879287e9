package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// health is how good an apiserver is to connect to. Higher is better.
type health int

const (
	// gone apiservers refuse connections, or have not been asked yet.
	gone health = iota
	// silent ones have left a question unanswered for longer than the gateway's patience.
	silent
	// unready ones answer, but have no quorum. They can at least tell a client so.
	unready
	// ready ones serve requests.
	ready
	// leading is ready, and the Raft leader.
	leading
)

func (h health) String() string {
	return [...]string{"gone", "silent", "unready", "ready", "leading"}[h]
}

func healthOf(status daemon.Status, err error) health {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return silent
	case err != nil:
		return gone
	case status.NotReady != "":
		return unready
	case status.Leader:
		return leading
	}
	return ready
}

// These are multiples of the gateway's patience.
const (
	// An apiserver that has been worse than another for this long loses its connections.
	outdoneLimit = 3
	// One that has not answered for this long loses them even if there is no other.
	silenceLimit = 10
)

// While no leader is known, but one is to be expected soon, apiservers are asked this often.
const eagerInterval, eagerPeriod = 20 * time.Millisecond, 2 * time.Second

// backend is an apiserver and what is known of it. Gateway.mu guards the last four fields.
type backend struct {
	APIServer
	recheck chan struct{}

	health health
	// since is when the present health was first seen.
	since time.Time
	// outdone is since when another apiserver has been seen to do better, or zero.
	outdone time.Time
	conns   map[net.Conn]struct{}
}

// ranked returns the backends, best first.
func ranked(backends []*backend) []*backend {
	return slices.SortedStableFunc(slices.Values(backends), func(a, b *backend) int { return cmp.Compare(b.health, a.health) })
}

// observe records that one backend was seen in some health, and returns the backends
// whose connections are now to be cut.
//
// Cutting fails requests in flight, so it must not be done for a mere stall or an
// election. Time therefore counts against a backend only from when another has given
// a better answer. When the whole machine is slow, or the gateway itself was frozen,
// none has. TestCutting guards this.
func observe(backends []*backend, seen *backend, h health, now time.Time, patience time.Duration) (cut []*backend) {
	if seen.health != h {
		seen.health, seen.since = h, now
	}
	for _, b := range backends {
		switch {
		case b.health >= min(ranked(backends)[0].health, ready):
			b.outdone = time.Time{}
		case b.outdone.IsZero() && h >= unready && h > b.health:
			b.outdone = now
		}
		outdone := !b.outdone.IsZero() && now.Sub(b.outdone) >= outdoneLimit*patience
		if outdone || b.health <= silent && now.Sub(b.since) >= silenceLimit*patience {
			cut = append(cut, b)
		}
	}
	return cut
}

// monitor asks one apiserver how it is, over and over, on one connection.
func (g *Gateway) monitor(ctx context.Context, b *backend) {
	for {
		h := g.check(ctx, b)
		if ctx.Err() != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-b.recheck:
		case <-time.After(g.record(b, h)):
		}
	}
}

// check asks once. It goes on waiting for a late answer, since a busy apiserver would
// be slower still to answer on a new connection.
func (g *Gateway) check(ctx context.Context, b *backend) health {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit*g.patience)
	defer cancel()
	answer := make(chan health, 1)
	go func() { answer <- healthOf(b.Status(ctx)) }()
	for {
		select {
		case h := <-answer:
			return h
		case <-time.After(g.patience):
			g.record(b, silent)
		}
	}
}

// record acts on what was seen of a backend, and returns how soon to ask it again.
func (g *Gateway) record(seen *backend, h health) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if seen.health != h {
		slog.Info("apiserver is "+h.String(), "apiserver", seen.Name)
		g.changed = now
		for _, b := range g.backends {
			b.askAgain()
		}
	}
	for _, b := range observe(g.backends, seen, h, now, g.patience) {
		if len(b.conns) > 0 {
			slog.Warn("cutting connections, so that clients move", "apiserver", b.Name, "health", b.health, "connections", len(b.conns))
			cutConnections.WithLabelValues(b.Name).Add(float64(len(b.conns)))
		}
		for conn := range b.conns {
			_ = conn.Close()
		}
		clear(b.conns)
	}
	if ranked(g.backends)[0].health < leading && now.Sub(g.changed) < eagerPeriod {
		return eagerInterval
	}
	return timings.UntilBeat(now, g.patience)
}

func (b *backend) askAgain() { timings.Signal(b.recheck) }
