package dashboard

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/timeline"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// linger keeps a session, and so its timeline, through the reload of a page.
const linger = 5 * time.Second

// session is all that the dashboard knows and does while pages are open.
type session struct {
	cluster *launcher.Cluster
	client  *client.Client
	compose bool
	lease   time.Duration
	alerts  chan struct{}
	end     context.CancelFunc

	mu sync.Mutex
	world
	chronicle chronicle
	// polls counts the statuses that chronicle has been given.
	polls int
	// staleSince is when the watch failed. It is zero while world is live.
	staleSince timeline.Time
	// alerted is when a fault was last caused or seen.
	alerted time.Time
	viewers map[*viewer]struct{}
}

func (s *Server) join() (_ *session, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == nil {
		if s.session, err = startSession(s.cluster); err != nil {
			return nil, err
		}
	}
	s.users++
	return s.session, nil
}

func (s *Server) leave() {
	time.AfterFunc(linger, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.users--; s.users == 0 {
			s.session.end()
			s.session = nil
			slog.Info("the last dashboard page has closed")
			time.AfterFunc(linger, debug.FreeOSMemory) // An idle gateway would not collect for minutes.
		}
	})
}

func startSession(cluster *launcher.Cluster) (*session, error) {
	spec, err := cluster.Spec()
	if err != nil {
		return nil, err
	}
	var profile timings.Profile
	if err := profile.Set(spec.Timings); err != nil {
		return nil, err
	}
	ctx, end := context.WithCancel(context.Background())
	s := &session{cluster: cluster, compose: spec.Compose, lease: profile.Lease, alerts: make(chan struct{}, 1), end: end, viewers: map[*viewer]struct{}{}}
	s.chronicle, s.staleSince = newChronicle(spec.Processes), timeline.At(time.Now())
	if s.client, err = cluster.Dial(ctx); err != nil {
		end()
		return nil, err
	}
	go s.poll(ctx)
	go s.followFaults(ctx)
	go s.followWorkloads(ctx)
	return s, nil
}

// update runs change with s.mu held, and wakes the viewers if it has added to the chronicle.
func (s *session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.chronicle.revision
	if change(); s.chronicle.revision != before {
		s.wakeViewers()
	}
}

// wakeViewers has a frame sent to each page. The caller holds s.mu.
func (s *session) wakeViewers() {
	for v := range s.viewers {
		timings.Signal(v.news)
	}
}

// alert has the processes asked at once, and often for a while. The caller holds s.mu.
func (s *session) alert() {
	s.alerted = time.Now()
	timings.Signal(s.alerts)
}

// await returns after the pause, or sooner if it is signalled. It reports whether ctx is still alive.
func await(ctx context.Context, signalled <-chan struct{}, pause time.Duration) bool {
	select {
	case <-signalled:
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (s *session) poll(ctx context.Context) {
	defer s.cluster.Close()
	for pause := time.Duration(0); await(ctx, s.alerts, pause); {
		status, err := s.cluster.Status(ctx)
		s.update(func() {
			if err == nil {
				s.polls++
				if s.chronicle.observe(status, timeline.At(time.Now())) {
					s.alerted = time.Now()
				}
			}
			pause = pace(s.alerted, alertPoll, calmPoll)
		})
	}
}

// frame is one line of a page's stream. It leaves out what the page already has.
type frame struct {
	Now        timeline.Time `json:"now"`
	StaleSince timeline.Time `json:"staleSince,omitempty"`
	Compose    bool          `json:"compose,omitempty"`
	LeaseMs    int64         `json:"leaseMs"`

	Status   *launcher.Status   `json:"status,omitempty"`
	Timeline *timeline.Timeline `json:"timeline,omitempty"`
	Log      []entry            `json:"log,omitempty"`

	Leases delta[lease]  `json:"leases,omitempty"`
	Nodes  delta[node]   `json:"nodes,omitempty"`
	Pods   delta[pod]    `json:"pods,omitempty"`
	Events delta[event]  `json:"events,omitempty"`
	Sample delta[sample] `json:"sample,omitempty"`
}

// viewer is how far one page has been told.
type viewer struct {
	polls, revision int
	// news is signalled when there is something that should not wait for the next regular frame.
	news chan struct{}
}

// stream sends frames, as lines of JSON, until the page goes. A page that reads slowly
// holds up nobody: it gets fewer frames, each with the latest state of what has changed.
func (s *Server) stream(w http.ResponseWriter, r *http.Request, session *session) error {
	const patience = time.Minute
	v := &viewer{news: make(chan struct{}, 1)}
	session.update(func() { session.viewers[v] = struct{}{} })
	defer session.update(func() {
		delete(session.viewers, v)
		session.forget(v)
	})
	w.Header().Set("Content-Type", "application/x-ndjson")
	out := http.NewResponseController(w)
	for {
		line, pause := session.nextFrame(v)
		_ = out.SetWriteDeadline(time.Now().Add(patience))
		_, err := w.Write(line)
		if err != nil || out.Flush() != nil || !timings.Sleep(r.Context(), leastGap) || !await(r.Context(), v.news, pause-leastGap) {
			return nil //nolint:nilerr // The page has gone.
		}
	}
}

// nextFrame also says how long it is until the next one, unless there is news.
func (s *session) nextFrame(v *viewer) (line []byte, pause time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-v.news: // This frame has it.
	default:
	}
	f := frame{
		Now: timeline.At(time.Now()), StaleSince: s.staleSince, Compose: s.compose, LeaseMs: s.lease.Milliseconds(),
		Leases: s.leases.take(v), Nodes: s.nodes.take(v), Pods: s.pods.take(v), Events: s.events.take(v), Sample: s.sample.take(v),
	}
	if v.polls != s.polls {
		v.polls, f.Status = s.polls, &s.chronicle.status
	}
	if v.revision != s.chronicle.revision {
		v.revision, f.Timeline, f.Log = s.chronicle.revision, &s.chronicle.timeline, s.chronicle.log
	}
	line, _ = json.Marshal(f) // Its types always encode.
	return append(line, '\n'), pace(s.alerted, alertFrame, calmFrame)
}
