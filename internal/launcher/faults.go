package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
)

const (
	// stopGrace is how long a process may take over SIGTERM before it is killed.
	stopGrace = 10 * time.Second
	// readyPatience is how long Start waits for a process that is up to become ready.
	readyPatience = 15 * time.Second
)

// State is the state of the named process.
func (c *Cluster) State(name string) State { return c.incarnation(name).state() }

// Kill ends the named processes as a crash would, and returns once they are gone.
func (c *Cluster) Kill(ctx context.Context, names ...string) error {
	return c.signalAll(ctx, names, Stopped, syscall.SIGKILL)
}

// Stop asks the named processes to hand over and exit. It kills any that do not.
func (c *Cluster) Stop(ctx context.Context, names ...string) error {
	polite, cancel := context.WithTimeout(ctx, stopGrace)
	defer cancel()
	err := c.signalAll(polite, names, Stopped, syscall.SIGTERM, syscall.SIGCONT)
	if errors.Is(err, context.DeadlineExceeded) {
		return c.Kill(ctx, names...)
	}
	return err
}

// Freeze suspends the named processes. Their connections stay open, and say nothing.
func (c *Cluster) Freeze(ctx context.Context, names ...string) error {
	if err := c.refuse(Stopped, names); err != nil {
		return err
	}
	return c.signalAll(ctx, names, Frozen, syscall.SIGSTOP)
}

// Thaw lets frozen processes go on from where they were.
func (c *Cluster) Thaw(ctx context.Context, names ...string) error {
	if err := c.refuse(Stopped, names); err != nil {
		return err
	}
	return c.signalAll(ctx, names, Running, syscall.SIGCONT)
}

var remedies = map[State]string{Stopped: "start", Frozen: "thaw"}

// refuse fails if one of the named processes is in that state, and says what ends it.
func (c *Cluster) refuse(state State, names []string) error {
	for _, name := range names {
		if c.State(name) == state {
			return fmt.Errorf("%s is %s: %s it first", name, state, remedies[state])
		}
	}
	return nil
}

// Start runs those of the named processes that have stopped, and returns once all are
// up. It also waits a while for them to be ready, unless too few apiservers run for
// that to happen. The result says how far each has got.
func (c *Cluster) Start(ctx context.Context, names ...string) (statuses []ProcessStatus, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the processes are running, but do not answer"))
	defer cancel()

	var spec *Spec
	var processes []Process
	var spawned []string
	spawnStopped := func(latest *Spec) error {
		spec, processes = latest, nil
		names, err := c.startMachinery(ctx, spec, names)
		if err != nil {
			return err
		}
		for _, name := range names {
			p, ok := spec.Process(name)
			if !ok {
				return fmt.Errorf("the cluster has no process %q", name)
			}
			processes = append(processes, p)
			if c.State(name) == Stopped && !slices.Contains(spawned, name) {
				spawned = append(spawned, name)
				if err := c.spawn(spec, p, fail); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if err := c.refuse(Frozen, names); err != nil {
		return nil, err
	}
	if err := c.locked(ctx, spawnStopped); err != nil {
		return nil, err
	}
	began := time.Now()
	err = poll(ctx, func() (bool, error) {
		statuses = c.survey(ctx, spec, processes, statusPatience)
		done := true
		for _, p := range statuses {
			if p.State == Stopped { // It was still dying when this call began.
				return false, c.locked(ctx, spawnStopped)
			}
			up := p.Answered && (p.NotReady != "starting" || time.Since(began) > time.Second)
			done = done && (p.Ready || up && (time.Since(began) > readyPatience || !c.majorityRuns(spec)))
		}
		return done, nil
	})
	return statuses, err
}

func (c *Cluster) majorityRuns(spec *Spec) bool {
	members := spec.Role(api.RoleAPIServer)
	elsewhere := len(members) - len(spec.local(members)) // For all that is known here, those run.
	return len(c.inState(members, Running))+elsewhere > len(members)/2
}

// inState returns those of the processes that are in that state.
func (c *Cluster) inState(processes []Process, state State) []Process {
	return slices.DeleteFunc(slices.Clone(processes), func(p Process) bool { return c.State(p.Name) != state })
}
