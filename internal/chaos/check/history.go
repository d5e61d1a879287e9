package check

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/journal"
)

// History is all that was recorded of one run.
type History struct {
	// Namespace holds the workload.
	Namespace string
	Calls     []Call
	// Changes are the objects that there were at the start, then every change in the store's order.
	Changes []Change
	Watches []Watch
	// Stored is the version of each of the namespace's ConfigMaps at the end, by apiserver and name.
	Stored map[string]map[string]api.Version
	// Journals are by nodelet.
	Journals map[string][]journal.Entry
	Faults   []Fault
	// Casualties are the processes that were not ready at the end, though every fault was undone.
	Casualties []Event
	// NodeGrace is how long after a nodelet's fault has ended its nodes may still pay for it.
	NodeGrace time.Duration
	End       time.Time
}

// Op is what a client asked of a ConfigMap.
type Op string

// The operations. No value is written twice.
const (
	// Get and List read a register's value. A list is one Call for each register.
	Get  Op = "get"
	List Op = "list"
	// Put sets a register's value, and Swap does so if it still has the value Expect.
	Put  Op = "put"
	Swap Op = "swap"
	// Add creates a ConfigMap that is never touched again.
	Add Op = "add"
)

// Answer is how a call ended.
type Answer string

// The answers.
const (
	OK       Answer = "ok"
	Conflict Answer = "conflict"
	// Refused calls surely had no effect. Unknown ones may have had, or may yet.
	Refused Answer = "refused"
	Unknown Answer = "unknown"
)

// Call is one request as its client saw it.
type Call struct {
	Server        string
	Op            Op
	Name          string
	Value, Expect string
	Version       api.Version
	Answer        Answer
	Start, End    time.Time
}

// Writes reports whether the call asked for a change.
func (c Call) Writes() bool { return c.Op != Get && c.Op != List }

func (c Call) event() Event {
	return event(c.End, c.Server, "answered a %s of %s (%s, after %s): value %q, version %d",
		c.Op, c.Name, c.Answer, c.End.Sub(c.Start).Round(10*time.Microsecond), c.Value, c.Version)
}

// Change is one change that the store committed.
type Change struct {
	Version  api.Version
	Resource string
	Key      api.Key
	// Object is nil for a resource that no check looks into.
	Object api.Object
	// Initial marks an object that was there when the recording began.
	Initial, Created, Deleted bool
	// Process wrote it, under Term of Lease if it was fenced.
	Process string
	Lease   string
	Term    uint64
	At      time.Time
}

func (c Change) event(format string, args ...any) Event {
	text := fmt.Sprintf(format, args...)
	if c.Lease != "" {
		text += fmt.Sprint(", in term ", c.Term)
	}
	return event(c.At, c.Process, "%s (version %d)", text, c.Version)
}

// Watch is what one client got of the namespace's ConfigMaps, resuming from apiserver to apiserver.
type Watch struct {
	After api.Version
	Got   []Delivery
	// Through, unless the watch ended with 410 Gone, is a version that it had time to reach.
	Through api.Version
}

// Delivery is one event of a watch.
type Delivery struct {
	Server  string
	Version api.Version
	At      time.Time
}

// Verb is a kind of fault.
type Verb string

// The kinds of faults.
const (
	Kill       Verb = "kill"
	Stop       Verb = "stop"
	Freeze     Verb = "freeze"
	Isolate    Verb = "isolate"
	Delay      Verb = "delay"
	DelayWatch Verb = "delay-watch"
)

// Ends reports whether the fault ends its victims.
func (v Verb) Ends() bool { return v == Kill || v == Stop }

// Fault is one injected fault. It had taken effect by From, and its undoing began at To.
type Fault struct {
	Verb    Verb     `json:"verb"`
	Victims []string `json:"victims"`
	// Detail says which links, or how long a delay.
	Detail string `json:"detail,omitempty"`
	// Begun is when the injection began.
	Begun time.Time `json:"begun"`
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
}

func (f Fault) String() string {
	return strings.Join(strings.Fields(fmt.Sprint(f.Verb, " ", strings.Join(f.Victims, ", "), " ", f.Detail)), " ")
}

func (f Fault) hits(roles ...api.Role) bool {
	return slices.ContainsFunc(f.Victims, func(victim string) bool { return slices.Contains(roles, roleOf(victim)) })
}

func roleOf(process string) api.Role { return api.Role(strings.TrimRight(process, "-0123456789")) }

// faultsOn counts the faults that hit a process of one of the roles.
func (h *History) faultsOn(roles ...api.Role) (count int) {
	for _, fault := range h.Faults {
		if fault.hits(roles...) {
			count++
		}
	}
	return count
}

// run is one life of a pod's sandbox. to is zero if it has not ended.
type run struct {
	journal.Entry
	nodelet string
	to      time.Time
	// stopped says that the nodelet ended it. Otherwise it did not outlive a nodelet's restart.
	stopped bool
}

// runs returns what ran, in order of starting. A pod whose nodelet has died counts as running
// until the next nodelet fails to find it, as a real container would be.
func (h *History) runs() (runs []*run) {
	for nodelet, entries := range h.Journals {
		live, unclaimed := map[types.UID]*run{}, map[types.UID]*run{}
		for _, entry := range entries {
			switch known := unclaimed[entry.UID]; {
			case entry.Event == journal.Opened:
				for uid, r := range live {
					r.to, unclaimed[uid] = entry.At, r
				}
				clear(live)
			case entry.Event == journal.Found && known != nil:
				known.to, live[entry.UID] = time.Time{}, known
			case entry.Event != journal.Stopped:
				live[entry.UID] = &run{Entry: entry, nodelet: nodelet}
				runs = append(runs, live[entry.UID])
			case live[entry.UID] != nil:
				live[entry.UID].to, live[entry.UID].stopped = entry.At, true
				delete(live, entry.UID)
			}
			delete(unclaimed, entry.UID)
		}
	}
	slices.SortStableFunc(runs, func(a, b *run) int { return a.At.Compare(b.At) })
	return runs
}

func (r *run) runsAt(t time.Time) bool { return !r.At.After(t) && (r.to.IsZero() || r.to.After(t)) }

func (r *run) event() Event {
	return event(r.At, r.nodelet, "%s %s (UID %s) on %s, at address %s", r.Event, r.Pod.Name, r.UID, r.Node, r.IP)
}

// overlap returns two runs with the same key, if it is not empty, that ran at once.
func overlap(runs []*run, key func(*run) string) (first, second *run) {
	last := map[string]*run{}
	for _, r := range runs {
		if k := key(r); k != "" {
			if before := last[k]; before != nil && before.runsAt(r.At) {
				return before, r
			}
			last[k] = r
		}
	}
	return nil, nil
}
