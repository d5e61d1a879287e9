package endpoints

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// perSlice is the most endpoints in one slice.
const perSlice = 100

// layout is what all of one owner's slices should say.
type layout struct {
	namespace string
	owner     metav1.OwnerReference
	labels    map[string]string
	groups    groups
	// closing forbids new slices, for which a foreground deletion of the owner would wait.
	closing bool
	// nextName returns a name that no slice has, and a different one each time.
	nextName func() string
}

// slicePlan is the writes that make slices say what a layout does.
type slicePlan struct{ create, update, remove []*discoveryv1.EndpointSlice }

// draft is a slice as it will be.
type draft struct {
	stored  *discoveryv1.EndpointSlice // nil for a new one
	members []*backend
	changed bool
}

// filling is the state of one group while it is laid out.
type filling struct {
	unplaced map[backendID]*backend
	drafts   []*draft
}

// planSlices writes as few slices as it can, since every node reads each write. An
// endpoint never moves between slices of its group, so none is ever briefly missing.
func planSlices(l *layout, stored []*discoveryv1.EndpointSlice) (plan slicePlan) {
	fillings := make(map[string]*filling, len(l.groups))
	for key, g := range l.groups {
		f := &filling{unplaced: make(map[backendID]*backend, len(g.backends))}
		for _, b := range g.backends {
			f.unplaced[b.id()] = cmp.Or(f.unplaced[b.id()], b)
		}
		fillings[key] = f
	}

	var spare []*discoveryv1.EndpointSlice
	slices.SortFunc(stored, func(a, b *discoveryv1.EndpointSlice) int { return cmp.Compare(a.Name, b.Name) })
	for _, slice := range stored {
		owner, key := metav1.GetControllerOfNoCopy(slice), groupKey(nil, slice.AddressType, portsOf(slice))
		switch f := fillings[string(key)]; {
		case slice.DeletionTimestamp != nil:
		case owner == nil || owner.UID != l.owner.UID:
			plan.remove = append(plan.remove, slice)
		case f == nil || !f.keep(l, slice, len(l.groups[string(key)].backends) == 0):
			spare = append(spare, slice)
		}
	}

	for _, key := range slices.Sorted(maps.Keys(l.groups)) {
		g, f := l.groups[key], fillings[key]
		f.place()
		for _, d := range f.drafts {
			reusable := slices.IndexFunc(spare, func(s *discoveryv1.EndpointSlice) bool { return s.AddressType == g.addressType })
			if d.stored == nil && reusable >= 0 {
				d.stored = spare[reusable]
				spare = slices.Delete(spare, reusable, reusable+1)
			}
			if d.stored == nil && !l.closing {
				plan.create = append(plan.create, l.build(g, d))
			} else if d.stored != nil && d.changed {
				plan.update = append(plan.update, l.build(g, d))
			}
		}
	}
	plan.remove = append(plan.remove, spare...)
	return plan
}

// keep leaves in a slice those of its endpoints that are still wanted, and reports
// whether the slice is still of use. A group with no backends keeps one empty slice.
func (f *filling) keep(l *layout, slice *discoveryv1.EndpointSlice, emptyGroup bool) bool {
	d := &draft{stored: slice, changed: !maps.Equal(slice.Labels, l.labels), members: make([]*backend, 0, len(slice.Endpoints))}
	for i := range slice.Endpoints {
		have := backendOf(&slice.Endpoints[i])
		want := f.unplaced[have.id()]
		if want == nil || len(d.members) == perSlice {
			d.changed = true
			continue
		}
		delete(f.unplaced, have.id())
		d.members, d.changed = append(d.members, want), d.changed || *want != have || len(slice.Endpoints[i].Addresses) > 1
	}
	useful := len(d.members) > 0 || emptyGroup && len(f.drafts) == 0
	if useful {
		f.drafts = append(f.drafts, d)
	}
	return useful
}

// place puts new endpoints first into slices that are written anyway, then into full
// new ones, and what remains into one slice with room for it all.
func (f *filling) place() {
	rest := slices.SortedFunc(maps.Values(f.unplaced), compareBackends)
	fill := func(d *draft) {
		n := min(len(rest), perSlice-len(d.members))
		d.members, d.changed, rest = append(d.members, rest[:n]...), true, rest[n:]
	}
	for _, d := range f.drafts {
		if d.changed {
			fill(d)
		}
	}
	for len(rest) > 0 || len(f.drafts) == 0 {
		roomy := slices.IndexFunc(f.drafts, func(d *draft) bool { return len(d.members)+len(rest) <= perSlice })
		if roomy < 0 {
			roomy, f.drafts = len(f.drafts), append(f.drafts, &draft{})
		}
		fill(f.drafts[roomy])
	}
}

func (l *layout) build(g *group, d *draft) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{AddressType: g.addressType, Endpoints: make([]discoveryv1.Endpoint, len(d.members))}
	if d.stored != nil {
		slice.ObjectMeta = d.stored.ObjectMeta
	} else {
		slice.ObjectMeta = metav1.ObjectMeta{Namespace: l.namespace, Name: l.nextName(), OwnerReferences: []metav1.OwnerReference{l.owner}}
	}
	slice.Labels = l.labels
	for _, p := range g.ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &p.name, Protocol: &p.protocol, Port: &p.number, AppProtocol: optional(p.appProtocol)})
	}
	for i, b := range d.members {
		slice.Endpoints[i] = b.endpoint()
	}
	return slice
}

func portsOf(slice *discoveryv1.EndpointSlice) (ports []port) {
	for _, p := range slice.Ports {
		ports = append(ports, port{ptr.Deref(p.Name, ""), ptr.Deref(p.AppProtocol, ""), ptr.Deref(p.Protocol, ""), ptr.Deref(p.Port, 0)})
	}
	return ports
}

func (b *backend) endpoint() discoveryv1.Endpoint {
	endpoint := discoveryv1.Endpoint{
		Addresses:  []string{b.ip},
		Conditions: discoveryv1.EndpointConditions{Ready: &b.ready, Serving: &b.serving, Terminating: &b.terminating},
		Hostname:   optional(b.hostname), NodeName: optional(b.node), Zone: optional(b.zone), TargetRef: optional(b.target),
	}
	if b.forZone != "" || b.forNode != "" {
		endpoint.Hints = &discoveryv1.EndpointHints{}
	}
	if b.forZone != "" {
		endpoint.Hints.ForZones = []discoveryv1.ForZone{{Name: b.forZone}}
	}
	if b.forNode != "" {
		endpoint.Hints.ForNodes = []discoveryv1.ForNode{{Name: b.forNode}}
	}
	return endpoint
}

// backendOf is the inverse of endpoint.
func backendOf(endpoint *discoveryv1.Endpoint) backend {
	conditions := &endpoint.Conditions
	b := backend{
		ip: endpoint.Addresses[0], target: ptr.Deref(endpoint.TargetRef, corev1.ObjectReference{}),
		hostname: ptr.Deref(endpoint.Hostname, ""), node: ptr.Deref(endpoint.NodeName, ""), zone: ptr.Deref(endpoint.Zone, ""),
		ready: ptr.Deref(conditions.Ready, true), serving: ptr.Deref(conditions.Serving, true), terminating: ptr.Deref(conditions.Terminating, false),
	}
	if hints := endpoint.Hints; hints != nil {
		for _, zone := range hints.ForZones {
			b.forZone += zone.Name
		}
		for _, node := range hints.ForNodes {
			b.forNode += node.Name
		}
	}
	return b
}
