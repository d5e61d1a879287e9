package integration

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/skifftest"
)

// terminal is a user with an empty home folder, and only skiff's programs installed.
// If the tests run as root, the user is nobody.
type terminal struct {
	t         *testing.T
	home, bin string
	user      *syscall.Credential
}

func newTerminal(t *testing.T) *terminal {
	t.Helper()
	home, err := os.MkdirTemp("", "skiff user ") // with a space, as some people's have
	must(t, err)
	u := &terminal{t: t, home: home, bin: filepath.Join(home, "bin")}
	if os.Geteuid() == 0 {
		const nobody = 65534
		u.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, os.Chown(home, nobody, nobody))
	}
	programs, err := skifftest.Programs()
	must(t, err)
	must(t, exec.Command("cp", "-R", programs+"/.", u.bin).Run())
	must(t, os.Chmod(u.bin, 0o755))
	t.Cleanup(func() {
		clusters, _ := u.state().Clusters()
		for _, cluster := range clusters {
			u.skiff("delete --name " + cluster.Name)
		}
		must(t, os.RemoveAll(home))
	})
	return u
}

func (u *terminal) state() launcher.Home {
	return launcher.Home(filepath.Join(u.home, ".local/state/skiff"))
}

func (u *terminal) command(line string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(u.bin, "skiff"), strings.Fields(line)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = u.home, []string{"HOME=" + u.home}, &syscall.SysProcAttr{Credential: u.user}
	return cmd
}

// skiff runs a command that must succeed, and print each of want.
func (u *terminal) skiff(line string, want ...string) string {
	u.t.Helper()
	out, err := skifftest.Output(u.command(line))
	must(u.t, err)
	u.contains(line, out, want)
	return out
}

// refuses runs a command that must fail, and say each of want.
func (u *terminal) refuses(line string, want ...string) {
	u.t.Helper()
	out, err := skifftest.Output(u.command(line))
	if err == nil {
		u.t.Fatalf("%s succeeded: %s", line, out)
	}
	u.contains(line, strings.TrimPrefix(err.Error(), line), want)
}

func (u *terminal) contains(line, out string, want []string) {
	u.t.Helper()
	for _, text := range want {
		if !strings.Contains(out, text) {
			u.t.Fatalf("%s did not say %q:\n%s", line, text, out)
		}
	}
	if strings.Contains(out, "\x1b") {
		u.t.Fatalf("%s sent terminal codes into a pipe: %q", line, out)
	}
}

func (u *terminal) status() (status skifftest.Status) {
	u.t.Helper()
	must(u.t, json.Unmarshal([]byte(u.skiff("status -o json")), &status))
	return status
}

func (u *terminal) write(name, content string, mode fs.FileMode) string {
	u.t.Helper()
	path := filepath.Join(u.home, name)
	must(u.t, os.RemoveAll(path))
	must(u.t, os.WriteFile(path, []byte(content), mode))
	return path
}

// processesUnder lists the running programs whose command lines name dir.
func processesUnder(dir string) error {
	listing, err := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
	for line := range strings.Lines(string(listing)) {
		if strings.Contains(line, dir) {
			return fmt.Errorf("still running: %s", line)
		}
	}
	return err
}

func TestCommandLineFromUpToDelete(t *testing.T) {
	t.Parallel()
	u := newTerminal(t)
	u.refuses("status", `no such cluster: "skiff"`, "up` creates it")
	u.skiff("kubectl version --client", "Client Version: v1.")
	u.skiff("up", "is ready", "kubectl get nodes")
	first := u.status()
	must(t, wantCount("processes", len(first.Processes), 13))
	for _, role := range launcher.Roles {
		if _, led := first.Leader(role); led != launcher.Elects(role) {
			t.Errorf("after up, a leader of %s: %v", role, led)
		}
	}
	u.skiff("kubectl get nodes", "node-1   Ready", "node-3   Ready")
	u.skiff("kubectl version", "Server Version: v1.34")
	u.skiff("kubectl --context skiff-skiff.apiserver-2 create configmap kept --from-literal a=survivor")
	u.skiff("list", "13/13")
	u.skiff("kubeconfig", "current-context: skiff-skiff")
	must(t, filepath.WalkDir(u.home, func(path string, entry fs.DirEntry, _ error) error {
		if name := filepath.Base(path); filepath.Ext(name) == ".key" || name == "config" || name == "kubeconfig" {
			if info, err := entry.Info(); err != nil || info.Mode() != 0o600 {
				return fmt.Errorf("%s holds a key, and is %v (%w)", path, info, err)
			}
		}
		return nil
	}))

	u.skiff("kill scheduler/leader", "Killed scheduler-")
	u.skiff("start scheduler/leader", "Started scheduler-")
	u.skiff("start scheduler-1", "already running")
	u.skiff("logs scheduler/all", "process=scheduler-1", "process=scheduler-3")
	u.refuses("kill scheduler-4", "scheduler-3")
	u.refuses("kill nodelet/leader", "nodelet/all")

	u.skiff("freeze apiserver-1 apiserver-2")
	u.refuses("start apiserver-1", "thaw it first")
	u.skiff("status", "NO QUORUM", "frozen")
	u.skiff("thaw apiserver/all")
	u.skiff("kill apiserver/all")
	u.skiff("start apiserver-1", "Started") // alone, it cannot become ready
	u.refuses("up --nodes 5", "--nodes 3")
	u.refuses("up --timings kubernetes", "down first")

	u.skiff("down")
	must(t, processesUnder(u.home))
	u.skiff("list", "stopped")
	u.skiff("up")
	for i, p := range u.status().Processes {
		if p.Admin != first.Processes[i].Admin || p.Endpoint != first.Processes[i].Endpoint {
			t.Errorf("%s moved to other ports", p.Name)
		}
	}
	u.skiff("kubectl get configmap kept -o yaml", "survivor")

	// A second cluster is selected in the kubeconfig, but commands go by --name.
	u.skiff("up --name other --members 1 --nodes 1")
	u.skiff("kubectl get configmap kept")
	u.refuses("--name other kubectl get configmap kept", "NotFound")
	u.skiff("freeze gateway")
	u.skiff("delete")
	left, err := clientcmd.LoadFromFile(filepath.Join(u.home, ".kube/config"))
	must(t, err)
	if left.CurrentContext != "skiff-other" || len(left.Contexts) != 2 || len(left.AuthInfos) != 1 {
		t.Errorf("deleting one cluster left %d contexts, with %q selected", len(left.Contexts), left.CurrentContext)
	}
	u.skiff("delete --name other")
	must(t, processesUnder(u.home))
	u.skiff("list -o json", `"clusters": []`)
}

func TestFailedUpNamesTheCauseAndLeavesNothing(t *testing.T) {
	t.Parallel()
	u := newTerminal(t)
	const up = "up --members 1 --nodes 1"
	fails := func(line string, want ...string) {
		t.Helper()
		u.refuses(line, want...)
		must(t, processesUnder(u.home))
	}
	fails("up --nodes 0", "more than zero")
	fails("up --members 2", "1, 3, 5 or 7")
	fails("up --timings fast", "lab or kubernetes")
	fails("up --name ../up", "not a cluster name")
	u.write("nodes.yaml", "nodes: [{name: node-9, cpu: 2}]", 0o644)
	fails("up --config nodes.yaml", "node-9", "node-1..node-3")

	scheduler, aside := filepath.Join(u.bin, "scheduler"), filepath.Join(u.bin, "aside")
	must(t, os.Rename(scheduler, aside))
	fails(up, "the program scheduler is neither in")
	u.write("bin/scheduler", "#!/bin/sh\necho out of luck >&2\nexit 3\n", 0o755)
	fails(up, "exit status 3", "out of luck")
	u.write("bin/scheduler", "#!/bin/sh\nkill -STOP $$\n", 0o755)
	fails(up+" --timeout 2s", "gave up after 2s", "is not ready")

	interrupted := u.command(up)
	must(t, interrupted.Start())
	eventually(t, "the last process to start", func() error {
		_, err := os.Stat(filepath.Join(string(u.state()), "clusters/skiff/run/gateway.json"))
		return err
	})
	must(t, interrupted.Process.Signal(os.Interrupt))
	if interrupted.Wait() == nil {
		t.Error("an interrupted up succeeded")
	}
	must(t, processesUnder(u.home))
	u.skiff("list -o json", `"clusters": []`)

	// A cluster that exists keeps its data when it cannot be resumed.
	must(t, os.Rename(aside, scheduler))
	u.skiff(up)
	u.skiff("kubectl create configmap kept")
	address := strings.TrimPrefix(u.status().Processes[0].Endpoint, "https://")
	u.skiff("down")
	squatter, err := net.Listen("tcp", address)
	must(t, err)
	fails("up", "apiserver-1 needs "+address)
	must(t, squatter.Close())
	u.skiff("up")
	u.skiff("kubectl get configmap kept")
}

func TestNodesAreAddedAndRemoved(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{Members: 1, Replicas: 1, Nodes: 1, Config: "defaults: {labels: {disk: ssd}}"})
	node := func(line, want string) {
		t.Helper()
		out, err := skifftest.Output(e.Command(strings.Fields("node " + line)...))
		if got := fmt.Sprint(out, err); !strings.Contains(got, want) {
			t.Fatalf("node %s: got %q, want %q", line, got, want)
		}
	}
	nodesAre := func(want string) {
		t.Helper()
		if got := e.kubectl("get", "nodes", "-l", "disk=ssd", "-o", "jsonpath={.items[*].metadata.name}"); got != want {
			t.Fatalf("the nodes are %q, want %q", got, want)
		}
	}
	e.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: example.test/db}]}}}}`)
	e.awaitTally("app=db", "spec.nodeName=node-1", 1, 0, 0)
	node("add", "Added node-2.")
	nodesAre("node-1 node-2")
	node("remove node-1", "Removed node-1.")
	nodesAre("node-2")
	e.awaitTally("app=db", "spec.nodeName=node-2", 1, 0, 0)
	node("remove node-2 node-7", "no node node-7")
	node("add --count 0", "not 0")

	// Nodes that share a nodelet with a removed one keep their pods as they were.
	node("add --count 9", "Added node-3..node-11.")
	e.apply(pinnedPod("neighbour", "node-3", ""))
	e.awaitTally("app=neighbour", "", 1, 0, 0)
	const run = "jsonpath={.metadata.uid} {.status.podIP} {.status.containerStatuses}"
	before := e.kubectl("get", "pod/neighbour", "-o", run)
	node("remove node-4..node-11", "Removed node-4..node-11.")
	nodesAre("node-2 node-3")
	throughout(t, time.Second, "the pod should be undisturbed", func() error {
		if after := e.kubectl("get", "pod/neighbour", "-o", run); after != before {
			return fmt.Errorf("it went from %s to %s", before, after)
		}
		return nil
	})
	e.Down()
	node("add", "bring the cluster up first")
	e.Up()
	node("add", "Added node-12.")
	nodesAre("node-12 node-2 node-3")
}

// The test runs itself again, as a test that is killed while it has a cluster.
func TestKilledTestLeavesNoProcess(t *testing.T) {
	const victim = "SKIFF_TEST_VICTIM"
	if os.Getenv(victim) != "" {
		skifftest.Start(t, skifftest.Options{Members: 1, Replicas: 1, Nodes: 1}).Freeze("scheduler-1")
		must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}
	t.Parallel()
	scratch := t.TempDir()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), victim+"=true", "TMPDIR="+scratch)
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Fatalf("the victim ended with %v: %s", err, out)
	}
	eventually(t, "the cluster to be removed", func() error {
		if left, _ := os.ReadDir(scratch); len(left) > 0 {
			return fmt.Errorf("%s is left", left[0].Name())
		}
		return processesUnder(scratch)
	})
}
