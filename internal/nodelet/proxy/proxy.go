// Package proxy works out where each Service's traffic goes, and says so in nftables' language.
// It does no I/O: package network loads the rules.
package proxy

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Service is a Service with its slices.
type Service struct {
	*corev1.Service
	Slices []*discoveryv1.EndpointSlice
}

// Port is one port of a Service.
type Port struct {
	Protocol corev1.Protocol
	// Cluster is its cluster IP and port.
	Cluster netip.AddrPort
	// NodePort is zero if it has none.
	NodePort uint16
	// Balancers are its LoadBalancer addresses.
	Balancers []netip.AddrPort
	// Backends are its ready endpoints, in order.
	Backends []netip.AddrPort
}

// Reach says which endpoints can be dialled, and how.
type Reach struct {
	// Fake names the nodes whose pods' addresses are only labels.
	Fake map[string]bool
	// Host, if valid, stands for the loopback address of apiservers that listen there.
	Host netip.Addr
}

// Ports lists the ports of the Services that have a cluster IP, in order.
func Ports(services []Service, reach Reach) (ports []Port) {
	for _, svc := range services {
		clusterIP, err := netip.ParseAddr(svc.Spec.ClusterIP)
		if err != nil || !clusterIP.Is4() {
			continue
		}
		for _, spec := range svc.Spec.Ports {
			port := Port{
				Protocol: spec.Protocol, Cluster: netip.AddrPortFrom(clusterIP, uint16(spec.Port)), NodePort: uint16(spec.NodePort),
				Backends: reach.backends(svc, spec),
			}
			for _, ingress := range svc.Status.LoadBalancer.Ingress {
				if ip, err := netip.ParseAddr(ingress.IP); err == nil && svc.Spec.Type == corev1.ServiceTypeLoadBalancer {
					port.Balancers = append(port.Balancers, netip.AddrPortFrom(ip, uint16(spec.Port)))
				}
			}
			ports = append(ports, port)
		}
	}
	slices.SortFunc(ports, func(a, b Port) int { return cmp.Or(a.Cluster.Compare(b.Cluster), cmp.Compare(a.Protocol, b.Protocol)) })
	return ports
}

func (r Reach) backends(svc Service, wanted corev1.ServicePort) (backends []netip.AddrPort) {
	for _, slice := range svc.Slices {
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
			return ptr.Deref(p.Name, "") == wanted.Name && ptr.Deref(p.Protocol, corev1.ProtocolTCP) == wanted.Protocol && p.Port != nil
		})
		if i < 0 {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			ip, ready := ReadyAddress(endpoint)
			if ip.IsLoopback() && api.KeyOf(svc) == api.KubernetesService {
				ip = r.Host
			}
			if ready && ip.IsGlobalUnicast() && !r.Fake[ptr.Deref(endpoint.NodeName, "")] {
				backends = append(backends, netip.AddrPortFrom(ip, uint16(*slice.Ports[i].Port)))
			}
		}
	}
	slices.SortFunc(backends, netip.AddrPort.Compare)
	return slices.Compact(backends) // an endpoint that is moving is in two slices
}

// ReadyAddress returns an endpoint's IPv4 address, if it has one and is ready.
func ReadyAddress(endpoint discoveryv1.Endpoint) (netip.Addr, bool) {
	if len(endpoint.Addresses) == 0 || !ptr.Deref(endpoint.Conditions.Ready, true) {
		return netip.Addr{}, false
	}
	ip, _ := netip.ParseAddr(endpoint.Addresses[0])
	return ip, ip.Is4()
}

// Stale reports whether the kernel must forget a UDP flow that was sent to one address and
// is answered from another. Such a flow has no end that the kernel can see, so a client
// that keeps sending would stay with a backend that is gone, or with having none.
func Stale(ports []Port, sentTo, answeredFrom netip.AddrPort, isLocal func(netip.Addr) bool) bool {
	for _, port := range ports {
		if port.Protocol == corev1.ProtocolUDP && (sentTo == port.Cluster || port.NodePort != 0 && sentTo.Port() == port.NodePort && isLocal(sentTo.Addr())) {
			return !slices.Contains(port.Backends, answeredFrom)
		}
	}
	return api.ServiceRange.Contains(sentTo.Addr()) && sentTo != answeredFrom // its Service is gone
}
