package placement

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// largestAmount caps quantities, so that an absurd request cannot overflow into one that fits.
const largestAmount = 1 << 53

// resources are amounts: CPU in thousandths, the others in their own units.
type resources struct {
	cpu, memory int64
	other       map[corev1.ResourceName]int64
}

func resourcesOf(list corev1.ResourceList) resources {
	var r resources
	for name, quantity := range list {
		switch {
		case name == corev1.ResourceCPU:
			r.cpu = amountOf(quantity, resource.Milli)
		case name == corev1.ResourceMemory:
			r.memory = amountOf(quantity, 0)
		case name != corev1.ResourcePods && quantity.Sign() > 0:
			if r.other == nil {
				r.other = map[corev1.ResourceName]int64{}
			}
			r.other[name] = amountOf(quantity, 0)
		}
	}
	return r
}

func amountOf(quantity resource.Quantity, scale resource.Scale) int64 {
	if quantity.Cmp(*resource.NewScaledQuantity(largestAmount, scale)) > 0 {
		return largestAmount
	}
	return quantity.ScaledValue(scale)
}

func (r *resources) add(amounts resources, times int64) {
	r.cpu += amounts.cpu * times
	r.memory += amounts.memory * times
	if amounts.other == nil {
		return
	}
	if r.other == nil {
		r.other = map[corev1.ResourceName]int64{}
	}
	for name, amount := range amounts.other {
		addCount(r.other, name, amount*times)
	}
}

func (r *resources) equal(other resources) bool {
	return r.cpu == other.cpu && r.memory == other.memory && maps.Equal(r.other, other.other)
}

// hostPort is a port on a node. An empty address stands for all of the node's.
type hostPort struct {
	address  string
	protocol corev1.Protocol
	number   int32
}

func (p hostPort) collides(other hostPort) bool {
	return p.number == other.number && p.protocol == other.protocol && (p.address == "" || other.address == "" || p.address == other.address)
}
