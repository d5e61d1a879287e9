package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

var (
	limit = flag.Duration("limit", 3*time.Minute, "breadth: how long a figure may take; the rest of its group is then skipped")
	sizes = flag.String("sizes", "1,10", "breadth: the sizes to run, as multiples of the usual one")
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

// A timing is one figure, on one system, at one size.
type timing struct {
	Figure string `json:"figure"`
	System string `json:"system"`
	Size   int    `json:"size"`
	// Count is how many pods, objects or watchers the figure is about.
	Count   int     `json:"count"`
	Seconds float64 `json:"seconds"`
	// Unfinished says that the work was given up after Seconds.
	Unfinished bool `json:"unfinished,omitempty"`
}

var errOverLimit = errors.New("a figure took longer than -limit")

// A trial is one group, at one size, on one fresh cluster.
type trial struct {
	*run
	size, nodes int
	record      func(timing)
}

// breadth runs the named groups, or all. A group that fails does not stop the others.
func breadth(ctx context.Context, names []string) error {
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
	systems := strings.Split(*against, ",")
	var timings []timing
	var failures error
	for _, g := range chosen {
		for _, size := range multiples {
			for _, system := range systems {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				measured, err := g.run(ctx, system, size)
				timings, failures = append(timings, measured...), errors.Join(failures, err)
			}
		}
	}
	if *asJSON {
		return errors.Join(failures, json.NewEncoder(os.Stdout).Encode(timings))
	}
	return errors.Join(failures, printTimings(os.Stdout, timings, systems, multiples))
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

func (g group) run(ctx context.Context, system string, size int) (timings []timing, err error) {
	t := &trial{size: size, nodes: g.nodes * size, record: func(m timing) {
		m.System, m.Size = system, size
		log.Printf("%s: %s of %d = %s s", system, m.Figure, m.Count, m)
		timings = append(timings, m)
	}}
	err = withCluster(ctx, system, t.nodes, func(r *run) error {
		t.run = r
		return g.measure(t)
	})
	if err == nil || errors.Is(err, errOverLimit) {
		return timings, nil
	}
	return timings, fmt.Errorf("%s at size %d on %s: %w", g.name, size, system, err)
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
	if err := t.settle(); err != nil {
		return err
	}
	ms, err := medianMS(max(s.rounds, 1), timed(func(int) error {
		ctx, cancel := context.WithTimeoutCause(t.ctx, *limit, errOverLimit)
		defer cancel()
		limited := *t.run
		limited.ctx = ctx
		if err := s.work(&limited); err != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		return nil
	}))
	if errors.Is(err, errOverLimit) {
		t.record(timing{Figure: s.figure, Count: s.count, Seconds: limit.Seconds(), Unfinished: true})
	}
	if err == nil && s.check != nil {
		err = s.check()
	}
	if err == nil {
		t.record(timing{Figure: s.figure, Count: s.count, Seconds: ms / 1000})
	}
	return err
}

// settle waits until the cluster uses less than half a core, but no more than five
// seconds, so that a figure does not pay for the Events of the one before.
func (t *trial) settle() error {
	const window = 200 * time.Millisecond
	all, err := t.cluster.processes()
	if err != nil {
		return err
	}
	var before float64
	for round := range 25 {
		var used float64
		for _, p := range all {
			seconds, err := p.cpuSeconds()
			if err != nil {
				return fmt.Errorf("%s: %w", p.Name, err)
			}
			used += seconds
		}
		if round > 0 && used-before < window.Seconds()/2 {
			break
		}
		before = used
		time.Sleep(window)
	}
	return nil
}

func (m timing) String() string {
	switch {
	case m.Seconds == 0:
		return "-"
	case m.Unfinished:
		return fmt.Sprintf("more than %.0f", m.Seconds)
	}
	return fmt.Sprintf("%.3g", m.Seconds)
}

// ratio says how many times longer a took than b, as far as that is known.
func ratio(a, b timing) string {
	bound := ""
	switch {
	case a.Seconds == 0 || b.Seconds == 0 || a.Unfinished && b.Unfinished:
		return "-"
	case a.Unfinished:
		bound = "over "
	case b.Unfinished:
		bound = "under "
	}
	return fmt.Sprintf("%s%.1fx", bound, a.Seconds/b.Seconds)
}

// printTimings gives each figure a row. Growth is from the first size to the last.
func printTimings(out io.Writer, timings []timing, systems []string, sizes []int) error {
	type cell struct {
		figure, system string
		size           int
	}
	var figures []string
	cells := map[cell]timing{}
	for _, m := range timings {
		if !slices.Contains(figures, m.Figure) {
			figures = append(figures, m.Figure)
		}
		cells[cell{m.Figure, m.System, m.Size}] = m
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "seconds for")
	for range sizes {
		fmt.Fprintf(w, "\tcount\t%s\tlead", strings.Join(systems, "\t"))
	}
	fmt.Fprintf(w, "\t%s's growth\n", strings.Join(systems, "'s growth\t"))
	for _, figure := range figures {
		fmt.Fprint(w, figure)
		for _, size := range sizes {
			peer, skiff := cells[cell{figure, "peer", size}], cells[cell{figure, "skiff", size}]
			fmt.Fprintf(w, "\t%d", max(peer.Count, skiff.Count))
			for _, system := range systems {
				fmt.Fprintf(w, "\t%s", cells[cell{figure, system, size}])
			}
			fmt.Fprintf(w, "\t%s", ratio(peer, skiff))
		}
		for _, system := range systems {
			fmt.Fprintf(w, "\t%s", ratio(cells[cell{figure, system, sizes[len(sizes)-1]}], cells[cell{figure, system, sizes[0]}]))
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}
