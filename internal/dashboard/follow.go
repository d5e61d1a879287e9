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
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// digestMs spares the apiserver and the gateway the states that a pod only passes through.
const digestMs = 400

// unusualEvents leaves out those that every pod has, which the picture of the pods tells better.
const unusualEvents = "reason!=Scheduled,reason!=SuccessfulCreate,reason!=SuccessfulDelete," +
	"reason!=Pulling,reason!=Pulled,reason!=Created,reason!=Started,reason!=Killing"

// followLeases takes every change, so that a takeover is timed to the millisecond.
func (s *session) followLeases(ctx context.Context) {
	request := &skiffv1.WatchRequest{Selectors: []*skiffv1.Selector{{Resource: api.Leases.Name, Namespace: metav1.NamespaceSystem}}}
	s.follow(ctx, request, func() {}, func(response *skiffv1.WatchResponse) {
		for _, change := range response.GetChanges() {
			s.apply(change)
			if role := api.Role(change.Name); role == api.RoleScheduler || role == api.RoleControllerManager {
				if s.chronicle.leased(role, s.leases.rows[change.Namespace+"/"+change.Name], timeline.At(time.Now())) {
					s.alert()
				}
			}
		}
	})
}

func (s *session) followWorkloads(ctx context.Context) {
	request := &skiffv1.WatchRequest{DigestMs: digestMs, Selectors: []*skiffv1.Selector{
		{Resource: api.Pods.Name},
		{Resource: api.Nodes.Name},
		{Resource: api.Leases.Name, Namespace: corev1.NamespaceNodeLease},
		{Resource: api.Events.Name, Fields: unusualEvents},
		{Resource: api.Deployments.Name, Namespace: sampleKey.Namespace, Fields: "metadata.name=" + sampleKey.Name},
	}}
	s.follow(ctx, request, s.clearWorkloads, func(response *skiffv1.WatchResponse) {
		now := timeline.At(time.Now())
		for _, change := range response.GetChanges() {
			s.apply(change)
		}
		if response == nil && s.staleSince == 0 {
			s.staleSince = now
		} else if response.GetVersion() != 0 {
			s.staleSince = 0
			s.chronicle.counted(s.census(), now)
		}
	})
}

// follow keeps a watch going until ctx ends. It calls reset before a snapshot, and handle
// with each response, or with nil when the watch has failed. Both are called with s.mu held.
func (s *session) follow(ctx context.Context, request *skiffv1.WatchRequest, reset func(), handle func(*skiffv1.WatchResponse)) {
	for alive := true; alive; alive = client.Sleep(ctx, 50*time.Millisecond) {
		expired, _ := client.Call(ctx, s.client, func(ctx context.Context, link *client.Link) (bool, error) {
			watch, err := link.Objects.Watch(ctx, request)
			for snapshot := request.AfterVersion == 0; err == nil; snapshot = false {
				var response *skiffv1.WatchResponse
				response, err = watch.Recv()
				s.mu.Lock()
				if snapshot && err == nil {
					reset()
				}
				handle(response)
				s.mu.Unlock()
				request.AfterVersion = max(request.AfterVersion, response.GetVersion())
			}
			return status.Code(err) == codes.OutOfRange, nil
		})
		if expired {
			request.AfterVersion = 0
		}
	}
}
