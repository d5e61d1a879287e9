package system

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

const (
	apiServiceIP = "10.96.0.1"
	portName     = "https"
)

// These are deprecated upstream, but still served and still read.
type (
	endpoints = corev1.Endpoints      //nolint:staticcheck
	subset    = corev1.EndpointSubset //nolint:staticcheck
)

// apiService keeps the kubernetes Service and its Endpoints, which package endpoints
// mirrors into slices. They list the apiservers whose identity Leases are being renewed.
type apiService struct {
	services  client.Table[*corev1.Service]
	endpoints client.Table[*endpoints]
	// members belongs to one tenure.
	members map[string]member
}

// member is an apiserver, and until when it counts as alive on this process's monotonic clock.
type member struct {
	address netip.AddrPort
	until   time.Time
}

func registerAPIService(r *controller.Runner) {
	s := &apiService{services: client.Watch(r.Cache, api.Services), endpoints: client.Watch(r.Cache, api.Endpoints)}
	queue := r.Add(actor, s.reconcile)
	r.OnStart(func(context.Context) { s.members = map[string]member{} })
	changed := func(obj metav1.Object) {
		if api.KeyOf(obj) == api.KubernetesService {
			queue.Add(api.KubernetesService)
		}
	}
	controller.On(queue, s.services, func(old, svc *corev1.Service) { changed(cmp.Or(svc, old)) })
	controller.On(queue, s.endpoints, func(old, ep *endpoints) { changed(cmp.Or(ep, old)) })
	controller.On(queue, client.Watch(r.Cache, api.Leases), func(old, lease *coordinationv1.Lease) {
		latest := cmp.Or(lease, old)
		if latest.Namespace != metav1.NamespaceSystem || latest.Labels[api.LabelIdentity] != api.IdentityAPIServer {
			return
		}
		delete(s.members, latest.Name)
		if address, err := netip.ParseAddrPort(latest.Annotations[api.AnnotationAddress]); lease != nil && err == nil {
			s.members[lease.Name] = member{address, aliveUntil(lease, old != nil, time.Now())}
		}
		queue.Add(api.KubernetesService)
	})
}

// aliveUntil trusts the holder's clock only for a renewal that was not seen to arrive.
func aliveUntil(lease *coordinationv1.Lease, witnessed bool, now time.Time) time.Time {
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if !witnessed && lease.Spec.RenewTime != nil {
		duration -= max(0, now.Sub(lease.Spec.RenewTime.Time))
	}
	return now.Add(duration)
}

func (s *apiService) reconcile(pass *controller.Pass) {
	var alive []netip.AddrPort
	for _, m := range s.members {
		if pass.Now.Before(m.until) {
			alive = append(alive, m.address)
			pass.RevisitAt(m.until)
		}
	}
	if len(alive) == 0 {
		return // some apiserver is serving this leader, so the last list is better than none
	}
	subsets := subsetsOf(alive)
	meta := metav1.ObjectMeta{Namespace: pass.Key.Namespace, Name: pass.Key.Name}
	switch stored := s.endpoints.Get(pass.Key); {
	case stored == nil:
		pass.Write(client.Create(api.Endpoints, &endpoints{ObjectMeta: meta, Subsets: subsets}))
	case !equality.Semantic.DeepEqual(stored.Subsets, subsets):
		pass.Write(client.Update(api.Endpoints, &endpoints{ObjectMeta: stored.ObjectMeta, Subsets: subsets}))
	}
	if s.services.Get(pass.Key) == nil {
		meta.Labels = map[string]string{"component": "apiserver", "provider": "kubernetes"}
		pass.Write(client.Create(api.Services, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
			ClusterIP: apiServiceIP,
			Ports:     []corev1.ServicePort{{Name: portName, Port: 443, TargetPort: intstr.FromInt32(subsets[0].Ports[0].Port)}},
		}}))
	}
}

// subsetsOf groups addresses by port: apiservers on one machine each have their own.
func subsetsOf(addresses []netip.AddrPort) (subsets []subset) {
	slices.SortFunc(addresses, func(a, b netip.AddrPort) int { return cmp.Or(cmp.Compare(a.Port(), b.Port()), a.Compare(b)) })
	for _, address := range slices.Compact(addresses) {
		if port := int32(address.Port()); len(subsets) == 0 || subsets[len(subsets)-1].Ports[0].Port != port {
			subsets = append(subsets, subset{Ports: []corev1.EndpointPort{{Name: portName, Port: port, Protocol: corev1.ProtocolTCP}}})
		}
		last := &subsets[len(subsets)-1]
		last.Addresses = append(last.Addresses, corev1.EndpointAddress{IP: address.Addr().String()})
	}
	return subsets
}
