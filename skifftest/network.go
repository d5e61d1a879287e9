package skifftest

import (
	"context"
	"strings"
	"time"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

// Isolate silently cuts every link of processes, until they are healed or stop.
func (c *Cluster) Isolate(targets ...string) string {
	c.t.Helper()
	return c.inject("isolate", "", c.cluster.Isolate, targets)
}

// IsolateRaft cuts apiservers from the other members. Clients still reach them.
func (c *Cluster) IsolateRaft(targets ...string) string {
	c.t.Helper()
	return c.inject("isolate from Raft", "", c.cluster.IsolateRaft, targets)
}

// CutLink cuts the links between two targets, one of which names apiservers. The result is the target to heal.
func (c *Cluster) CutLink(target, from string) string {
	c.t.Helper()
	c.t.Log("cut", target, "from", from)
	holders, err := c.cluster.CutLinks(c.t.Context(), c.resolve("", target), c.resolve("", from))
	c.must(err)
	return strings.Join(holders, " ")
}

// Delay holds up all that components and the apiservers send each other.
func (c *Cluster) Delay(by time.Duration, targets ...string) string {
	c.t.Helper()
	return c.inject("delay", "", func(ctx context.Context, names ...string) error { return c.cluster.Delay(ctx, by, names...) }, targets)
}

// DelayWatch holds up components' watches alone, so that their caches are behind.
func (c *Cluster) DelayWatch(by time.Duration, targets ...string) string {
	c.t.Helper()
	return c.inject("delay the watch of", "", func(ctx context.Context, names ...string) error { return c.cluster.DelayWatch(ctx, by, names...) }, targets)
}

// Heal ends the cuts and delays of processes.
func (c *Cluster) Heal(targets ...string) string {
	c.t.Helper()
	return c.inject("heal", launcher.Isolated, c.cluster.Heal, targets)
}
