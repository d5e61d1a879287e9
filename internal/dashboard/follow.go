package dashboard

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/timeline"
	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// unusualEvents leaves out those that every pod has, which the picture of the pods tells better.
const unusualEvents = "reason!=Scheduled,reason!=SuccessfulCreate,reason!=SuccessfulDelete," +
	"reason!=Pulling,reason!=Pulled,reason!=Created,reason!=Started,reason!=Killing"

// follower is one watch, and what to do with it. Its functions are called with session.mu held.
type follower struct {
	selectors []*skiffv1.Selector
	// digest is the interval at which the watch starts. If it is zero, every change is taken.
	digest time.Duration
	// reset is called before a snapshot.
	reset func()
	// handle is called with each response, or with nil when the watch has failed.
	handle func(*skiffv1.WatchResponse)
}

// followFaults takes every change to the leaders' leases and to nodes. They are few, and
// so a takeover or a node's failure is timed and shown at once, however busy the pods are.
func (s *session) followFaults(ctx context.Context) {
	s.follow(ctx, follower{
		selectors: []*skiffv1.Selector{{Resource: api.Leases.Name, Namespace: metav1.NamespaceSystem}, {Resource: api.Nodes.Name}},
		reset:     s.clearNodes,
		handle: func(response *skiffv1.WatchResponse) {
			now := timeline.At(time.Now())
			for _, change := range response.GetChanges() {
				s.apply(change)
				role := api.Role(change.Name)
				if change.Resource != api.Leases.Name || role != api.RoleScheduler && role != api.RoleControllerManager {
					continue
				}
				if s.chronicle.leased(role, s.leases.rows[change.Namespace+"/"+change.Name], now) {
					s.alert()
				}
			}
			s.wholeNodes = s.wholeNodes || response.GetVersion() != 0
			s.takeCensus(now)
		},
	})
}

// followWorkloads takes digests, which spare the apiserver, the gateway and the page the
// states that a pod only passes through.
func (s *session) followWorkloads(ctx context.Context) {
	news := false
	s.follow(ctx, follower{
		selectors: []*skiffv1.Selector{
			{Resource: api.Pods.Name},
			{Resource: api.Leases.Name, Namespace: corev1.NamespaceNodeLease},
			{Resource: api.Events.Name, Fields: unusualEvents},
			{Resource: api.Deployments.Name, Namespace: sampleKey.Namespace, Fields: "metadata.name=" + sampleKey.Name},
		},
		digest: quickDigest,
		reset:  s.clearWorkloads,
		handle: func(response *skiffv1.WatchResponse) {
			now := timeline.At(time.Now())
			for _, change := range response.GetChanges() {
				s.apply(change)
				news = news || change.Resource != api.Leases.Name
			}
			s.wholePods = response.GetVersion() != 0
			if response == nil && s.staleSince == 0 {
				s.staleSince = now
				s.wakeViewers()
			} else if s.wholePods {
				if s.takeCensus(now); news || s.staleSince != 0 {
					s.wakeViewers()
				}
				s.staleSince, news = 0, false
			}
		},
	})
}

// takeCensus counts only a state that the cluster was in, not half a snapshot or digest.
func (s *session) takeCensus(now timeline.Time) {
	if s.wholeNodes && s.wholePods {
		s.chronicle.counted(s.census, now)
	}
}

// follow keeps a watch going until ctx ends.
func (s *session) follow(ctx context.Context, f follower) {
	request := &skiffv1.WatchRequest{Selectors: f.selectors}
	for pause := time.Duration(0); timings.Sleep(ctx, pause); {
		_, err := client.Call(ctx, s.client, func(ctx context.Context, link *client.Link) (_ struct{}, err error) {
			if f.digest, err = s.receive(ctx, link, request, f); err != nil {
				s.update(func() { f.handle(nil) })
			}
			if status.Code(err) == codes.OutOfRange {
				request.AfterVersion = 0
			}
			return struct{}{}, err
		})
		if pause = 0; err != nil {
			pause = 50 * time.Millisecond
		}
	}
}

// receive runs one watch, and advances request past all that it got. It ends when the
// watch fails, or should be opened again at another pace, which it returns.
func (s *session) receive(ctx context.Context, link *client.Link, request *skiffv1.WatchRequest, f follower) (time.Duration, error) {
	request.DigestMs = uint32(f.digest.Milliseconds())
	watch, err := link.Objects.Watch(ctx, request)
	// The first whole response is the snapshot, or is empty: it says nothing of the rate of change.
	for snapshot, first, changes := request.AfterVersion == 0, true, 0; err == nil; snapshot = false {
		var response *skiffv1.WatchResponse
		if response, err = watch.Recv(); err != nil {
			break
		}
		s.update(func() {
			if snapshot {
				f.reset()
			}
			f.handle(response)
		})
		if changes += len(response.Changes); response.Version == 0 {
			continue
		}
		request.AfterVersion = response.Version
		if next := digestAfter(changes, f.digest); !first && next != f.digest {
			return next, nil
		}
		first, changes = false, 0
	}
	return f.digest, err
}
