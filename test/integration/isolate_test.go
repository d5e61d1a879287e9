package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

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
		if out, err := outputOf(e.Command("heal", role+"/leader")); err != nil || !strings.Contains(out, victim) {
			t.Fatalf("heal said %q, %v", out, err)
		}
	}
	e.CutLink("apiserver-1", "scheduler/all")
	e.Delay(20*time.Millisecond, "controller-manager/all")
	e.putWeb(4, "web:1", 0)
	e.awaitWebRolledOut()
	e.Up()
	if faulty := e.Status().Faulty(); faulty != nil {
		t.Errorf("up left %v faulty", faulty)
	}
	e.requireFenced()

	for args, want := range map[string]string{
		"scheduler-1 --raft": "no Raft links", "scheduler-1 --from nodelet-1": "have no link",
		"apiserver-1 --delay 1s": "no such link", "nodelet-1 --delay 0s": "above zero",
	} {
		if _, err := outputOf(e.Command(strings.Fields("isolate " + args)...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("isolate %s gave %v, want %q", args, err, want)
		}
	}
}
