// Package chaos runs the chaos lab as a user would. `make test` runs a short seeded set,
// and `make soak` the long one in soak_test.go.
package chaos

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff-k8s/skiff/internal/chaos"
	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/skifftest"
)

// TestMain makes sure that it is this version of skiff that runs.
func TestMain(m *testing.M) {
	if os.Getenv(skifftest.EnvPrograms) == "" {
		built, err := skifftest.Build()
		if err = errors.Join(err, os.Setenv(skifftest.EnvPrograms, built)); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// evidenceDir returns a folder that outlasts the test if that fails.
func evidenceDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "skiff-"+strings.ReplaceAll(t.Name(), "/", "-")+"-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the evidence is kept in", dir)
		} else {
			_ = os.RemoveAll(dir)
		}
	})
	return dir
}

// run runs `skiff chaos run` on a scratch cluster, and checks that its exit code fits its report.
// If the test fails, the report, the progress and the processes' logs are kept.
func run(t *testing.T, args string) *chaos.Report {
	t.Helper()
	evidence, scratch := evidenceDir(t), t.TempDir()
	cmd := exec.CommandContext(t.Context(), filepath.Join(os.Getenv(skifftest.EnvPrograms), "skiff"),
		append(strings.Fields("chaos run -o json --keep-logs "+args), "--report", filepath.Join(evidence, "report"))...)
	var progress bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), "SKIFF_HOME="+t.TempDir(), "TMPDIR="+scratch), &progress
	out, err := cmd.Output()
	_ = os.WriteFile(filepath.Join(evidence, "progress.txt"), progress.Bytes(), 0o600)
	report := &chaos.Report{}
	if json.Unmarshal(out, report) != nil || (err != nil) != (report.Promises(check.Violated) != nil) {
		t.Fatalf("skiff chaos run %s: %v\n%s", args, err, &progress)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%s was left behind", left[0].Name())
	}
	if logs, _ := filepath.Glob(filepath.Join(evidence, "report-logs-*", "apiserver-1.log")); logs == nil {
		t.Error("the logs were not kept")
	}
	return report
}

func requireHeld(t *testing.T, report *chaos.Report, promises ...string) {
	t.Helper()
	for _, verdict := range report.Verdicts {
		if verdict.Outcome == check.Violated || verdict.Outcome != check.Held && slices.Contains(promises, verdict.Promise) {
			t.Errorf("%s with seed %d: %+v", report.Scenario, report.Seed, verdict)
		}
	}
}

func TestEveryPromiseHoldsThroughATourOfFaults(t *testing.T) {
	requireHeld(t, run(t, "testdata/tour.yaml --seed 1"), "durable", "linearizable", "gapless", "fenced", "exact", "fits", "single", "steady", "converges")
}

// safeguards pairs each with the scenario that shows its use, and the promise that rests on it.
var safeguards = []struct{ name, scenario, promise string }{
	{"fencing", "zombie-leader", "fenced"}, {"read-barrier", "split-brain", "linearizable"}, {"takeover-barrier", "leader-crash", "exact"},
}

// Each runs the part of its scenario that matters. A violation takes a race, which a loaded
// machine can spoil, so a run that misses it is followed by the whole scenario.
func TestEachSafeguardIsNeeded(t *testing.T) {
	for _, safeguard := range safeguards {
		t.Run(safeguard.name, func(t *testing.T) {
			for _, scenario := range []string{"testdata/" + safeguard.name + ".yaml", safeguard.scenario} {
				if slices.Contains(run(t, scenario+" --seed 1 --without "+safeguard.name).Promises(check.Violated), safeguard.promise) {
					return
				}
				t.Log(scenario, "missed it")
			}
			t.Errorf("%s held without %s", safeguard.promise, safeguard.name)
		})
	}
}

func TestAnInterruptedRunMendsTheUsersCluster(t *testing.T) {
	cluster := skifftest.Start(t, skifftest.Options{})
	if out, err := cluster.Command("chaos", "run", "--name", "skiff", "--without", "fencing").CombinedOutput(); err == nil || !bytes.Contains(out, []byte("only on a scratch")) {
		t.Errorf("--without on a user's cluster gave %v: %s", err, out)
	}
	cmd := cluster.Command("chaos", "run", "testdata/interrupted.yaml", "--name", "skiff")
	progress, err := cmd.StdoutPipe()
	var said bytes.Buffer
	cmd.Stderr = &said
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if strings.Contains(lines.Text(), "freeze nodelet-1") {
			_ = cmd.Process.Signal(os.Interrupt)
		}
	}
	if err := cmd.Wait(); err == nil || !strings.Contains(said.String(), "interrupted") {
		t.Errorf("the run ended with %v: %s", err, &said)
	}
	for _, p := range cluster.Status().Processes {
		if p.State == "stopped" || p.State == "frozen" || !p.Faults.IsZero() {
			t.Errorf("%s was left %s %s", p.Name, p.State, p.Faults)
		}
	}
	out, err := cluster.Command("kubectl", "get", "namespaces", "--field-selector=status.phase=Active", "-o", "name").CombinedOutput()
	if err != nil || bytes.Contains(out, []byte("chaos-")) {
		t.Errorf("%v: %s", err, out)
	}
}
