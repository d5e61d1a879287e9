// Package endpoints publishes where each Service's traffic can go. It holds three
// controllers, whose keys are all Services:
//
//   - one lists the pods that a Service selects in EndpointSlices;
//   - one lists them in the older Endpoints object;
//   - one copies Endpoints that someone else wrote into EndpointSlices.
//
// A pass reads all of a Service's pods, and then rests in proportion to their number.
// Changes gather meanwhile, so a large Service takes a small, fixed share of the CPU
// however fast its pods change.
package endpoints

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// The marks by which each controller knows its own objects, as Kubernetes has them.
const (
	sliceManager          = "endpointslice-controller.k8s.io"
	mirrorManager         = "endpointslicemirroring-controller.k8s.io"
	endpointsManager      = "endpoint-controller"
	labelEndpointsManager = "endpoints.kubernetes.io/managed-by"
)

// How long a Service rests for each of its pods. An Endpoints object is written whole, so it costs more.
const (
	sliceRest     = 30 * time.Microsecond
	endpointsRest = 200 * time.Microsecond
)

type publisher struct {
	services  client.Table[*corev1.Service]
	pods      client.Table[*corev1.Pod]
	nodes     client.Table[*corev1.Node]
	endpoints client.Table[*legacyEndpoints]
	slices    client.Table[*discoveryv1.EndpointSlice]
	slicesOf  client.Index[management, *discoveryv1.EndpointSlice]

	sliceQueue, endpointsQueue, mirrorQueue *controller.Queue

	// These belong to one tenure.
	selection *selection
	// abandoned holds the hand-written Endpoints whose Service was seen to go.
	abandoned map[api.Key]types.UID
}

// management says who keeps a slice, and for which Service.
type management struct {
	manager string
	service api.Key
}

func managementOf(slice *discoveryv1.EndpointSlice) management {
	return management{slice.Labels[discoveryv1.LabelManagedBy], api.Key{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}}
}

// Register adds the three controllers.
func Register(r *controller.Runner) {
	p := &publisher{
		services: client.Watch(r.Cache, api.Services), pods: client.Watch(r.Cache, api.Pods), nodes: client.Watch(r.Cache, api.Nodes),
		endpoints: client.Watch(r.Cache, api.Endpoints), slices: client.Watch(r.Cache, api.EndpointSlices),
	}
	p.slicesOf = client.IndexBy(p.slices, managementOf)
	p.sliceQueue = r.Add("endpointslice-controller", p.reconcileSlices)
	p.endpointsQueue = r.Add(endpointsManager, p.reconcileEndpoints)
	p.mirrorQueue = r.Add("endpointslicemirroring-controller", p.mirror)
	r.OnStart(func(context.Context) { p.selection, p.abandoned = newSelection(p.pods.In), map[api.Key]types.UID{} })

	podsChanged := func(service api.Key) { p.sliceQueue.Add(service); p.endpointsQueue.Add(service) }
	controller.On(p.sliceQueue, p.pods, func(old, pod *corev1.Pod) { p.selection.podChanged(old, pod, podsChanged) })
	controller.On(p.sliceQueue, p.services, func(old, svc *corev1.Service) {
		key := api.KeyOf(cmp.Or(svc, old))
		if endpoints := p.endpoints.Get(key); svc == nil && endpoints != nil {
			p.abandoned[key] = endpoints.UID
		}
		p.selection.serviceChanged(old, svc)
		podsChanged(key)
	})
	controller.On(p.sliceQueue, p.nodes, p.nodeChanged)
	controller.On(p.sliceQueue, p.slices, func(old, slice *discoveryv1.EndpointSlice) { p.sliceChanged(old); p.sliceChanged(slice) })
	controller.For(p.endpointsQueue, p.endpoints)
	controller.For(p.mirrorQueue, p.endpoints)
	controller.For(p.mirrorQueue, p.services)
}

func (p *publisher) nodeChanged(old, node *corev1.Node) {
	if old != nil && node != nil && old.Labels[corev1.LabelTopologyZone] != node.Labels[corev1.LabelTopologyZone] {
		for svc := range p.services.All() {
			p.sliceQueue.Add(api.KeyOf(svc))
		}
	}
}

func (p *publisher) sliceChanged(slice *discoveryv1.EndpointSlice) {
	if slice == nil {
		return
	}
	switch m := managementOf(slice); m.manager {
	case sliceManager:
		p.sliceQueue.Add(m.service)
	case mirrorManager:
		p.mirrorQueue.Add(m.service)
	}
}

func (p *publisher) selectedPods(svc *corev1.Service) []*corev1.Pod {
	names := p.selection.podsOf(svc)
	pods := make([]*corev1.Pod, 0, len(names))
	for name := range names {
		pods = append(pods, p.pods.Get(api.Key{Namespace: svc.Namespace, Name: name}))
	}
	return pods
}

func (p *publisher) zoneOf(name string) string {
	if node := p.nodes.Get(api.Key{Name: name}); node != nil {
		return node.Labels[corev1.LabelTopologyZone]
	}
	return ""
}

func (p *publisher) reconcileSlices(pass *controller.Pass) {
	svc := p.services.Get(pass.Key)
	if !selects(svc) {
		p.publish(pass, sliceManager, &layout{})
		return
	}
	pods := p.selectedPods(svc)
	l := p.layoutFor(api.Services.Resource, svc, sliceManager, inheritedLabels(svc), podBackends(svc, pods, p.zoneOf))
	if len(pods) == 0 {
		// An empty slice tells readers that there are no endpoints, rather than none yet.
		l.groups[string(groupKey(nil, discoveryv1.AddressTypeIPv4, nil))] = &group{addressType: discoveryv1.AddressTypeIPv4}
	}
	l.closing = svc.DeletionTimestamp != nil
	p.publish(pass, sliceManager, l)
	rest(pass, len(pods), sliceRest)
}

func rest(pass *controller.Pass, pods int, each time.Duration) {
	if pods > perSlice {
		pass.Rest = time.Duration(pods) * each
	}
}

func (p *publisher) mirror(pass *controller.Pass) {
	svc, endpoints, l := p.services.Get(pass.Key), p.endpoints.Get(pass.Key), &layout{}
	if svc != nil && len(svc.Spec.Selector) == 0 && endpoints != nil && endpoints.DeletionTimestamp == nil && endpoints.Labels[discoveryv1.LabelSkipMirror] != "true" {
		labels := map[string]string{}
		maps.Copy(labels, endpoints.Labels)
		l = p.layoutFor(api.Endpoints.Resource, endpoints, mirrorManager, labels, subsetBackends(endpoints.Subsets))
	}
	p.publish(pass, mirrorManager, l)
}

// layoutFor adds to labels those that tie a slice to its Service and its manager.
func (p *publisher) layoutFor(resource *api.Resource, owner metav1.Object, manager string, labels map[string]string, gs groups) *layout {
	labels[discoveryv1.LabelServiceName], labels[discoveryv1.LabelManagedBy] = owner.GetName(), manager
	number, given := 0, map[string]bool{}
	nextName := func() string {
		for ; ; number++ {
			name := sliceName(owner, number)
			if !given[name] && p.slices.Get(api.Key{Namespace: owner.GetNamespace(), Name: name}) == nil {
				given[name] = true
				return name
			}
		}
	}
	return &layout{namespace: owner.GetNamespace(), owner: resource.ControllerRef(owner), labels: labels, groups: gs, nextName: nextName}
}

// sliceName is the name of an owner's slice of that number, whichever leader asks.
func sliceName(owner metav1.Object, number int) string {
	if number == 0 && api.KeyOf(owner) == api.KubernetesService {
		return owner.GetName() // clients ask for it by this name
	}
	hash := fnv.New64a()
	hash.Write(strconv.AppendInt(nil, int64(number), 10))
	hash.Write([]byte(owner.GetUID()))
	return owner.GetName() + "-" + rand.SafeEncodeString(fmt.Sprintf("%05s", strconv.FormatUint(hash.Sum64()%(36*36*36*36*36), 36)))
}

func (p *publisher) publish(pass *controller.Pass, manager string, l *layout) {
	plan := planSlices(l, slices.Collect(p.slicesOf.Get(management{manager, pass.Key})))
	for _, slice := range plan.create {
		p.write(pass, client.Create(api.EndpointSlices, slice), "FailedToUpdateEndpointSlices")
	}
	for _, slice := range plan.update {
		p.write(pass, client.Update(api.EndpointSlices, slice), "FailedToUpdateEndpointSlices")
	}
	for _, slice := range plan.remove {
		pass.Write(client.Delete(api.EndpointSlices.Name, slice, nil))
	}
}

// write asks for a write, and for an Event on the pass's Service if it is refused.
func (p *publisher) write(pass *controller.Pass, write client.Write, reason string) {
	svc := p.services.Get(pass.Key)
	pass.Write(write).Failure = func(err error) client.Event { return client.Warning(api.Services.Resource, svc, reason, err.Error()) }
}

// inheritedLabels returns a copy of a Service's labels, which also tells whether it is headless.
func inheritedLabels(svc *corev1.Service) map[string]string {
	labels := make(map[string]string, len(svc.Labels)+3)
	maps.Copy(labels, svc.Labels)
	if delete(labels, corev1.IsHeadlessService); svc.Spec.ClusterIP == corev1.ClusterIPNone {
		labels[corev1.IsHeadlessService] = ""
	}
	return labels
}

func (p *publisher) reconcileEndpoints(pass *controller.Pass) {
	svc, stored := p.services.Get(pass.Key), p.endpoints.Get(pass.Key)
	// Endpoints that were written by hand may come before their Service, and then stay.
	if svc == nil && stored != nil && stored.DeletionTimestamp == nil &&
		(stored.Labels[labelEndpointsManager] == endpointsManager || p.abandoned[pass.Key] == stored.UID) {
		pass.Write(client.Delete(api.Endpoints.Name, stored, nil))
		return
	}
	if delete(p.abandoned, pass.Key); !selects(svc) {
		return
	}

	pods := p.selectedPods(svc)
	rest(pass, len(pods), endpointsRest)
	subsets, truncated := subsetsOf(svc, podBackends(svc, pods, func(string) string { return "" }))
	wanted := &legacyEndpoints{ObjectMeta: metav1.ObjectMeta{Namespace: svc.Namespace, Name: svc.Name}, Subsets: subsets}
	if stored != nil {
		wanted.ObjectMeta = *stored.ObjectMeta.DeepCopy()
	}
	wanted.Labels = inheritedLabels(svc)
	wanted.Labels[labelEndpointsManager] = endpointsManager
	if delete(wanted.Annotations, corev1.EndpointsOverCapacity); truncated {
		metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, corev1.EndpointsOverCapacity, "truncated")
	}
	switch {
	case stored == nil:
		p.write(pass, client.Create(api.Endpoints, wanted), "FailedToCreateEndpoint")
	case !slices.EqualFunc(subsets, stored.Subsets, sameSubset) || !maps.Equal(wanted.Labels, stored.Labels) || !maps.Equal(wanted.Annotations, stored.Annotations):
		p.write(pass, client.Update(api.Endpoints, wanted), "FailedToUpdateEndpoint")
	}
}
