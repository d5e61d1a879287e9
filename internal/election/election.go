// Package election chooses one leader among the replicas of a component.
//
// Leadership is a Lease in kube-system, and a term that rises at each takeover. With
// it comes a fence, which etcd checks in the same transaction as each of the leader's
// writes. Two processes may both believe that they lead, but only one can write.
//
// The fence also settles writes whose outcome is unknown. A leader that loses its
// apiserver cannot tell which of its writes were committed, or still will be. It
// claims its own term again, which gives the fence a new epoch and voids every write
// still on its way. Once its cache has reached that claim, it shows all that
// happened, and nothing more can. So a takeover and a lost reply are the same thing
// to a leader: a new Tenure, which starts from what the cache shows.
package election

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// resignTimeout bounds how long a stopping leader tries to hand over.
const resignTimeout = 500 * time.Millisecond

var (
	leading = promauto.NewGauge(prometheus.GaugeOpts{Name: "skiff_leader", Help: "1 while this process leads its role."})
	tenures = promauto.NewCounter(prometheus.CounterOpts{Name: "skiff_tenures_total", Help: "Fences that this process was granted."})

	errDeposed = errors.New("the fence is no longer current")
)

// Tenure is a stretch of leadership under one fence.
type Tenure struct {
	Term uint64
	// Writer is fenced. The tenure ends if the outcome of one of its writes is unknown.
	Writer *client.Writer
}

// Lead does a leader's work until ctx ends. When it is called, the cache shows every
// write of every earlier tenure. It must assume nothing else about them.
type Lead func(ctx context.Context, tenure Tenure)

// Run starts cache and campaigns for the process's role until ctx ends, then resigns.
// It calls lead for each tenure and keeps the cache warm in between, never both at once.
func Run(ctx context.Context, p *daemon.Process, c *client.Client, cache *client.Cache, lead Lead) {
	candidate := &candidate{process: p, client: c, cache: cache, lead: lead, elector: newElector(p.Name, p.Timings)}
	p.Report(c.Report, cache.Report, candidate.report)
	cache.Start(ctx)
	candidate.standBy(ctx, nil)
	for pause := time.Duration(0); timings.Sleep(ctx, pause); {
		link, err := c.Link(ctx)
		if err != nil {
			break
		}
		began := time.Now()
		err = candidate.campaign(ctx, link)
		candidate.standBy(ctx, err)
		if pause = min(2*pause+time.Millisecond, p.Timings.Renew); time.Since(began) > p.Timings.Renew {
			pause = 0
		}
	}
}

// candidate carries out what its elector decides.
type candidate struct {
	process *daemon.Process
	client  *client.Client
	cache   *client.Cache
	lead    Lead
	elector *elector

	// The work that owns the cache: a tenure, or keeping it warm.
	endWork   context.CancelCauseFunc
	workDone  chan struct{}
	tenureCtx context.Context // nil while standing by

	mu       sync.Mutex
	isLeader bool
	standing *skiffv1.Standing
}

// campaign runs one stream until it or ctx ends.
func (c *candidate) campaign(ctx context.Context, link *client.Link) error {
	// Closing the stream frees the lease, so it stays open for as long as its socket.
	stream, err := skiffv1.NewElectionClient(link.Conn).Campaign(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	over := make(chan struct{})
	defer close(over)
	standings, failed := receive(stream, over)
	c.elector.reconnect()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		if move, due := c.elector.step(time.Now()); move != wait {
			_ = stream.Send(c.request(move)) // receive reports why a stream failed
		} else if !due.IsZero() {
			timer.Reset(time.Until(due))
		}
		var tenureOver <-chan struct{}
		if c.tenureCtx != nil {
			tenureOver = c.tenureCtx.Done()
		}
		select {
		case <-timer.C:
		case standing := <-standings:
			c.observe(ctx, standing)
		case <-tenureOver:
			if ctx.Err() == nil {
				c.elector.fenced = false
				c.standBy(ctx, context.Cause(c.tenureCtx))
				continue
			}
		case err := <-failed:
			return client.ErrorFrom(err)
		case <-link.Done():
			return errors.New("lost the apiserver")
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			c.resign(stream, standings)
			return ctx.Err()
		}
	}
}

func receive(stream skiffv1.Election_CampaignClient, over <-chan struct{}) (<-chan *skiffv1.Standing, <-chan error) {
	standings, failed := make(chan *skiffv1.Standing), make(chan error, 1)
	go func() {
		for {
			standing, err := stream.Recv()
			if err != nil {
				failed <- err
				return
			}
			select {
			case standings <- standing:
			case <-over:
			}
		}
	}()
	return standings, failed
}

func (c *candidate) request(move skiffv1.CampaignRequest_Move) *skiffv1.CampaignRequest {
	return &skiffv1.CampaignRequest{
		Move: move, Lease: string(c.process.Role), Candidate: c.process.Name,
		IfVersion: c.elector.seen.GetVersion(), Term: c.elector.term,
	}
}

func (c *candidate) observe(ctx context.Context, standing *skiffv1.Standing) {
	heldTerm, before := c.elector.term, c.elector.seen
	c.elector.observe(time.Now(), standing)
	c.mu.Lock()
	c.standing = standing
	c.mu.Unlock()

	switch {
	case c.elector.fenced && c.tenureCtx == nil:
		if heldTerm == c.elector.term {
			slog.Info("still the leader, under a new fence", "term", heldTerm)
		} else {
			slog.Info("became the leader", "term", c.elector.term)
		}
		c.beginTenure(ctx, standing.Fence)
	case !c.elector.fenced:
		c.standBy(ctx, errDeposed)
		if heldTerm != 0 && c.elector.term == 0 {
			slog.Warn("deposed", "term", heldTerm, "leader", standing.Holder, "leaderTerm", standing.Term)
		} else if standing.Holder == "" && before.GetHolder() != "" {
			slog.Info("the lease is free", "lastLeader", before.Holder, "term", standing.Term)
		} else if standing.Holder != "" && standing.Holder != c.process.Name && standing.Term != before.GetTerm() {
			slog.Info("standing by", "leader", standing.Holder, "term", standing.Term)
		}
	}
}

func (c *candidate) beginTenure(ctx context.Context, fence *skiffv1.Fence) {
	tenures.Inc()
	c.tenureCtx = c.switchTo(ctx, true, func(ctx context.Context, end context.CancelCauseFunc) {
		defer end(errors.New("the leader's work returned"))
		takeover := api.Version(fence.Epoch)
		if c.process.Lacks(daemon.TakeoverBarrier) {
			takeover = 0
		}
		if c.cache.Reach(ctx, takeover) == nil {
			c.lead(ctx, Tenure{Term: fence.Term, Writer: client.NewFencedWriter(ctx, c.client, c.process.Name, fence, end)})
		}
	})
}

// standBy ends the tenure, if there is one, for the given reason.
func (c *candidate) standBy(ctx context.Context, why error) {
	if c.tenureCtx != nil && ctx.Err() == nil {
		slog.Warn("stopped acting as the leader", "reason", why)
	}
	if c.tenureCtx != nil || c.endWork == nil {
		c.tenureCtx = nil
		c.switchTo(ctx, false, func(ctx context.Context, _ context.CancelCauseFunc) { c.cache.KeepWarm(ctx) })
	}
}

// switchTo ends the present work, and starts the next once that has returned.
func (c *candidate) switchTo(ctx context.Context, isLeader bool, work func(context.Context, context.CancelCauseFunc)) context.Context {
	c.mu.Lock()
	c.isLeader = isLeader
	c.mu.Unlock()
	if leading.Set(0); isLeader {
		leading.Set(1)
	}
	previous, done := c.workDone, make(chan struct{})
	if previous != nil {
		c.endWork(context.Canceled)
	}
	ctx, end := context.WithCancelCause(ctx)
	c.endWork, c.workDone = end, done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		work(ctx, end)
	}()
	return ctx
}

// resign frees the lease, so that a standby need not wait for it to expire.
func (c *candidate) resign(stream skiffv1.Election_CampaignClient, standings <-chan *skiffv1.Standing) {
	term := c.elector.term
	if term == 0 || stream.Send(c.request(resign)) != nil {
		return
	}
	for timeout := time.After(resignTimeout); ; {
		select {
		case standing := <-standings:
			if standing.Holder != c.process.Name {
				slog.Info("resigned", "term", term)
				return
			}
		case <-timeout:
			return
		}
	}
}

func (c *candidate) report(status *daemon.Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	status.Leader, status.Term, status.Follows = c.isLeader, c.standing.GetTerm(), c.standing.GetHolder()
}
