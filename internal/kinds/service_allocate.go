package kinds

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// No two Services share an address or a node port, though three apiservers allocate
// without talking to each other. Each picks from what its cache shows to be free, and
// the store takes the Service's claims in the same transaction as the Service, so of
// two that picked alike, one fails. Picking at random only makes that rare.
// TestServiceAllocation guards the picking.

// pool is a range of numbers. Those below firstPicked are given only on request.
type pool struct {
	first, firstPicked, last int32
	claim                    func(number int32) string
}

var (
	// addresses are the last 16 bits of those in serviceRange. The low ones are for
	// well-known Services: 10.96.0.1 is the API's, and 10.96.0.10 is DNS.
	addresses    = pool{1, 256, 65534, func(n int32) string { return "ip/" + serviceAddress(n).String() }}
	nodePorts    = pool{30000, 30000, 32767, func(n int32) string { return "nodeport/" + strconv.Itoa(int(n)) }}
	serviceRange = api.ServiceRange
)

func serviceAddress(number int32) netip.Addr {
	octets := serviceRange.Addr().As4()
	octets[2], octets[3] = byte(number>>8&0xff), byte(number&0xff)
	return netip.AddrFrom4(octets)
}

func serviceClaims(svc *corev1.Service) (claims []string) {
	if svc.Spec.ClusterIP != "" && !isHeadless(&svc.Spec) {
		claims = append(claims, "ip/"+svc.Spec.ClusterIP)
	}
	for _, port := range svc.Spec.Ports {
		if port.NodePort != 0 {
			claims = append(claims, nodePorts.claim(port.NodePort))
		}
	}
	if svc.Spec.HealthCheckNodePort != 0 {
		claims = append(claims, nodePorts.claim(svc.Spec.HealthCheckNodePort))
	}
	slices.Sort(claims)
	return slices.Compact(claims) // TCP and UDP may share a node port.
}

// allocation is the search for one Service's address and ports.
type allocation struct {
	cluster Cluster
	held    sets.Set[string] // by the stored Service
	wanted  sets.Set[string] // by the new one
	err     error
}

// allocateForService changes svc only if it succeeds, so that it can be asked again.
// It leaves malformed values for validation to report.
func allocateForService(cluster Cluster, svc, old *corev1.Service) error {
	a := allocation{cluster: cluster, wanted: sets.New(serviceClaims(svc)...)}
	if old != nil {
		a.held = sets.New(serviceClaims(old)...)
	}
	var problems field.ErrorList
	f, spec := check.Root(&problems).Child("spec"), svc.Spec.DeepCopy()
	if hasAddress := old != nil && !isAlias(&old.Spec); !isAlias(spec) && !hasAddress {
		a.address(f, spec)
	}
	if hasNodePorts(spec) {
		a.ports(f, spec)
	}
	if len(problems) > 0 {
		return Invalid(api.Services.Resource, svc.Name, problems)
	}
	if a.err == nil {
		svc.Spec = *spec
	}
	return a.err
}

func (a *allocation) address(f *check.Field, spec *corev1.ServiceSpec) {
	if spec.ClusterIP == "" && len(spec.ClusterIPs) == 0 {
		spec.ClusterIP = serviceAddress(a.pick(addresses, "service address")).String()
		spec.ClusterIPs = []string{spec.ClusterIP}
		return
	}
	address, err := netip.ParseAddr(spec.ClusterIP)
	if err != nil {
		return
	}
	failed := "failed to allocate IP " + spec.ClusterIP + ": "
	switch {
	case !serviceRange.Contains(address) || address.Less(serviceAddress(addresses.first)) || serviceAddress(addresses.last).Less(address):
		f.Child("clusterIPs").Invalid(spec.ClusterIPs, failed+"provided IP is not in the valid range. The range of valid IPs is "+serviceRange.String())
	case a.taken("ip/" + spec.ClusterIP):
		f.Child("clusterIPs").Invalid(spec.ClusterIPs, failed+"provided IP is already allocated")
	}
}

func (a *allocation) ports(f *check.Field, spec *corev1.ServiceSpec) {
	byPort := map[int32]int32{} // One port's protocols get the same node port.
	for i, port := range spec.Ports {
		if port.NodePort != 0 {
			a.requestPort(f.Child("ports").Index(i).Child("nodePort"), port.NodePort)
			byPort[port.Port] = port.NodePort
		}
	}
	for i := range spec.Ports {
		if port := &spec.Ports[i]; port.NodePort == 0 && ptr.Deref(spec.AllocateLoadBalancerNodePorts, true) {
			if byPort[port.Port] == 0 {
				byPort[port.Port] = a.pick(nodePorts, "node port")
			}
			port.NodePort = byPort[port.Port]
		}
	}
	switch {
	case !hasHealthCheckPort(spec):
	case spec.HealthCheckNodePort == 0:
		spec.HealthCheckNodePort = a.pick(nodePorts, "node port")
	default:
		a.requestPort(f.Child("healthCheckNodePort"), spec.HealthCheckNodePort)
	}
}

func (a *allocation) requestPort(f *check.Field, port int32) {
	switch {
	case port < nodePorts.first || port > nodePorts.last:
		f.Invalid(port, fmt.Sprintf("provided port is not in the valid range. The range of valid ports is %d-%d", nodePorts.first, nodePorts.last))
	case a.taken(nodePorts.claim(port)):
		f.Invalid(port, "provided port is already allocated")
	}
}

func (a *allocation) taken(claim string) bool { return !a.held.Has(claim) && a.cluster.Claimed(claim) }

// pick returns the first free number from a random start.
func (a *allocation) pick(from pool, what string) int32 {
	size := from.last - from.firstPicked + 1
	start := rand.Int32N(size)
	for step := int32(0); step < size && a.err == nil; step++ {
		number := from.firstPicked + (start+step)%size
		if claim := from.claim(number); !a.wanted.Has(claim) && !a.taken(claim) {
			a.wanted.Insert(claim)
			return number
		}
	}
	if a.err == nil {
		a.err = apierrors.NewInternalError(errors.New("failed to allocate a " + what + ": range is full"))
	}
	return 0
}
