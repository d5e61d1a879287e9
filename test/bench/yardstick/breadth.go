package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	limit     = flag.Duration("limit", 30*time.Second, "breadth: how long a figure may take; the rest of its group is then skipped")
	fillLimit = flag.Duration("fill-limit", 3*time.Minute, "breadth: the same for a figure that fills the cluster for the rest of its group")
	sizes     = flag.String("sizes", "1,10", "breadth: the sizes to run, as multiples of the usual one")
)

// A group is the figures that share a cluster. Its nodes, like all its counts, are given
// at the usual size.
type group struct {
	name    string
	nodes   int
	measure func(*trial) error
}

var groups = []group{
	{"deployment", 20, largeDeployment},
	{"deployments", 10, manyDeployments},
	{"job", 10, largeJob},
	{"statefulset", 10, largeStatefulSet},
	{"daemonset", 100, largeDaemonSet},
	{"unschedulable", 10, unschedulable},
	{"preemption", 10, preemption},
	{"api", 1, apiLoad},
}

var errOverLimit = errors.New("a figure took longer than its limit")

// A trial is one group, at one size, on one fresh cluster.
type trial struct {
	*run
	size, nodes int
	record      func(result)
}

// breadth runs the named groups, or all. A group that fails does not stop the others.
func breadth(ctx context.Context, names []string, all *results) error {
	chosen, err := chooseGroups(names)
	if err != nil {
		return err
	}
	var multiples []int
	for text := range strings.SplitSeq(*sizes, ",") {
		size, err := strconv.Atoi(text)
		if err != nil || size < 1 {
			return fmt.Errorf("-sizes: %q is not a whole number above zero", text)
		}
		multiples = append(multiples, size)
	}
	slices.Sort(multiples)
	var failures error
	for _, size := range multiples {
		for _, g := range chosen {
			for system := range strings.SplitSeq(*against, ",") {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				if err := g.run(ctx, system, size, all); err != nil && !errors.Is(err, errOverLimit) {
					failures = errors.Join(failures, fmt.Errorf("%s at size %d on %s: %w", g.name, size, system, err))
				}
			}
		}
	}
	return failures
}

func chooseGroups(names []string) ([]group, error) {
	var known []string
	for _, g := range groups {
		known = append(known, g.name)
	}
	if len(names) == 0 {
		return groups, nil
	}
	var chosen []group
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("no group %q; there are: %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, groups[i])
	}
	return chosen, nil
}

func (g group) run(ctx context.Context, system string, size int, all *results) error {
	nodes := g.nodes * size
	return withCluster(ctx, system, nodes, func(r *run) error {
		return g.measure(&trial{run: r, size: size, nodes: nodes, record: func(m result) {
			m.System, m.Size = system, size
			all.add(m)
		}})
	})
}

// A step is one figure of a group.
type step struct {
	figure string
	count  int
	// work is what is timed. Its run's context ends at the limit.
	work func(*run) error
	// check, if set, looks at the outcome once the clock has stopped.
	check func() error
	// rounds, if set, makes the figure the median of that many.
	rounds int
	// fills says that the steps after it need what it makes, which earns it -fill-limit.
	fills bool
}

// measure takes the steps in order, each on a cluster that has come to rest.
func (t *trial) measure(steps ...step) error {
	for _, s := range steps {
		if err := t.take(s); err != nil {
			return fmt.Errorf("%s: %w", s.figure, err)
		}
	}
	return nil
}

func (t *trial) take(s step) error {
	all, err := t.cluster.processes()
	if err != nil {
		return err
	}
	cpuBefore, err := settle(all)
	if err != nil {
		return err
	}
	allowed := *limit
	if s.fills {
		allowed = *fillLimit
	}
	ms, err := medianMS(max(s.rounds, 1), timed(func(int) error {
		ctx, cancel := context.WithTimeoutCause(t.ctx, allowed, errOverLimit)
		defer cancel()
		limited := *t.run
		limited.ctx = ctx
		if err := s.work(&limited); err != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		return nil
	}))
	if errors.Is(err, errOverLimit) {
		t.record(result{Figure: s.figure, Count: s.count, Value: allowed.Seconds(), Unfinished: true})
	}
	if err != nil {
		return err
	}
	cpuAfter, err := cpuSeconds(all...)
	if err == nil && s.check != nil {
		err = s.check()
	}
	if err == nil {
		t.record(result{Figure: s.figure, Count: s.count, Value: ms / 1000, CPUSeconds: (cpuAfter - cpuBefore) / float64(max(s.rounds, 1))})
	}
	return err
}

// settle waits until the processes use less than half a core, but no more than five seconds,
// so that a figure does not pay for the Events of the one before. It returns their CPU time.
func settle(all []process) (used float64, err error) {
	const window, longest = 200 * time.Millisecond, 5 * time.Second
	used, err = cpuSeconds(all...)
	for began := time.Now(); err == nil && time.Since(began) < longest; {
		before := used
		time.Sleep(window)
		if used, err = cpuSeconds(all...); used-before < window.Seconds()/2 {
			break
		}
	}
	return used, err
}
