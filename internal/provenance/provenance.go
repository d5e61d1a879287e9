// Package provenance explains how objects came to be as they are.
//
// Every change is stored with its writer, term and time, and with the version of the
// change that prompted it. Why follows those versions back through an apiserver's
// history, and Trace tells each change as it happens. `skiff why`, `skiff trace` and the
// dashboard all show the same Steps.
package provenance

import (
	"strings"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// Subject names an object. Resource is as the store names it: "pods", "deployments.apps".
type Subject struct {
	Resource string
	api.Key
}

func subjectOf(change *skiffv1.Change) Subject {
	return Subject{change.Resource, api.Key{Namespace: change.Namespace, Name: change.Name}}
}

// String is the subject as kubectl takes it: "pod/web-1".
func (s Subject) String() string {
	if known := resources[s.Resource]; known != nil {
		return strings.ToLower(known.Kind) + "/" + s.Name
	}
	return s.Resource + "/" + s.Name
}

// Step is one change, told for people.
type Step struct {
	Version uint64    `json:"version"`
	Time    time.Time `json:"time"`
	// Writer is a user, or a process of the cluster. Actor is the program or controller.
	Writer string `json:"writer"`
	Actor  string `json:"actor,omitempty"`
	// Term is the one that fenced the write, if its writer was a leader.
	Term      uint64 `json:"term,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Object    string `json:"object"`
	What      string `json:"what"`
	// Cause is the version of the change that prompted this one. A request has none.
	Cause uint64 `json:"cause,omitempty"`
	// AfterMs is the time since that change, if it is still kept.
	AfterMs *float64 `json:"afterMs,omitempty"`
	// Note tells what lies between this step and its cause.
	Note string `json:"note,omitempty"`
}

// stepOf tells change. before is the object's change before it, or nil if that is not known.
func stepOf(change, before *skiffv1.Change) Step {
	by := change.GetProvenance()
	return Step{
		Version: change.Version, Time: timeOf(change), Writer: writerOf(change), Actor: by.GetActor(), Term: by.GetTerm(),
		Namespace: change.Namespace, Object: subjectOf(change).String(), What: describe(change, before), Cause: by.GetCause(),
	}
}

func (s *Step) measureFrom(cause time.Time) {
	s.AfterMs = new(milliseconds(s.Time.Sub(cause)))
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func timeOf(change *skiffv1.Change) time.Time {
	return time.UnixMicro(change.GetProvenance().GetUnixMicros())
}

func writerOf(change *skiffv1.Change) string {
	return strings.TrimPrefix(change.GetProvenance().GetUser(), api.ProcessUser(""))
}
