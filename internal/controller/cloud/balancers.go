package cloud

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// registerBalancers adds a controller with one key for all Services. Each pass thus sees
// every address that was given before, by any leader, and none is given twice.
// TestBalancersGetDistinctAddresses guards this.
func registerBalancers(r *controller.Runner, pool netip.Prefix) {
	services := client.Watch(r.Cache, api.Services)
	balanced := client.IndexBy(services, isBalanced)
	queue := r.Add("service-controller", func(pass *controller.Pass) {
		for _, g := range planAddresses(slices.Collect(balanced.Get(true)), pool) {
			if g.problem != "" {
				pass.Record(client.Warning(api.Services.Resource, g.service, "SyncLoadBalancerFailed", g.problem))
				continue
			}
			given := &corev1.Service{ObjectMeta: client.Identity(g.service), Status: g.service.Status}
			given.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: g.address.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)}}
			pass.Write(client.UpdateStatus(api.Services, given),
				client.Normal(api.Services.Resource, g.service, "EnsuredLoadBalancer", "The load balancer has the address "+g.address.String()))
		}
	})
	controller.On(queue, services, func(old, svc *corev1.Service) {
		if isBalanced(old) || isBalanced(svc) {
			queue.Add(api.Key{})
		}
	})
}

func isBalanced(svc *corev1.Service) bool {
	return svc != nil && svc.Spec.Type == corev1.ServiceTypeLoadBalancer
}

// grant is a new address for a Service, or why it cannot have one.
type grant struct {
	service *corev1.Service
	address netip.Addr
	problem string
}

// planAddresses serves the LoadBalancer Services that lack an address, or ask for
// another: first those that ask for a certain one, and among equals the oldest.
func planAddresses(services []*corev1.Service, pool netip.Prefix) (grants []grant) {
	held := map[netip.Addr]bool{}
	var asking, indifferent []*corev1.Service
	for _, svc := range services {
		ingress := svc.Status.LoadBalancer.Ingress
		for _, point := range ingress {
			if address, err := netip.ParseAddr(point.IP); err == nil {
				held[address] = true
			}
		}
		switch wanted := svc.Spec.LoadBalancerIP; {
		case svc.Spec.LoadBalancerClass != nil || svc.DeletionTimestamp != nil:
		case wanted != "" && (len(ingress) == 0 || ingress[0].IP != wanted):
			asking = append(asking, svc)
		case len(ingress) == 0:
			indifferent = append(indifferent, svc)
		}
	}
	oldestFirst := func(a, b *corev1.Service) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), api.KeyOf(a).Compare(api.KeyOf(b)))
	}
	slices.SortFunc(asking, oldestFirst)
	slices.SortFunc(indifferent, oldestFirst)

	for _, svc := range asking {
		g := grant{service: svc}
		switch address, err := netip.ParseAddr(svc.Spec.LoadBalancerIP); {
		case err != nil || !pool.Contains(address):
			g.problem = fmt.Sprintf("loadBalancerIP %q is not an address in %s", svc.Spec.LoadBalancerIP, pool)
		case held[address]:
			g.problem = fmt.Sprintf("loadBalancerIP %s belongs to another Service", address)
		default:
			g.address, held[address] = address, true
		}
		grants = append(grants, g)
	}
	next := pool.Addr().Next()
	for _, svc := range indifferent {
		for held[next] {
			next = next.Next()
		}
		g := grant{service: svc, problem: fmt.Sprintf("every address in %s is taken", pool)}
		if pool.Contains(next) {
			g, held[next] = grant{service: svc, address: next}, true
		}
		grants = append(grants, g)
	}
	return grants
}
