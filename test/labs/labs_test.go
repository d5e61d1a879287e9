// Package labs runs the commands in docs/labs, and checks that they print what the pages say.
package labs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skiff-k8s/skiff/skifftest"
)

const (
	root      = "../.."
	separator = "--- end of block ---"
)

// step is an sh block, and the lines of the text block that follows it.
type step struct {
	commands string
	expected []string
}

func TestLabs(t *testing.T) {
	programs := os.Getenv(skifftest.EnvPrograms)
	pages, err := filepath.Glob(root + "/docs/labs/[0-9]*.md")
	if programs == "" {
		programs, err = skifftest.Build()
	}
	if err != nil || len(pages) == 0 {
		t.Fatalf("found %d pages: %v", len(pages), err)
	}
	// Labs mostly wait on timers, so more run at once than t.Parallel would allow on few cores.
	var labs errgroup.Group
	labs.SetLimit(4)
	for _, path := range pages {
		labs.Go(func() error {
			t.Run(filepath.Base(path), func(t *testing.T) { check(t, programs, path) })
			return nil
		})
	}
	_ = labs.Wait()
}

func check(t *testing.T, programs, path string) {
	steps := read(t, path)
	outputs := run(t, programs, steps)
	for i, step := range steps {
		if line := missing(step.expected, outputs[i]); line != "" {
			t.Errorf("%s\ndid not print %q, but:\n%s", step.commands, line, outputs[i])
		}
	}
}

// read returns a page's steps.
func read(t *testing.T, path string) (steps []step) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)\n```").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "sh" {
			steps = append(steps, step{commands: block[2]})
		} else {
			steps[len(steps)-1].expected = strings.Split(block[2], "\n")
		}
	}
	return steps
}

// run gives all the steps to one shell, in a home of its own, and returns what each printed.
func run(t *testing.T, programs string, steps []step) []string {
	dir, skiff := t.TempDir(), filepath.Join(programs, "skiff")
	examples, _ := filepath.Abs(root + "/examples")
	for name, target := range map[string]string{"examples": examples, "kubectl": skiff} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	environment := append(os.Environ(), "PATH="+dir+":"+programs+":"+os.Getenv("PATH"), "HOME="+dir, "SKIFF_HOME="+dir, "KUBECONFIG="+dir+"/kubeconfig")
	t.Cleanup(func() {
		remove := exec.Command(skiff, "delete", "--name", "lab")
		if remove.Env = environment; remove.Run() != nil {
			t.Error("the cluster could not be deleted")
		}
	})
	var script string
	for _, step := range steps {
		script += fmt.Sprintf("%s\necho %q\n", step.commands, separator)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-eu", "-c", script)
	shell.Dir, shell.Env, shell.SysProcAttr = dir, environment, &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGTERM) }
	out, err := shell.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatalf("the last command failed: %v", err)
	}
	return strings.Split(string(out), separator)
}

// missing returns the first expected line that output lacks. Lines must come in order,
// "…" matches anything, and the width of a space does not count.
func missing(expected []string, output string) string {
	lines := strings.Split(output, "\n")
	for _, want := range expected {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$")
		for found := false; !found; lines = lines[1:] {
			if len(lines) == 0 {
				return want
			}
			found = pattern.MatchString(strings.Join(strings.Fields(lines[0]), " "))
		}
	}
	return ""
}
