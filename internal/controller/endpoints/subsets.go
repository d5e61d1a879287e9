package endpoints

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// These are deprecated upstream, but still served and still read.
type (
	legacyEndpoints = corev1.Endpoints      //nolint:staticcheck
	subset          = corev1.EndpointSubset //nolint:staticcheck
)

// maxAddresses is the most that one Endpoints object lists.
const maxAddresses = 1000

// subsetsOf returns a Service's backends as an Endpoints object lists them. Past
// maxAddresses, it keeps the ready ones first and reports that it left some out.
func subsetsOf(svc *corev1.Service, gs groups) (subsets []subset, truncated bool) {
	var listed []*group
	for _, key := range slices.Sorted(maps.Keys(gs)) {
		if g := gs[key]; len(g.ports) > 0 || len(svc.Spec.Ports) == 0 {
			slices.SortFunc(g.backends, compareBackends)
			listed = append(listed, g)
		}
	}
	subsets = make([]subset, len(listed))
	room := maxAddresses
	for _, ready := range []bool{true, false} {
		for i, g := range listed {
			list := &subsets[i].NotReadyAddresses
			if ready {
				list = &subsets[i].Addresses
			}
			for _, b := range g.backends {
				if b.ready != ready || b.terminating && !b.ready {
					continue
				}
				if room--; room >= 0 {
					*list = append(*list, corev1.EndpointAddress{IP: b.ip, Hostname: b.hostname, NodeName: optional(b.node), TargetRef: &b.target})
				}
			}
		}
	}
	for i, g := range listed {
		for _, p := range g.ports {
			subsets[i].Ports = append(subsets[i].Ports, corev1.EndpointPort{Name: p.name, Port: p.number, Protocol: p.protocol, AppProtocol: optional(p.appProtocol)})
		}
	}
	return slices.DeleteFunc(subsets, func(s subset) bool { return len(s.Addresses)+len(s.NotReadyAddresses) == 0 }), room < 0
}

// subsetBackends is the inverse of subsetsOf, for Endpoints that someone else wrote.
func subsetBackends(subsets []subset) groups {
	gs := groups{}
	for _, s := range subsets {
		ports := make([]port, len(s.Ports))
		for i, p := range s.Ports {
			ports[i] = subsetPort(p)
		}
		for i, address := range slices.Concat(s.Addresses, s.NotReadyAddresses) {
			b := subsetBackend(address)
			b.ready = i < len(s.Addresses)
			b.serving = b.ready
			gs.add(&b, ports)
		}
	}
	return gs
}

func subsetPort(p corev1.EndpointPort) port {
	return port{p.Name, ptr.Deref(p.AppProtocol, ""), p.Protocol, p.Port}
}

func subsetBackend(a corev1.EndpointAddress) backend {
	return backend{ip: a.IP, hostname: a.Hostname, node: ptr.Deref(a.NodeName, ""), target: ptr.Deref(a.TargetRef, corev1.ObjectReference{})}
}

func sameSubset(a, b subset) bool {
	sameAddress := func(a, b corev1.EndpointAddress) bool { return subsetBackend(a) == subsetBackend(b) }
	return slices.EqualFunc(a.Addresses, b.Addresses, sameAddress) && slices.EqualFunc(a.NotReadyAddresses, b.NotReadyAddresses, sameAddress) &&
		slices.EqualFunc(a.Ports, b.Ports, func(a, b corev1.EndpointPort) bool { return subsetPort(a) == subsetPort(b) })
}
