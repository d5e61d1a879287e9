package election

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// TestScenarios plays each file in testdata to a candidate named "me". After each
// command it prints the candidate's state and next move. Refresh with -rewrite.
//
//	start [timings=NAME]    the process starts, and opens a stream
//	reconnect               it opens another stream
//	answer|hear [holder=] term= version= [raft=] [granted]
//	sleep ms=N              time passes
//	doubt                   a write's outcome is unknown
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var e *elector
		now := time.Unix(0, 0)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			switch d.Cmd {
			case "start":
				name, profile := "lab", timings.Profile{}
				d.MaybeScanArgs(t, "timings", &name)
				if err := profile.Set(name); err != nil {
					t.Fatal(err)
				}
				e = newElector("me", profile)
			case "reconnect":
				e.reconnect()
			case "doubt":
				e.fenced = false
			case "sleep":
				var ms int
				d.ScanArgs(t, "ms", &ms)
				now = now.Add(time.Duration(ms) * time.Millisecond)
			case "answer", "hear":
				e.observe(now, standingOf(t, d))
			default:
				t.Fatalf("unknown command %q", d.Cmd)
			}
			return report(e, now)
		})
	})
}

func standingOf(t *testing.T, d *datadriven.TestData) *skiffv1.Standing {
	standing := &skiffv1.Standing{Answer: d.Cmd == "answer"}
	d.MaybeScanArgs(t, "holder", &standing.Holder)
	d.ScanArgs(t, "term", &standing.Term)
	d.ScanArgs(t, "version", &standing.Version)
	d.MaybeScanArgs(t, "raft", &standing.RaftTerm)
	if d.HasArg("granted") {
		standing.Fence = &skiffv1.Fence{Term: standing.Term}
	}
	return standing
}

func report(e *elector, now time.Time) string {
	state := "standing by"
	if e.fenced {
		state = fmt.Sprintf("leading term %d", e.term)
	} else if e.term != 0 {
		state = fmt.Sprintf("holding term %d without a fence", e.term)
	}
	switch move, due := e.step(now); {
	case move != wait:
		return state + "; sends " + strings.ToLower(strings.TrimPrefix(move.String(), "MOVE_"))
	case due.IsZero():
		return state + "; awaits an answer"
	default:
		return fmt.Sprintf("%s; waits %v", state, due.Sub(now))
	}
}
