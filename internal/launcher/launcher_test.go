package launcher

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/daemon"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRecycledPIDIsNotSignalled(t *testing.T) {
	bystander := exec.Command("sleep", "600")
	must(t, bystander.Start())
	t.Cleanup(func() { _ = bystander.Process.Kill() })
	pid := bystander.Process.Pid
	birth, _ := inspect(pid)

	for _, earlier := range []incarnation{{PID: pid, Birth: birth + "0"}, {PID: pid}, {}} {
		if state := earlier.state(); state != Stopped {
			t.Errorf("%+v is %s", earlier, state)
		}
		must(t, earlier.signal(syscall.SIGKILL))
	}
	// Had any of those been delivered, it would be what the process died of.
	must(t, incarnation{PID: pid, Birth: birth}.signal(syscall.SIGTERM))
	if err := bystander.Wait(); err == nil || !strings.Contains(err.Error(), "terminated") {
		t.Errorf("the process ended with %v", err)
	}
}

func TestClaimsDoNotOverlap(t *testing.T) {
	// Thirty random picks from two hundred blocks would nearly always collide.
	blocks := make([]int, 30)
	var wg sync.WaitGroup
	for i := range blocks {
		home := Home(t.TempDir())
		wg.Go(func() {
			block, claim, err := home.claimBlock()
			if blocks[i] = block; err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { _ = claim.Close() })
		})
	}
	wg.Wait()
	if slices.Sort(blocks); len(slices.Compact(slices.Clone(blocks))) != len(blocks) {
		t.Errorf("a block was claimed twice: %v", blocks)
	}
}

func TestBlocksAvoidEphemeralPorts(t *testing.T) {
	if blocks := candidateBlocks(10_150, 29_899); !slices.Equal(blocks, []int{10_000, 29_900}) {
		t.Errorf("got %v", blocks)
	}
	if len(candidateBlocks(1024, 65535)) == 0 {
		t.Error("a machine where every port is ephemeral has no block")
	}
}

func TestNodesArePacked(t *testing.T) {
	for nodes, want := range map[int]string{
		0:    "node-1 node-2 node-3",
		8:    "node-1 node-2 node-3 node-4 node-5 node-6 node-7 node-8",
		10:   "node-1..node-3 node-4..node-6 node-7..node-10",
		5000: "node-1..node-1666 node-1667..node-3333 node-3334..node-5000",
	} {
		spec := plan(Options{Nodes: nodes, Members: 7})
		must(t, spec.assignPorts())
		var got []string
		for _, nodelet := range spec.Role(api.RoleNodelet) {
			got = append(got, nodelet.Nodes)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%d nodes: got %v, want %s", nodes, got, want)
		}
	}
}

func TestOnlyTheHighestTermLeads(t *testing.T) {
	claim := func(role api.Role, term uint64) ProcessStatus {
		return ProcessStatus{Status: daemon.Status{Role: role, Leader: true, Term: term}}
	}
	processes := []ProcessStatus{claim(api.RoleScheduler, 1), claim(api.RoleScheduler, 2), claim(api.RoleAPIServer, 9)}
	if dropDeposed(processes); processes[0].Leader || !processes[1].Leader || !processes[2].Leader {
		t.Errorf("got %+v", processes)
	}
}

func TestLockAdmitsOne(t *testing.T) {
	cluster, err := Home(t.TempDir()).Cluster("locked")
	must(t, err)
	must(t, os.MkdirAll(cluster.Dir, 0o700))
	unlock, err := cluster.lock(t.Context())
	must(t, err)
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := cluster.lock(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second lock got %v", err)
	}
	unlock()
	must(t, cluster.Delete(t.Context()))
	if _, err := cluster.lock(t.Context()); !errors.Is(err, ErrNoCluster) {
		t.Errorf("locking a deleted cluster got %v", err)
	}
}
