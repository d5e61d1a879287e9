//go:build compose

package compose

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

// awaitFallen waits until a process is in a state, and another leads its role.
func (c cluster) awaitFallen(victim launcher.ProcessStatus, state launcher.State) {
	c.Helper()
	c.eventually(fmt.Sprint(victim.Name, " ", state, " and replaced"), func() error {
		var status launcher.Status
		out, err := skiff("status", "-o", "json")
		if err != nil || json.Unmarshal([]byte(out), &status) != nil {
			return fmt.Errorf("%q: %w", out, err)
		}
		leader, led := status.Leader(victim.Role)
		for _, p := range status.Processes {
			if p.Name == victim.Name && p.State == state && led && leader.Name != victim.Name {
				return nil
			}
		}
		return fmt.Errorf("the status is %s", out)
	})
}

func TestFaultsFromTheHost(t *testing.T) {
	c := up(t)
	program := filepath.Join(t.TempDir(), "skiff")
	c.compose("cp", "gateway:/usr/local/bin/skiff", program)
	t.Setenv("SKIFF_HOME", t.TempDir())
	fromHost := func(args string) string {
		t.Helper()
		out, err := onHost(nil, program, strings.Fields(args)...)
		if err != nil {
			t.Fatal(err)
		}
		return out
	}

	for _, test := range []struct {
		fault, undo string
		role        api.Role
		state       launcher.State
	}{
		{"kill", "start", api.RoleScheduler, launcher.Stopped},
		{"stop", "start", api.RoleAPIServer, launcher.Stopped},
		{"freeze", "thaw", api.RoleControllerManager, launcher.Frozen},
		{"isolate", "heal", api.RoleScheduler, launcher.Isolated},
		{"isolate --raft", "heal", api.RoleAPIServer, launcher.Isolated},
	} {
		victim, _ := c.awaitStatus().Leader(test.role)
		out := fromHost(fmt.Sprint(test.fault, " --compose ", test.role, "/leader"))
		if test.undo == "heal" && !strings.HasSuffix(out, "heal --compose "+victim.Name) {
			t.Errorf("%s suggests no command for the host: %s", test.fault, out)
		}
		c.awaitFallen(victim, test.state)
		c.heals()
		fromHost(fmt.Sprint(test.undo, " --compose ", test.role, "/leader"))
	}
	fromHost("restart --compose node-1")
	c.awaitStatus()

	if _, err := skiff("snapshot", "save", "/tmp/snapshot"); err != nil {
		t.Error(err)
	}
	for _, command := range []string{"member add", "member remove apiserver-2", "member replace apiserver-2", "snapshot restore /tmp/snapshot"} {
		if _, err := skiff(strings.Fields(command)...); err == nil || !strings.Contains(err.Error(), "under Docker Compose, skiff cannot") {
			t.Errorf("skiff %s gave %v", command, err)
		}
	}
	c.awaitStatus()
	c.heals()
}
