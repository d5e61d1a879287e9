package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/daemon/netfault"
	"github.com/skiff-k8s/skiff/internal/pki"
	"github.com/skiff-k8s/skiff/skifftest"
)

func TestIsolatedLeadersAreReplacedAndRejoin(t *testing.T) {
	e := start(t, skifftest.Options{})
	for round, role := range []string{"controller-manager", "scheduler", "apiserver"} {
		victim := e.Isolate(role + "/leader")
		e.putWeb(int32(round+1), "web:1", 0)
		e.awaitWebRolledOut()
		eventually(t, "another leader", func() error {
			for _, p := range e.Status().Processes {
				if p.Name == victim && (p.State != "isolated" || p.Leader) {
					return fmt.Errorf("%s is %s, leader %t", p.Name, p.State, p.Leader)
				}
			}
			return nil
		})
		if out, err := skifftest.Output(e.Command("heal", role+"/leader")); err != nil || !strings.Contains(out, victim) {
			t.Fatalf("heal said %q, %v", out, err)
		}
	}
	e.CutLink("apiserver-1", "scheduler/all")
	e.Delay(20*time.Millisecond, "controller-manager/all")
	e.putWeb(4, "web:1", 0)
	e.awaitWebRolledOut()
	if _, err := skifftest.Output(e.Command("restart", "controller-manager-1")); err != nil || slices.Contains(e.Status().Faulty(), "controller-manager-1") {
		t.Errorf("a restart gave %v, and left %v faulty", err, e.Status().Faulty())
	}
	e.Up()
	if faulty := e.Status().Faulty(); faulty != nil {
		t.Errorf("up left %v faulty", faulty)
	}
	e.requireFenced()

	for args, want := range map[string]string{
		"scheduler-1 --raft": "no Raft links", "scheduler-1 --from nodelet-1": "have no link",
		"apiserver-1 --delay 1s": "no such link", "nodelet-1 --delay 0s": "above zero",
	} {
		if _, err := skifftest.Output(e.Command(strings.Fields("isolate " + args)...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("isolate %s gave %v, want %q", args, err, want)
		}
	}
}

func TestOnlyTheAdministratorCutsLinks(t *testing.T) {
	e := shared(t)
	credentials, err := pki.Load(e.CredentialsDir("controller-manager-1"))
	must(t, err)
	admin := daemon.NewClient(credentials, "scheduler-1", e.Process("scheduler-1").Admin)
	defer admin.Close()
	if err := admin.SetFaults(e.ctx, netfault.Faults{}); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("a controller-manager's certificate gave %v", err)
	}
}

func TestFaultCommandsAreHandedToCompose(t *testing.T) {
	e, dir := shared(t), t.TempDir()
	const docker = "#!/bin/sh\ncase \"$*\" in *resolve*) echo scheduler-2;; *) echo \"$@\";; esac\n"
	must(t, os.WriteFile(filepath.Join(dir, "docker"), []byte(docker), 0o700))
	for args, want := range map[string]string{
		"freeze scheduler/leader": "compose pause -- scheduler-2",
		"kill gateway":            "compose kill -- gateway",
		"isolate apiserver-1 --from apiserver-2,apiserver-3": "compose exec -T gateway skiff isolate --from=apiserver-2,apiserver-3 -- apiserver-1",
	} {
		cmd := e.Command(strings.Fields(args + " --compose")...)
		cmd.Env = append(cmd.Env, "PATH="+dir)
		if got, err := skifftest.Output(cmd); err != nil || got != want {
			t.Errorf("%s ran %q, %v", args, got, err)
		}
	}
}
