//go:build soak

package chaos

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/skiff-k8s/skiff/internal/chaos"
	"github.com/skiff-k8s/skiff/internal/chaos/check"
)

var (
	seeds  = flag.Int("seeds", 20, "how many seeds each built-in scenario runs with")
	faults = flag.Int("faults", 1000, "how many random faults to inject in all")
)

func TestSoakScenarios(t *testing.T) {
	// What each is there to exercise.
	lessons := map[string][]string{
		"leader-crash": {"exact", "fits"}, "zombie-leader": {"fenced"}, "apiserver-loss": {"durable", "linearizable", "gapless"},
		"quorum-loss": {"steady"}, "split-brain": {"linearizable"}, "node-loss": {"single"}, "rolling-restart": {"steady"}, "power-cut": {"durable"},
	}
	for seed := 1; seed <= *seeds; seed++ {
		for _, scenario := range chaos.BuiltIn {
			t.Run(fmt.Sprint(scenario, "/", seed), func(t *testing.T) {
				requireHeld(t, run(t, fmt.Sprint(scenario, " --seed ", seed)), append(lessons[scenario], "converges")...)
			})
		}
	}
}

func TestSoakRandomFaults(t *testing.T) {
	for seed, injected := 1001, 0; injected < *faults && !t.Failed(); seed++ {
		members := 3 + 2*(seed%2)
		report := run(t, fmt.Sprint("random --duration 2m --seed ", seed, " --members ", members))
		requireHeld(t, report, "converges")
		injected += len(report.Faults)
		t.Logf("seed %d, %d members: %d faults so far. %s", seed, members, injected, report.Conclusion())
	}
}

func TestSoakEachScenarioFailsWithoutItsSafeguard(t *testing.T) {
	for _, safeguard := range safeguards {
		for seed := 1; seed <= 3; seed++ {
			report := run(t, fmt.Sprint(safeguard.scenario, " --seed ", seed, " --without ", safeguard.name))
			if !slices.Contains(report.Promises(check.Violated), safeguard.promise) {
				t.Errorf("with seed %d, %s held without %s", seed, safeguard.promise, safeguard.name)
			}
		}
	}
}
