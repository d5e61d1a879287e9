package nodehealth

import (
	"time"

	"github.com/skiff-k8s/skiff/internal/timings"
)

// monitor decides which nodelets are silent. It has no goroutine, socket or clock.
//
// The naive rule, "no heartbeat for four seconds", blames nodes for everything that can
// keep a heartbeat from being seen: a store without a quorum, a watch that lags, a
// starved process, a laptop that slept. So the monitor keeps a time of its own, which
// only the leader's own lease renewals move. They take the heartbeats' road: through
// the store, and back on the same ordered stream. Each one that arrives shows that a
// heartbeat sent at the same moment would have arrived too.
//
//  1. A renewal is worth little more than the interval between renewals, however late
//     it comes. Without renewals, time stands still.
//  2. After a break in the renewals, and in a new tenure, every nodelet starts with a
//     clean slate: it too may need a moment to find an apiserver.
//  3. If all nodelets fall silent together, the fault is more likely in the network
//     than in them all, and their pods have nowhere to go. That is a blackout.
//
// TestMonitor, TestLiveNodeletIsNeverSilent and TestOutageEvictsNothing guard these.
type monitor struct {
	timings     timings.Profile
	lastRenewal time.Time

	// now is the monitor's own time. The fields below are readings of it.
	now time.Duration
	// resumed is when the last break in the renewals ended.
	resumed time.Duration
	// lastHeard is when any nodelet last spoke, and blackoutEnd when the last blackout is over.
	lastHeard, blackoutEnd time.Duration
	nodelets               map[string]*hearing
}

type hearing struct {
	last time.Duration
	// reported says that renewed has announced the present silence.
	reported bool
}

func newMonitor(profile timings.Profile) *monitor {
	return &monitor{timings: profile, nodelets: map[string]*hearing{}}
}

// expect starts to listen for a nodelet, if it is new.
func (m *monitor) expect(nodelet string) {
	if m.nodelets[nodelet] == nil {
		m.nodelets[nodelet] = &hearing{last: m.now}
	}
}

func (m *monitor) forget(nodelet string) { delete(m.nodelets, nodelet) }

// heard notes a sign of life from a nodelet.
func (m *monitor) heard(nodelet string) {
	if h := m.nodelets[nodelet]; h != nil {
		*h, m.lastHeard = hearing{last: m.now}, m.now
	}
}

// renewed notes that a renewal of the leader's lease has arrived, at a time on the
// monotonic clock. It returns the nodelets that have thereby become silent.
func (m *monitor) renewed(at time.Time) (fallenSilent []string) {
	if gap := at.Sub(m.lastRenewal); m.lastRenewal.IsZero() || gap > m.timings.Lease {
		m.resumed = m.now
	} else {
		m.now += min(gap, m.timings.Renew*5/4)
	}
	m.lastRenewal = at
	// Nodelets that fail together were last heard up to a heartbeat apart. By the time
	// the first is silent, the last has been quiet for more than half as long.
	if m.quietSince(m.lastHeard) >= m.timings.NodeSilence/2 {
		m.blackoutEnd = m.now + m.timings.NodeSilence
	}
	for nodelet, h := range m.nodelets {
		silent := m.silent(nodelet)
		if silent && !h.reported {
			fallenSilent = append(fallenSilent, nodelet)
		}
		h.reported = silent
	}
	return fallenSilent
}

func (m *monitor) quietSince(last time.Duration) time.Duration { return m.now - max(last, m.resumed) }

// silent reports whether a nodelet has had every chance to speak, and has not.
func (m *monitor) silent(nodelet string) bool {
	h := m.nodelets[nodelet]
	return h != nil && m.quietSince(h.last) >= m.timings.NodeSilence
}

// sure reports whether what Nodes say of their health is sound enough to evict pods
// for: there is no blackout, and since the last one, or the last break in the
// renewals, every node that is back has had time to say so.
func (m *monitor) sure(at time.Time) bool {
	return at.Sub(m.lastRenewal) <= m.timings.Lease && m.now-m.resumed >= m.timings.NodeSilence && m.now >= m.blackoutEnd
}
