package endpoints

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// backend is one endpoint, in a form that == can compare.
type backend struct {
	ip, hostname, node, zone    string
	target                      corev1.ObjectReference
	ready, serving, terminating bool
	// forZone and forNode are hints of whose traffic it should get.
	forZone, forNode string
}

// backendID tells backends apart. Pods on their node's network may share an address.
type backendID struct{ ip, name string }

func (b *backend) id() backendID { return backendID{b.ip, b.target.Name} }

func compareBackends(a, b *backend) int {
	if a.ip != b.ip {
		return cmp.Compare(a.ip, b.ip)
	}
	return cmp.Compare(a.target.Name, b.target.Name)
}

// port is one port of an endpoint.
type port struct {
	name, appProtocol string
	protocol          corev1.Protocol
	number            int32
}

// group is the backends that can share a slice: they have one type of address, and the same ports.
type group struct {
	addressType discoveryv1.AddressType
	ports       []port
	backends    []*backend
}

// groups holds a Service's backends by groupKey.
type groups map[string]*group

func groupKey(buffer []byte, addressType discoveryv1.AddressType, ports []port) []byte {
	buffer = append(buffer, addressType...)
	for _, p := range ports {
		for _, part := range [...]string{p.name, string(p.protocol), p.appProtocol} {
			buffer = append(append(buffer, part...), ' ')
		}
		buffer = append(strconv.AppendInt(buffer, int64(p.number), 10), ' ')
	}
	return buffer
}

// add files b. The caller may reuse ports.
func (gs groups) add(b *backend, ports []port) {
	addressType := discoveryv1.AddressTypeIPv4
	if strings.Contains(b.ip, ":") {
		addressType = discoveryv1.AddressTypeIPv6
	}
	key := groupKey(make([]byte, 0, 128), addressType, ports)
	g := gs[string(key)]
	if g == nil {
		g = &group{addressType: addressType, ports: append([]port(nil), ports...)}
		gs[string(key)] = g
	}
	g.backends = append(g.backends, b)
}

// addressed reports whether a pod, which may be nil, has an address that is still its own.
func addressed(pod *corev1.Pod) bool {
	return pod != nil && pod.Status.PodIP != "" && !podfacts.Finished(pod)
}

// sameEndpoint compares all that can change of what podBackends reads from an addressed pod.
func sameEndpoint(a, b *corev1.Pod) bool {
	return a.Status.PodIP == b.Status.PodIP && a.Spec.NodeName == b.Spec.NodeName &&
		(a.DeletionTimestamp == nil) == (b.DeletionTimestamp == nil) && podfacts.Ready(a) == podfacts.Ready(b)
}

// podBackends returns the endpoints that addressed pods give a Service.
func podBackends(svc *corev1.Service, pods []*corev1.Pod, zoneOf func(node string) string) groups {
	gs, backends := groups{}, make([]backend, len(pods))
	var ports []port
	for i, pod := range pods {
		b := &backends[i]
		*b = backend{
			ip: pod.Status.PodIP, node: pod.Spec.NodeName, zone: zoneOf(pod.Spec.NodeName),
			target:  corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			serving: podfacts.Ready(pod), terminating: pod.DeletionTimestamp != nil,
		}
		b.ready = svc.Spec.PublishNotReadyAddresses || b.serving && !b.terminating
		if pod.Spec.Subdomain == svc.Name {
			b.hostname = pod.Spec.Hostname
		}
		if preference := svc.Spec.TrafficDistribution; preference != nil {
			if b.forZone = b.zone; *preference == corev1.ServiceTrafficDistributionPreferSameNode {
				b.forNode = b.node
			}
		}
		ports = ports[:0]
		for _, wanted := range svc.Spec.Ports {
			if number := targetPort(pod, wanted.TargetPort, wanted.Protocol); number != 0 {
				ports = append(ports, port{wanted.Name, ptr.Deref(wanted.AppProtocol, ""), wanted.Protocol, number})
			}
		}
		gs.add(b, ports)
	}
	return gs
}

// targetPort returns the number of a pod's port, or zero if it has none of that name.
func targetPort(pod *corev1.Pod, target intstr.IntOrString, protocol corev1.Protocol) int32 {
	if target.Type == intstr.Int {
		return target.IntVal
	}
	for list, containers := range [...][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			if keepsRunning := list == 0 || ptr.Deref(containers[i].RestartPolicy, "") == corev1.ContainerRestartPolicyAlways; !keepsRunning {
				continue
			}
			for _, p := range containers[i].Ports {
				if p.Name == target.StrVal && p.Protocol == protocol {
					return p.ContainerPort
				}
			}
		}
	}
	return 0
}

// optional is a pointer to value, or nil for the zero value.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return new(value)
}
