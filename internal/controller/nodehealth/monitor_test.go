package nodehealth

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/skiff-k8s/skiff/internal/timings"
)

// world drives a monitor that listens for the nodelets a and b.
type world struct {
	*monitor
	at, nextBeat time.Time
	announced    []string
}

func newWorld(profile timings.Profile) *world {
	w := &world{monitor: newMonitor(profile), at: time.Unix(1000, 0)}
	w.expect("a")
	w.expect("b")
	w.run(2*profile.NodeSilence, "a", "b")
	return w
}

// run lets time pass with a working store, in which only the given nodelets speak.
func (w *world) run(d time.Duration, alive ...string) {
	for end := w.at.Add(d); w.at.Before(end); w.at = w.at.Add(w.timings.Renew) {
		if !w.at.Before(w.nextBeat) {
			w.nextBeat = w.at.Add(w.timings.NodeHeartbeat)
			for _, nodelet := range alive {
				w.heard(nodelet)
			}
		}
		w.announced = append(w.announced, w.renewed(w.at)...)
	}
}

func TestMonitor(t *testing.T) {
	for _, profile := range []timings.Profile{timings.Lab, timings.Kubernetes} {
		silence, beat := profile.NodeSilence, profile.NodeHeartbeat
		outage := func(w *world) { w.at = w.at.Add(time.Hour) }
		for _, test := range []struct {
			name   string
			story  func(*world)
			silent []string
			sure   bool
		}{
			{"all is well", func(*world) {}, nil, true},
			{"a is late", func(w *world) { w.run(silence-2*beat, "b") }, nil, true},
			{"a is silent, and announced once", func(w *world) { w.run(3*silence, "b") }, []string{"a"}, true},
			{"a is found in time", func(w *world) { w.run(silence+profile.Renew, "b") }, []string{"a"}, true},
			{"during an outage", outage, nil, false},
			{"an outage wipes the slate", func(w *world) { w.run(silence/2, "b"); outage(w); w.run(silence-beat, "b") }, nil, false},
			{"a died during an outage", func(w *world) { outage(w); w.run(silence+beat, "b") }, []string{"a"}, true},
			{"all fall silent", func(w *world) { w.run(beat, "b"); w.run(2 * silence) }, []string{"a", "b"}, false},
			{"the first is back from a blackout", func(w *world) { w.run(2 * silence); w.run(2*beat, "b") }, []string{"a", "b"}, false},
			{"one stays away after a blackout", func(w *world) { w.run(2 * silence); w.run(silence+2*beat, "b") }, []string{"a", "b"}, true},
		} {
			t.Run(profile.Name+"/"+test.name, func(t *testing.T) {
				w := newWorld(profile)
				test.story(w)
				if slices.Sort(w.announced); !slices.Equal(w.announced, test.silent) {
					t.Errorf("announced %v as silent, want %v", w.announced, test.silent)
				}
				if sure := w.sure(w.at); sure != test.sure {
					t.Errorf("sure = %v, want %v", sure, test.sure)
				}
			})
		}
	}
}

// A nodelet's heartbeats are committed on time, but the watch delivers them, with the
// renewals, in order and with any delay.
func TestLiveNodeletIsNeverSilent(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld([]timings.Profile{timings.Lab, timings.Kubernetes}[seed%2])
		slowness := time.Duration(1+random.IntN(8)) * w.timings.Renew
		var sinceBeat time.Duration
		for range 500 {
			w.at = w.at.Add(time.Duration(random.Int64N(int64(slowness))))
			if sinceBeat += w.timings.Renew; sinceBeat >= 2*w.timings.NodeHeartbeat {
				sinceBeat = 0
				w.heard("a")
			}
			if slices.Contains(w.renewed(w.at), "a") {
				t.Fatalf("seed %d: a live nodelet was called silent", seed)
			}
		}
	}
}
