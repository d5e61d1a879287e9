package dashboard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/timeline"
)

const (
	// memory is how far back the timeline goes.
	memory      timeline.Time = 5 * 60 * 1000
	keptEntries               = 60
)

// entry is one line of the log beside the timeline.
type entry struct {
	At   timeline.Time `json:"at"`
	Kind entryKind     `json:"kind"`
	Text string        `json:"text"`
}

type entryKind string

const (
	fault    entryKind = "fault"
	election entryKind = "election"
	fenced   entryKind = "fenced"
	recovery entryKind = "recovery"
)

type census struct{ readyPods, activePods, failedNodes int }

// moment is something that later things are timed from, such as "the kill of scheduler-1".
type moment struct {
	at   timeline.Time
	what string
	// pressed is set if it was the press of a button.
	pressed bool
}

func (m moment) until(now timeline.Time) string {
	if m.what == "" || now < m.at {
		return ""
	}
	return ", " + duration(now-m.at) + " after " + m.what
}

func duration(ms timeline.Time) string {
	if ms < 1000 {
		return fmt.Sprintf("%d ms", ms)
	}
	return fmt.Sprintf("%.2f s", float64(ms)/1000)
}

// chronicle turns observations into a timeline and a log. It has no clock and does no I/O.
//
// What a button did is timed from the press. A fault from elsewhere is timed from when it
// was seen, and the log says which of the two it is.
type chronicle struct {
	timeline timeline.Timeline
	log      []entry
	// revision rises when either changes.
	revision int

	status launcher.Status
	leases map[api.Role]lease
	census census
	// pressed has the presses whose effect is yet to be seen, and changed each process's last change of state.
	pressed, changed map[string]moment
	// mending has the processes that are back from a fault, but not yet ready.
	mending                           map[string]bool
	raftLeader                        launcher.ProcessStatus
	quorumLost, nodeletChange, podDip moment
}

func newChronicle(processes []launcher.Process) chronicle {
	c := chronicle{
		revision: 1, leases: map[api.Role]lease{}, pressed: map[string]moment{}, changed: map[string]moment{}, mending: map[string]bool{},
		timeline: timeline.Timeline{Series: []timeline.Series{{Name: "Ready pods"}}},
	}
	for _, p := range processes {
		if p.Role != api.RoleGateway {
			c.timeline.Lane(p.Name, string(p.Role))
		}
	}
	return c
}

func (c *chronicle) note(at timeline.Time, kind entryKind, format string, args ...any) {
	c.log = append(c.log, entry{at, kind, fmt.Sprintf(format, args...)})
	slices.SortStableFunc(c.log, func(a, b entry) int { return cmp.Compare(a.At, b.At) })
	c.log = c.log[max(len(c.log)-keptEntries, 0):]
	c.revision++
}

// set is Lane.Set, which also drops what is too old to be drawn.
func (c *chronicle) set(process string, role api.Role, kind timeline.Kind, label string, at timeline.Time) {
	lane := c.timeline.Lane(process, string(role))
	before := slices.Clone(lane.Spans)
	if lane.Set(kind, label, at); !slices.Equal(before, lane.Spans) {
		lane.Spans = slices.DeleteFunc(lane.Spans, func(span timeline.Span) bool { return span.To != 0 && span.To < at-memory })
		c.revision++
	}
}

// observe takes what the processes say, and reports whether one's state has changed.
func (c *chronicle) observe(status launcher.Status, now timeline.Time) (changed bool) {
	before := c.status
	c.status = status
	for _, p := range status.Processes {
		if p.Role == api.RoleGateway {
			continue
		}
		was := p
		if i := slices.IndexFunc(before.Processes, func(old launcher.ProcessStatus) bool { return old.Name == p.Name }); i >= 0 {
			was = before.Processes[i]
		}
		c.observeProcess(was, p, now)
		changed = changed || was.State != p.State
	}
	if leader, led := status.Leader(api.RoleAPIServer); led && leader.Term > c.raftLeader.Term {
		if old := c.raftLeader; old.Term != 0 {
			c.note(now, election, "%s leads Raft in term %d%s", leader.Name, leader.Term, c.downfall(old.Name).until(now))
		}
		c.raftLeader = leader
	}
	switch q := status.Quorum; {
	case !q.Held && c.quorumLost.at == 0:
		c.quorumLost = moment{at: now, what: "it was lost"}
		c.note(now, fault, "The quorum is lost: %d of %d members are ready, and %d are needed", q.Ready, q.Members, q.Needed)
	case q.Held && c.quorumLost.at != 0:
		c.note(now, recovery, "The quorum is back%s", c.quorumLost.until(now))
		c.quorumLost = moment{}
	}
	return changed
}

func (c *chronicle) observeProcess(was, p launcher.ProcessStatus, now timeline.Time) {
	at := now
	if was.State != p.State {
		change := cmp.Or(c.pressed[p.Name], moment{at: now, what: p.Name + " was seen " + string(p.State)})
		delete(c.pressed, p.Name)
		at, c.changed[p.Name], c.mending[p.Name] = change.at, change, p.State == launcher.Running
		if p.State != launcher.Running {
			c.note(at, fault, "%s is %s", p.Name, p.State)
		}
		if p.Role == api.RoleNodelet {
			c.nodeletChange = change
		}
	}
	if c.mending[p.Name] && p.Ready {
		delete(c.mending, p.Name)
		if since := c.changed[p.Name]; since.at < now {
			c.note(now, recovery, "%s is ready%s", p.Name, since.until(now))
		} else {
			c.note(now, recovery, "%s is ready", p.Name)
		}
	}
	for _, kind := range []timeline.Kind{timeline.Stopped, timeline.Frozen, timeline.Isolated} {
		c.set(p.Name, p.Role, kind, labelIf(string(p.State) == string(kind), string(kind)), at)
	}
	if p.Role == api.RoleAPIServer {
		c.set(p.Name, p.Role, timeline.Term, labelIf(p.Leader, fmt.Sprint("term ", p.Term)), at)
	}
	if was.Answered && p.FencedWrites > was.FencedWrites {
		text := launcher.Count(int(p.FencedWrites-was.FencedWrites), "write") + " under a fence that was no longer current"
		lane := c.timeline.Lane(p.Name, string(p.Role))
		lane.Marks = slices.DeleteFunc(lane.Marks, func(mark timeline.Mark) bool { return mark.At < now-memory })
		lane.Marks = append(lane.Marks, timeline.Mark{Kind: timeline.Refused, At: now, Label: "refused " + text})
		c.note(now, fenced, "%s refused %s", p.Name, text)
	}
}

func labelIf(holds bool, label string) string {
	if holds {
		return label
	}
	return ""
}

// downfall is the fault that a process is under, if any.
func (c *chronicle) downfall(process string) moment {
	if slices.ContainsFunc(c.status.Processes, func(p launcher.ProcessStatus) bool { return p.Name == process && p.State != launcher.Running }) {
		return c.changed[process]
	}
	return c.pressed[process]
}

// leased takes a role's lease as it now is, and reports whether it has changed hands.
func (c *chronicle) leased(role api.Role, is lease, now timeline.Time) (changed bool) {
	was, known := c.leases[role]
	if c.leases[role] = is; known && was.Holder == is.Holder && was.Term == is.Term {
		return false
	}
	if was.Holder != "" {
		ended := cmp.Or(is.Renewed, now)
		c.set(was.Holder, role, timeline.Term, "", ended)
		// Only a press is known to the millisecond. Otherwise the lease's own times are better.
		switch since := c.downfall(was.Holder); {
		case since.pressed:
			c.changed[string(role)] = since
		case is.Holder == "":
			c.changed[string(role)] = moment{at: ended, what: "the lease was freed"}
		default:
			c.changed[string(role)] = moment{at: was.Renewed, what: "the last renewal by " + was.Holder}
		}
	}
	if is.Holder != "" {
		c.set(is.Holder, role, timeline.Term, fmt.Sprint("term ", is.Term), is.Acquired)
		if known {
			c.note(is.Acquired, election, "%s leads in term %d%s", is.Holder, is.Term, c.changed[string(role)].until(is.Acquired))
		}
		delete(c.changed, string(role))
	}
	return known
}

// counted takes the numbers of pods and nodes.
func (c *chronicle) counted(is census, now timeline.Time) {
	was, series := c.census, &c.timeline.Series[0]
	if c.census = is; was == is && len(series.Points) > 0 {
		return
	}
	switch {
	case len(series.Points) == 0:
	case is.failedNodes > 0 && was.failedNodes == 0:
		c.note(now, fault, "A node turns NotReady%s", c.nodeletChange.until(now))
		c.podDip = c.nodeletChange
	case is.failedNodes == 0 && was.failedNodes > 0:
		c.note(now, recovery, "Every node is Ready%s", c.nodeletChange.until(now))
	}
	if c.podDip.at != 0 && is.readyPods == is.activePods && was.readyPods < was.activePods {
		c.note(now, recovery, "Every pod is Ready%s", c.podDip.until(now))
	}
	if is.failedNodes == 0 && is.readyPods == is.activePods {
		c.podDip = moment{}
	}
	series.Points, series.Target = extend(series.Points, now, is.readyPods), extend(series.Target, now, is.activePods)
	c.revision++
}

func extend(points []timeline.Point, now timeline.Time, value int) []timeline.Point {
	for len(points) > 1 && points[1].At < now-memory {
		points = points[1:]
	}
	if n := len(points); n > 0 && points[n-1].Value == float64(value) {
		return points
	}
	return append(points, timeline.Point{At: now, Value: float64(value)})
}
