package skifftest

import (
	"context"
	"strings"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

// Kill crashes processes with SIGKILL, all at once, and returns when they are gone.
//
// Here and below, a target is as on the command line: "scheduler-2", "scheduler/leader",
// "apiserver/all" or "node-2". One string may hold several, with spaces between. The
// result names the processes that were hit, and is itself a target.
func (c *Cluster) Kill(targets ...string) string {
	c.t.Helper()
	return c.inject("kill", "", c.cluster.Kill, targets)
}

// Stop ends processes with SIGTERM, which lets a leader hand over.
func (c *Cluster) Stop(targets ...string) string {
	c.t.Helper()
	return c.inject("stop", "", c.cluster.Stop, targets)
}

// Freeze suspends processes. Their connections stay open, and say nothing.
func (c *Cluster) Freeze(targets ...string) string {
	c.t.Helper()
	return c.inject("freeze", "", c.cluster.Freeze, targets)
}

// Thaw wakes frozen processes.
func (c *Cluster) Thaw(targets ...string) string {
	c.t.Helper()
	return c.inject("thaw", launcher.Frozen, c.cluster.Thaw, targets)
}

// Start runs processes that have stopped. It returns once they are ready, or, if too few
// apiservers run for that, once they are up.
func (c *Cluster) Start(targets ...string) string {
	c.t.Helper()
	return c.inject("start", launcher.Stopped, func(ctx context.Context, names ...string) error {
		_, err := c.cluster.Start(ctx, names...)
		return err
	}, targets)
}

// KillAll crashes every process at once, as a power cut would. Up brings them back.
func (c *Cluster) KillAll() {
	c.t.Helper()
	var names []string
	for _, p := range c.spec().Processes {
		names = append(names, p.Name)
	}
	c.Kill(names...)
}

// Down stops every process in good order. Up brings them back.
func (c *Cluster) Down() {
	c.t.Helper()
	c.must(c.cluster.Down(c.t.Context()))
}

// Up starts or thaws whatever is not running, and waits until every process is ready
// and every role has a leader.
func (c *Cluster) Up() {
	c.t.Helper()
	c.must(c.cluster.Up(c.t.Context(), launcher.Options{}, launcher.Launch{}))
}

// SetFlag sets a flag of one process, or of a role's, from its next start. Setting
// "apiservers" sends a component through a proxy of the test's, or to one apiserver alone.
func (c *Cluster) SetFlag(processOrRole, flag, value string) {
	c.t.Helper()
	c.must(c.cluster.Edit(c.t.Context(), func(spec *launcher.Spec) error {
		spec.SetFlag(processOrRole, flag, value)
		return nil
	}))
}

func (c *Cluster) inject(verb string, fallen launcher.State, apply func(context.Context, ...string) error, targets []string) string {
	c.t.Helper()
	names := c.resolve(fallen, targets...)
	hit := strings.Join(names, " ")
	c.t.Log(verb, hit)
	c.must(apply(c.t.Context(), names...))
	return hit
}

func (c *Cluster) resolve(fallen launcher.State, targets ...string) []string {
	c.t.Helper()
	names, err := c.cluster.ResolveFallen(c.t.Context(), fallen, strings.Fields(strings.Join(targets, " "))...)
	c.must(err)
	return names
}
