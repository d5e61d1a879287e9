// Package skifftest gives a Go test a real, highly available cluster to break.
//
//	func TestSurvivesAnAPIServer(t *testing.T) {
//		cluster := skifftest.Start(t, skifftest.Options{})
//		clients := kubernetes.NewForConfigOrDie(cluster.Config())
//		victim := cluster.Kill("apiserver/leader")
//		// ... check that your controller carries on ...
//		cluster.Start(victim)
//	}
//
// The cluster's programs are taken from the folder in $SKIFF_BIN, or else from beside
// the skiff on PATH, or else built from this module's source. Clusters need no root,
// run side by side, and are removed when the test ends, even if its process is killed.
package skifftest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

// logTail is how many lines of each process's log a failed test shows.
const logTail = 25

// Options describe a cluster. The zero value is the one that `skiff up` makes.
type Options struct {
	// Nodes is how many fake nodes there are: node-1 and on. The default is 3.
	Nodes int
	// Members is how many apiservers there are: 1, 3, 5 or 7. The default is 3.
	Members int
	// Replicas is how many schedulers, and how many controller-managers. The default is 3.
	Replicas int
	// Timings is "lab", the default, or "kubernetes".
	Timings string
	// Runtime is what runs pods. The default is "fake".
	Runtime string
	// Config is the text of a cluster file, as for `skiff up --config`.
	Config string
	// Without names roles to leave out: "scheduler", "controller-manager", "nodelet" or "gateway".
	Without []string
	// Flags sets flags of a role's processes, or of one process:
	// {"apiserver": {"log-level": "debug"}}.
	Flags map[string]map[string]string
}

// Cluster is a running cluster. Its methods fail the test if they cannot do their job,
// so call them from the test's own goroutine.
type Cluster struct {
	t       testing.TB
	cluster *launcher.Cluster
	reaper  *exec.Cmd
}

// Start returns a new cluster once its leaders are elected and its nodes are Ready.
// It is removed when the test ends. If the test has failed, the logs are shown first.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Launch(t.Context(), options)
	if err != nil {
		t.Fatalf("start a cluster: %v", err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("remove the cluster: %v", err)
		}
	})
	return c.For(t)
}

// Launch is Start for a cluster that outlives a test, as in TestMain. Each test uses it
// through For, and the caller calls Close.
func Launch(ctx context.Context, options Options) (*Cluster, error) {
	programs, err := Programs()
	if err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp("", "skifftest-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	if c.cluster, err = launcher.Home(home).Cluster(launcher.DefaultName); err != nil {
		return nil, err
	}
	c.cluster.Programs = programs
	wanted := launcher.Options{
		Nodes: options.Nodes, Members: options.Members, Replicas: options.Replicas,
		Timings: options.Timings, Runtime: options.Runtime, Config: []byte(options.Config), Flags: options.Flags,
	}
	for _, role := range options.Without {
		wanted.Without = append(wanted.Without, api.Role(role))
	}
	if err = c.startReaper(); err == nil {
		err = c.cluster.Up(ctx, wanted, launcher.Launch{})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// startReaper leaves a shell waiting on a pipe that only this process can write to.
// However this process ends, the kernel closes the pipe, and the shell deletes the cluster.
func (c *Cluster) startReaper() error {
	reaper := exec.Command("/bin/sh", "-c", `read -r _; "$0" delete && rm -rf "$SKIFF_HOME"`, c.skiff())
	reaper.Env, reaper.SysProcAttr = c.environment(), &syscall.SysProcAttr{Setsid: true}
	if _, err := reaper.StdinPipe(); err != nil {
		return err
	}
	if err := reaper.Start(); err != nil {
		return err
	}
	c.reaper = reaper
	return nil
}

// For returns the same cluster, for use by another test or a subtest.
func (c *Cluster) For(t testing.TB) *Cluster {
	view := &Cluster{t: t, cluster: c.cluster}
	t.Cleanup(func() {
		if t.Failed() {
			view.showLogs()
		}
	})
	return view
}

// Close removes a cluster that Launch returned.
func (c *Cluster) Close() error {
	if err := c.cluster.Delete(context.Background()); err != nil && !errors.Is(err, launcher.ErrNoCluster) {
		return err
	}
	if c.reaper != nil {
		_ = c.reaper.Process.Kill()
		_ = c.reaper.Wait()
	}
	return os.RemoveAll(string(c.cluster.Home))
}

func (c *Cluster) showLogs() {
	status, _ := c.cluster.Status(context.Background())
	for _, p := range status.Processes {
		log, _ := os.ReadFile(c.cluster.LogPath(p.Name))
		fmt.Fprintf(c.t.Output(), "--- %s (%s), end of its log:\n%s", p.Name, p.State, launcher.LastLines(log, logTail))
	}
}

func (c *Cluster) skiff() string { return filepath.Join(c.cluster.Programs, "skiff") }

func (c *Cluster) environment() []string {
	return append(os.Environ(), "SKIFF_HOME="+string(c.cluster.Home), "KUBECONFIG="+c.KubeconfigPath(),
		"KUBECACHEDIR="+filepath.Join(string(c.cluster.Home), "cache"), "KUBECTL_KUBERC=false")
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("skifftest: %v", err)
	}
}
