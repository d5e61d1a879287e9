//go:build install

// Package install follows the README as a new user would, from a fresh clone of HEAD:
// it installs skiff in each way that needs no Docker, and runs the first experiment.
package install

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/skiff-k8s/skiff/internal/version"
	"github.com/skiff-k8s/skiff/skifftest"
)

// systemPath has a shell's usual tools, and no skiff.
const systemPath = "/usr/bin:/bin"

func TestArchive(t *testing.T) {
	clone, downloads := freshClone(t), t.TempDir()
	run(t, "make", "-C", clone, "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	name := fmt.Sprintf("skiff-%s-%s-%s", version.Skiff, runtime.GOOS, runtime.GOARCH)
	archive := read(t, clone, "dist", name+".tar.gz")
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name)
	if got := string(read(t, clone, "dist", "SHA256SUMS")); got != want {
		t.Errorf("SHA256SUMS holds %q, want %q", got, want)
	}
	readme := read(t, clone, "README.md")
	run(t, "mv", filepath.Join(clone, "dist", name+".tar.gz"), downloads)
	run(t, "rm", "-rf", clone) // The archive must need nothing of it.

	followReadme(t, readme, "tar -xzf", downloads, filepath.Join(downloads, name, "bin"), "PATH="+systemPath)
}

func TestGoInstall(t *testing.T) {
	clone, bin := freshClone(t), t.TempDir()
	path := strings.Join([]string{bin, filepath.Join(run(t, "go", "env", "GOROOT"), "bin"), systemPath}, ":")
	followReadme(t, read(t, clone, "README.md"), "go install", clone, bin, "GOBIN="+bin, "PATH="+path)
}

// followReadme gives one shell, in dir, the README's block that mentions install, and then its first
// experiment. The programs are to end up in bin.
func followReadme(t *testing.T, readme []byte, install, dir, bin string, variables ...string) {
	home := t.TempDir()
	environment := append(os.Environ(), "SKIFF_HOME="+home, "KUBECONFIG="+home+"/kubeconfig", "KUBECACHEDIR="+home+"/cache")
	shell := func(script string) (string, error) {
		cmd := exec.Command("bash", "-eu", "-c", script)
		cmd.Dir, cmd.Env = dir, append(environment, variables...)
		out, err := cmd.CombinedOutput()
		t.Logf("%s", out)
		return string(out), err
	}
	t.Cleanup(func() {
		if _, err := shell(fmt.Sprintf("%q delete", filepath.Join(bin, "skiff"))); err != nil {
			t.Errorf("delete the cluster: %v", err)
		}
	})
	out, err := shell(block(t, readme, install) + block(t, readme, "skiff kill"))
	if err != nil {
		t.Fatalf("the last command failed: %v", err)
	}
	for _, claim := range []struct{ what, pattern string }{
		{"the rollout ends", `deployment "web" successfully rolled out`},
		{"the pods are deleted", `pod "web-\S+" deleted`},
		{"they are replaced", `(?m)^web-\S+ +1/1 +Running`},
		{"the old leader is stopped", `controller-manager-\d +\S+ +stopped`},
	} {
		if !regexp.MustCompile(claim.pattern).MatchString(out) {
			t.Errorf("nothing shows that %s", claim.what)
		}
	}
	var terms []int
	for _, match := range regexp.MustCompile(`controller-manager-\d +\d+ +running +leader +(\d+)`).FindAllStringSubmatch(out, -1) {
		var term int
		_, _ = fmt.Sscan(match[1], &term)
		terms = append(terms, term)
	}
	if len(terms) != 2 || terms[1] <= terms[0] {
		t.Errorf("the controller-manager's terms were %v, want two that rise", terms)
	}
}

// block returns the first sh block that mentions text.
func block(t *testing.T, page []byte, text string) string {
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		if bytes.Contains(match[1], []byte(text)) {
			return string(match[1])
		}
	}
	t.Fatalf("the README has no commands with %q", text)
	return ""
}

func freshClone(t *testing.T) string {
	clone := filepath.Join(t.TempDir(), "skiff")
	run(t, "git", "clone", "--quiet", "../..", clone)
	return clone
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := skifftest.Output(exec.CommandContext(t.Context(), program, args...))
	if err != nil {
		t.Fatalf("%s %v", program, err)
	}
	return out
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return content
}
