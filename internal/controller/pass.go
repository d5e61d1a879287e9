package controller

import (
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
)

// Pass is one look at one key. A reconciler reads the cache and notes here what should
// happen; the runner does it afterwards.
type Pass struct {
	Key api.Key
	Now time.Time

	Steps  []*Step
	Events []client.Event
	// Revisit, if not zero, is when to look again though nothing has changed.
	Revisit time.Time
	// Rest is the least time from this pass to the key's next, whatever changes.
	Rest time.Duration

	cause api.Version
}

// Step is one write of a pass. The steps of a pass commit in any order and fail one by
// one, so a write that depends on another belongs in a later pass.
type Step struct {
	client.Write
	// Events are recorded if the write succeeds.
	Events []client.Event
	// Failure, if set, makes the Event for a write that failed, other than by losing a race.
	Failure func(error) client.Event
	// Done, if set, gets the result on the runner's goroutine, unless the tenure has ended.
	Done func(client.Result)
}

// Write asks for a write, and for events to be recorded if it succeeds. If it fails,
// the key is looked at again after a pause that grows.
func (p *Pass) Write(write client.Write, events ...client.Event) *Step {
	step := &Step{Write: write, Events: events}
	p.Steps = append(p.Steps, step)
	return step
}

// Serves names obj's last change as the cause of the pass's writes, if its status has
// yet to observe its spec. A new request outranks whatever else asked for the pass.
func (p *Pass) Serves(obj api.Object, observedGeneration int64) {
	if obj.GetGeneration() != observedGeneration {
		p.cause = api.VersionOf(obj)
	}
}

// Record asks for an Event, whatever becomes of the writes.
func (p *Pass) Record(event client.Event) { p.Events = append(p.Events, event) }

// RevisitAt asks for another pass at a time. The earliest that a pass asks for stands,
// and replaces what earlier passes asked for.
func (p *Pass) RevisitAt(at time.Time) {
	if p.Revisit.IsZero() || at.Before(p.Revisit) {
		p.Revisit = at
	}
}
