//go:build soak

package chaos

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/skiff-k8s/skiff/internal/chaos"
	"github.com/skiff-k8s/skiff/internal/chaos/check"
)

var (
	seeds  = flag.Int("seeds", 20, "how many seeds each built-in scenario runs with")
	faults = flag.Int("faults", 1000, "how many random faults to inject, half with three members and half with five")
	atOnce = flag.Int("at-once", 4, "how many chaos runs go side by side")
	churn  = flag.Duration("churn", 30*time.Minute, "how long one more cluster is kept under steady churn; 0 for none")
)

// lessons are what each scenario is there to exercise, besides converges.
var lessons = map[string][]string{
	"leader-crash": {"exact", "fits"}, "zombie-leader": {"fenced"}, "apiserver-loss": {"durable", "linearizable", "gapless"},
	"quorum-loss": {"steady"}, "split-brain": {"linearizable"}, "node-loss": {"single"}, "rolling-restart": {"steady"}, "power-cut": {"durable"},
}

// soak runs subtests side by side, and adds up what they did.
type soak struct {
	t     *testing.T
	slots chan struct{}
	runs  sync.WaitGroup

	mu             sync.Mutex
	passed, failed int
	faults         int
	// random counts the faults of the scenario random, by the number of members.
	random map[int]int
}

// start waits for a free slot, and leaves a subtest running in it.
func (s *soak) start(name, args string, judge func(*testing.T, *chaos.Report)) {
	s.slots <- struct{}{}
	s.runs.Go(func() {
		defer func() { <-s.slots }()
		s.t.Run(name, func(t *testing.T) {
			report := &chaos.Report{}
			defer func() { s.count(report, t.Failed()) }()
			report = run(t, args)
			judge(t, report)
		})
	})
}

func (s *soak) count(report *chaos.Report, failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults += len(report.Faults); failed {
		s.failed++
		return
	}
	if s.passed++; report.Scenario == "random" {
		s.random[report.Members] += len(report.Faults)
	}
}

// hold runs a scenario, in which no promise may be violated, and its lesson must be exercised.
func (s *soak) hold(scenario string, seed int, args string) {
	s.start(fmt.Sprint(scenario, "/", seed), fmt.Sprint(scenario, " --seed ", seed, " ", args), func(t *testing.T, report *chaos.Report) {
		requireHeld(t, report, slices.Concat(lessons[scenario], []string{"converges"})...)
	})
}

// topUp starts runs of random until half the faults should have been met by that many members.
// Their seeds follow the last one that it is given, and it returns the new last one.
func (s *soak) topUp(members, seed int) int {
	// About one fault is drawn a second.
	const longest = 60
	s.mu.Lock()
	lacking := (*faults+1)/2 - s.random[members]
	s.mu.Unlock()
	for ; lacking > 0; lacking -= longest {
		seed++
		s.hold("random", seed, fmt.Sprintf("--members %d --duration %ds", members, min(lacking+5, longest)))
	}
	return seed
}

func TestSoak(t *testing.T) {
	var churning sync.WaitGroup
	if *churn > 0 {
		churning.Go(func() { t.Run("churn", func(t *testing.T) { churnLevelsOff(t, *churn) }) })
	}
	s, began := &soak{t: t, slots: make(chan struct{}, max(*atOnce, 1)), random: map[int]int{}}, time.Now()
	// The longest runs go first, so that none is left to run alone at the end.
	last := s.topUp(5, 1000)
	for seed := 1; seed <= *seeds; seed++ {
		for _, scenario := range chaos.BuiltIn {
			s.hold(scenario, seed, "")
		}
	}
	for _, safeguard := range safeguards {
		for seed := 1; seed <= min(*seeds, 3); seed++ {
			s.start(fmt.Sprint("without-", safeguard.name, "/", seed), fmt.Sprint(safeguard.scenario, " --seed ", seed, " --without ", safeguard.name), func(t *testing.T, report *chaos.Report) {
				if !slices.Contains(report.Promises(check.Violated), safeguard.promise) {
					t.Errorf("%s held", safeguard.promise)
				}
			})
		}
	}
	// Topping up ends when it adds no run that passes.
	s.runs.Wait()
	for passed := -1; s.passed > passed; {
		passed = s.passed
		last = s.topUp(5, s.topUp(3, last))
		s.runs.Wait()
	}
	took := time.Since(began).Round(time.Second)
	churning.Wait()
	t.Logf("%d runs passed and %d failed in %s, with %d faults in all. random held through %d faults: %d with three members, %d with five.",
		s.passed, s.failed, took, s.faults, s.random[3]+s.random[5], s.random[3], s.random[5])
}
