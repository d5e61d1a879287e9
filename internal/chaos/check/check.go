// Package check decides, from a recorded History alone, whether each of skiff's nine
// promises held. It does no I/O.
//
// It believes three witnesses: what clients were told, the store's changes in their order,
// and the nodelets' journals. It shares no logic with the controllers or the scheduler.
//
// A promise counts as held only if the history has both the work that it is about and a
// fault that could have broken it. Otherwise it was not exercised.
package check

import (
	"fmt"
	"slices"
	"time"
)

// Outcome is what became of a promise.
type Outcome string

// The outcomes.
const (
	Held         Outcome = "held"
	Violated     Outcome = "violated"
	NotExercised Outcome = "not exercised"
)

// Verdict is the finding on one promise.
type Verdict struct {
	Promise string  `json:"promise"`
	Outcome Outcome `json:"outcome"`
	// Summary says what was checked, what was lacking, or what went wrong first.
	Summary string `json:"summary"`
	// Proof is the few events that show a violation, in order.
	Proof []Event `json:"proof,omitempty"`
}

// Event is something that a process did.
type Event struct {
	At      time.Time `json:"at"`
	Process string    `json:"process,omitempty"`
	Text    string    `json:"text"`
}

var promises = []struct {
	name  string
	check func(*History) Verdict
}{
	{"durable", durable}, {"linearizable", linearizable}, {"gapless", gapless}, {"fenced", fenced}, {"exact", exact},
	{"fits", fits}, {"single", single}, {"steady", steady}, {"converges", converges},
}

// All returns a verdict on each promise.
func All(h *History) (verdicts []Verdict) {
	for _, promise := range promises {
		verdict := promise.check(h)
		verdict.Promise = promise.name
		verdicts = append(verdicts, verdict)
	}
	return verdicts
}

func violated(summary string, proof ...Event) Verdict {
	slices.SortStableFunc(proof, func(a, b Event) int { return a.At.Compare(b.At) })
	return Verdict{Outcome: Violated, Summary: summary, Proof: proof}
}

func notExercised(why string) Verdict { return Verdict{Outcome: NotExercised, Summary: why} }

func held(format string, args ...any) Verdict {
	return Verdict{Outcome: Held, Summary: fmt.Sprintf(format, args...)}
}

func event(at time.Time, process, format string, args ...any) Event {
	return Event{At: at, Process: process, Text: fmt.Sprintf(format, args...)}
}
