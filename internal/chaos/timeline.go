package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/timeline"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// resolution is about how many points a chart has.
const resolution = 400

// raftLog keeps when each apiserver said that it led Raft, which the store does not record.
type raftLog struct {
	mu    sync.Mutex
	lanes timeline.Timeline
}

func (r *raftLog) follow(ctx context.Context, cluster *launcher.Cluster, spec *launcher.Spec) {
	var members sync.WaitGroup
	defer members.Wait()
	for _, member := range spec.Role(api.RoleAPIServer) {
		members.Go(func() {
			for admin, err := cluster.Admin(member); err == nil && timings.Sleep(ctx, 100*time.Millisecond); {
				asking, cancel := context.WithTimeout(ctx, time.Second)
				status, silent := admin.Status(asking)
				cancel()
				label := ""
				if status.Leader {
					label = fmt.Sprint("Raft term ", status.Term)
				}
				r.mu.Lock()
				if silent == nil && ctx.Err() == nil || cluster.State(member.Name) != launcher.Running {
					r.lanes.Lane(member.Name, "").Set(timeline.Term, label, timeline.At(time.Now()))
				}
				r.mu.Unlock()
			}
		})
	}
}

func (r *raftLog) terms(member string) []timeline.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lanes.Lane(member, "").Spans)
}

var spanKinds = map[check.Verb]timeline.Kind{
	check.Kill: timeline.Stopped, check.Stop: timeline.Stopped, check.Freeze: timeline.Frozen,
	check.Isolate: timeline.Isolated, check.Delay: timeline.Delayed, check.DelayWatch: timeline.Delayed,
}

func (l *lab) timeline(h *check.History, verdicts []check.Verdict) *timeline.Timeline {
	t := &timeline.Timeline{From: timeline.At(l.began), To: timeline.At(h.End)}
	lanes := map[string]*timeline.Lane{}
	for _, p := range l.spec.Processes {
		lanes[p.Name] = t.Lane(p.Name, string(p.Role))
		lanes[p.Name].Spans = l.raft.terms(p.Name)
	}
	leaders := map[string]check.Change{}
	for _, change := range h.Changes {
		if last := leaders[change.Lease]; change.Term > last.Term && lanes[change.Process] != nil {
			if last.Term != 0 {
				lanes[last.Process].Set(timeline.Term, "", timeline.At(change.At))
			}
			leaders[change.Lease] = change
			lanes[change.Process].Set(timeline.Term, fmt.Sprint("term ", change.Term), timeline.At(change.At))
		}
	}
	for _, fault := range h.Faults {
		label := check.Fault{Verb: fault.Verb, Detail: fault.Detail}.String()
		if fault.Verb == check.Stop {
			fault.From = fault.Begun // It stops serving well before it has gone.
		}
		for _, victim := range fault.Victims {
			lanes[victim].Spans = append(lanes[victim].Spans, timeline.Span{Kind: spanKinds[fault.Verb], From: timeline.At(fault.From), To: timeline.At(fault.To), Label: label})
		}
	}
	step := max((t.To-t.From)/resolution, 100)
	bucket := func(at time.Time) timeline.Time { return max(timeline.At(at)/step*step, t.From) }
	markRefusals(h.Calls, lanes, bucket)
	for _, verdict := range verdicts {
		for _, event := range verdict.Proof {
			if lane := lanes[event.Process]; lane != nil {
				lane.Marks = append(lane.Marks, timeline.Mark{Kind: timeline.Violation, At: timeline.At(event.At), Label: verdict.Promise + ": " + event.Text})
			}
		}
	}
	t.Series = append(writeSeries(h.Calls, t, step, bucket), replicaSeries(h, bucket))
	return t
}

// markRefusals marks on each apiserver's lane the writes that it refused or left unanswered.
func markRefusals(calls []check.Call, lanes map[string]*timeline.Lane, bucket func(time.Time) timeline.Time) {
	for name, lane := range lanes {
		counts := map[timeline.Time]float64{}
		for _, call := range calls {
			if call.Server == name && call.Writes() && (call.Answer == check.Refused || call.Answer == check.Unknown) {
				counts[bucket(call.End)]++
			}
		}
		for _, point := range pointsOf(counts) {
			lane.Marks = append(lane.Marks, timeline.Mark{Kind: timeline.Refused, At: point.At, Label: launcher.Count(int(point.Value), "write") + " refused or unanswered"})
		}
	}
}

// writeSeries charts how many writes were acknowledged, and how long the slowest took.
func writeSeries(calls []check.Call, t *timeline.Timeline, step timeline.Time, bucket func(time.Time) timeline.Time) []timeline.Series {
	rate, slowest := map[timeline.Time]float64{}, map[timeline.Time]float64{}
	for at := t.From; at < t.To; at += step {
		empty := bucket(time.UnixMilli(int64(at)))
		rate[empty], slowest[empty] = 0, 0
	}
	for _, call := range calls {
		if at := bucket(call.End); call.Writes() && call.Answer == check.OK {
			rate[at] += 1000 / float64(step)
			slowest[at] = max(slowest[at], float64(call.End.Sub(call.Start).Microseconds())/1000)
		}
	}
	return []timeline.Series{
		{Name: "Acknowledged writes", Unit: "a second", Points: pointsOf(rate)},
		{Name: "Latency of the slowest", Unit: "ms", Points: pointsOf(slowest)},
	}
}

// replicaSeries charts the workload's Ready pods, but for those of Jobs, against how many its specs ask for.
func replicaSeries(h *check.History, bucket func(time.Time) timeline.Time) timeline.Series {
	type share struct{ ready, wanted int32 }
	var total share
	shares, ready, wanted := map[types.UID]share{}, map[timeline.Time]float64{}, map[timeline.Time]float64{}
	for _, change := range h.Changes {
		if change.Object == nil || change.Key.Namespace != h.Namespace {
			continue
		}
		var now share
		switch obj := change.Object.(type) {
		case *corev1.Pod:
			if owner := metav1.GetControllerOf(obj); owner != nil && owner.Kind != api.Jobs.Kind && podfacts.Active(obj) && podfacts.Ready(obj) {
				now.ready = 1
			}
		case *appsv1.ReplicaSet:
			now.wanted = *obj.Spec.Replicas
		case *appsv1.StatefulSet:
			now.wanted = *obj.Spec.Replicas
		case *appsv1.DaemonSet:
			now.wanted = obj.Status.DesiredNumberScheduled
		}
		if change.Deleted {
			now = share{}
		}
		before := shares[change.Object.GetUID()]
		shares[change.Object.GetUID()], total = now, share{total.ready + now.ready - before.ready, total.wanted + now.wanted - before.wanted}
		ready[bucket(change.At)], wanted[bucket(change.At)] = float64(total.ready), float64(total.wanted)
	}
	return timeline.Series{Name: "Ready replicas", Unit: "(dashed: wanted)", Points: pointsOf(ready), Target: pointsOf(wanted)}
}

func pointsOf(values map[timeline.Time]float64) (points []timeline.Point) {
	for _, at := range slices.Sorted(maps.Keys(values)) {
		points = append(points, timeline.Point{At: at, Value: values[at]})
	}
	return points
}
