// Package client is how components reach the apiservers: a gRPC connection that fails
// over between them, a Writer that batches writes, and a Cache of what they watch.
package client

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/pki"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// Config says how to reach a cluster.
type Config struct {
	// APIServers are gRPC addresses, the preferred one first.
	APIServers  []string
	Credentials *pki.Credentials
	Timings     timings.Profile
	// FollowMembers has the client also use the apiservers that these tell it of.
	FollowMembers bool
}

// Client keeps a link to one working apiserver.
//
// A dead apiserver closes its socket, but one that hangs or is cut off from its
// quorum just goes quiet. So each link carries a pulse. When the pulse is late, the
// client dials the others, and moves only if one of them answers before the pulse
// returns: when the whole machine is slow, it stays where it is.
type Client struct {
	config    Config
	transport credentials.TransportCredentials

	mu      sync.Mutex
	link    *Link         // nil while there is none
	known   []string      // the apiservers; replaced, never changed
	changed chan struct{} // closed and replaced when link changes
}

// Dial returns at once, and keeps the client connected until ctx ends.
func Dial(ctx context.Context, config Config) (*Client, error) {
	if len(config.APIServers) == 0 {
		return nil, errors.New("no apiserver addresses were given (--apiservers)")
	}
	c := &Client{
		config:    config,
		known:     config.APIServers,
		transport: credentials.NewTLS(config.Credentials.ClientTLS(pki.APIServerName)),
		changed:   make(chan struct{}),
	}
	go c.keepLinked(ctx)
	return c, nil
}

// ForProcess dials with a process's own credentials and timings.
func ForProcess(ctx context.Context, p *daemon.Process, apiservers []string) (*Client, error) {
	return Dial(ctx, Config{APIServers: apiservers, Credentials: p.Credentials, Timings: p.Timings, FollowMembers: p.FollowMembers})
}

// Link returns the present link, waiting for one if need be.
func (c *Client) Link(ctx context.Context) (*Link, error) {
	for {
		c.mu.Lock()
		link, changed := c.link, c.changed
		c.mu.Unlock()
		if link != nil && link.ctx.Err() == nil {
			return link, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Report says which apiserver is in use.
func (c *Client) Report(status *daemon.Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == nil {
		status.NotReady = "no apiserver with a quorum answers"
		return
	}
	status.APIServer = c.link.Address
}

func (c *Client) use(link *Link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link = link
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Client) keepLinked(ctx context.Context) {
	link := <-c.findLink(ctx, "")
	for link != nil {
		slog.Info("using apiserver", "address", link.Address)
		c.use(link)
		next := c.awaitFailure(ctx, link)
		c.use(nil)
		link.retire(2 * c.config.Timings.Lease)
		if next == nil {
			next = <-c.findLink(ctx, "")
		}
		link = next
	}
}

// awaitFailure returns when link has broken, or with a better link if it hangs.
func (c *Client) awaitFailure(ctx context.Context, link *Link) *Link {
	patience := 2 * c.config.Timings.Pulse
	late := time.NewTimer(patience)
	defer late.Stop()
	var search <-chan *Link
	stopSearch := func() {}
	defer func() { stopSearch() }()
	for {
		select {
		case <-link.beats:
			stopSearch()
			search = nil
			late.Reset(patience)
		case <-late.C:
			searching, cancel := context.WithCancel(ctx)
			search, stopSearch = c.findLink(searching, link.Address), cancel
		case next := <-search:
			if next != nil {
				slog.Warn("apiserver has gone quiet", "address", link.Address)
			}
			return next
		case <-link.ctx.Done():
			slog.Warn("lost apiserver", "address", link.Address, "error", context.Cause(link.ctx))
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// findLink tries every apiserver but the one to avoid, again and again, giving each
// a head start on the next. It delivers the first link that beats, or nil if ctx ends.
func (c *Client) findLink(ctx context.Context, avoid string) <-chan *Link {
	const headStart = 15 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	candidates, found := make(chan *Link), make(chan *Link)
	addresses := c.apiservers()
	for i, address := range addresses {
		if address == avoid && len(addresses) > 1 {
			continue
		}
		go func() {
			pause := time.Duration(i) * headStart
			for attempt := 1; timings.Sleep(ctx, pause); attempt++ {
				link, err := c.connect(ctx, address)
				if err == nil {
					offer(ctx, candidates, link)
					return
				}
				if attempt%100 == 20 {
					slog.Warn("cannot reach apiserver", "address", address, "error", err)
				}
				pause = min(time.Duration(attempt)*headStart, c.config.Timings.Pulse)
			}
		}()
	}
	go func() {
		defer close(found)
		defer cancel()
		select {
		case link := <-candidates:
			offer(ctx, found, link)
		case <-ctx.Done():
		}
	}()
	return found
}

// offer hands link over, or closes it if nobody wants it any longer.
func offer(ctx context.Context, to chan<- *Link, link *Link) {
	select {
	case to <- link:
	case <-ctx.Done():
		link.retire(0)
	}
}
