package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
)

// Trim drops all of a pod that placement does not read. An unbound pod keeps its status.
func Trim(pod *corev1.Pod) {
	pod.Annotations, pod.Finalizers, pod.GenerateName = nil, nil, ""
	spec := &pod.Spec
	spec.InitContainers, spec.Containers = slices.Clone(spec.InitContainers), slices.Clone(spec.Containers)
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			*c = corev1.Container{
				Image: c.Image, RestartPolicy: c.RestartPolicy, Resources: corev1.ResourceRequirements{Requests: c.Resources.Requests},
				Ports: slices.DeleteFunc(slices.Clone(c.Ports), func(port corev1.ContainerPort) bool { return port.HostPort == 0 }),
			}
		}
	}
	var claims []corev1.Volume
	for _, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil {
			claims = append(claims, volume)
		}
	}
	spec.Volumes = claims
	*spec = withOwnFields(&corev1.PodSpec{
		InitContainers: spec.InitContainers, Containers: spec.Containers, Resources: spec.Resources, Overhead: spec.Overhead,
		NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
		TopologySpreadConstraints: spec.TopologySpreadConstraints,
		Priority:                  spec.Priority, PreemptionPolicy: spec.PreemptionPolicy, SchedulerName: spec.SchedulerName,
	}, spec)
	if spec.NodeName != "" {
		pod.Status = corev1.PodStatus{Phase: pod.Status.Phase}
	}
}

// withOwnFields returns shared, with those fields of own that differ among siblings.
func withOwnFields(shared, own *corev1.PodSpec) corev1.PodSpec {
	spec := *shared
	spec.NodeName, spec.Volumes, spec.SchedulingGates = own.NodeName, own.Volumes, own.SchedulingGates
	return spec
}

// shape is what the identical pods of one owner ask for.
type shape struct {
	pooled
	spec     *corev1.PodSpec
	priority int32
	preempts bool

	requests, weighed resources
	// otherRequests names requests.other in a fixed order.
	otherRequests []corev1.ResourceName
	ports         []hostPort
	images        []string
	nodeRules     *nodeRules

	// near and apart are the required terms of pod affinity and anti-affinity.
	near, apart []*tally
	// leanings are the preferred terms of both, the latter with negative weights.
	leanings               []leaning
	hardSpread, softSpread []spread
	// spreadsByDefault says that softSpread is not the pod's own wish.
	spreadsByDefault bool
	// tallies is all of the above, to be released with the shape.
	tallies []*tally
}

type leaning struct {
	*tally
	weight int32
}

type spread struct {
	*tally
	maxSkew, minDomains int32
}

// nominalRequests are what a container that asks for nothing weighs in scoring, so that such pods spread too.
var nominalRequests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("200Mi")}

func (m *Model) acquireShape(obj *corev1.Pod) *shape {
	spec, owner := withOwnFields(&obj.Spec, &corev1.PodSpec{}), replicaOwner(obj)
	m.key = appendFields(m.key[:0], obj.Namespace, string(owner))
	start, size := len(m.key), spec.Size()
	m.key = slices.Grow(m.key, size)[:start+size]
	_, _ = spec.MarshalToSizedBuffer(m.key[start:]) // it was decoded from such bytes
	if known := m.shapes[string(m.key)]; known != nil {
		known.users++
		return known
	}
	return m.shapes.acquire(string(m.key), func() *shape { return m.newShape(obj.Namespace, owner, spec) })
}

func (m *Model) releaseShape(s *shape) {
	if s != nil && m.shapes.release(s) {
		for _, t := range s.tallies {
			m.releaseTally(t)
		}
	}
}

// replicaOwner returns the controller among whose pods this one is spread by default, if any.
func replicaOwner(obj *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		switch owner.Kind {
		case "ReplicaSet", "ReplicationController", "StatefulSet":
			return owner.UID
		}
	}
	return ""
}

func (m *Model) newShape(namespace string, owner types.UID, spec corev1.PodSpec) *shape {
	pod := &corev1.Pod{Spec: spec}
	s := &shape{
		spec:      &spec,
		priority:  ptr.Deref(spec.Priority, 0),
		preempts:  ptr.Deref(spec.PreemptionPolicy, corev1.PreemptLowerPriority) != corev1.PreemptNever,
		requests:  resourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})),
		weighed:   resourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{NonMissingContainerRequests: nominalRequests})),
		nodeRules: nodeRulesOf(&spec),
	}
	s.otherRequests = slices.Sorted(maps.Keys(s.requests.other))
	for i, c := range slices.Concat(spec.Containers, spec.InitContainers) {
		s.images = append(s.images, shortImageName(c.Image))
		// An init container holds its ports for the pod's life only if it is a sidecar.
		if i >= len(spec.Containers) && ptr.Deref(c.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways {
			continue
		}
		for _, port := range c.Ports {
			if port.HostIP == "0.0.0.0" {
				port.HostIP = ""
			}
			s.ports = append(s.ports, hostPort{port.HostIP, cmp.Or(port.Protocol, corev1.ProtocolTCP), port.HostPort})
		}
	}
	m.addAffinity(s, namespace)
	m.addSpread(s, namespace, owner)
	return s
}

func (m *Model) tallyFor(s *shape, pods podQuery, nodes nodeQuery) *tally {
	t := m.acquireTally(pods, nodes)
	s.tallies = append(s.tallies, t)
	return t
}

// addAffinity needs no matchLabelKeys: the apiserver has merged them into the selectors.
func (m *Model) addAffinity(s *shape, namespace string) {
	tallyOf := func(term corev1.PodAffinityTerm) *tally {
		pods := podQuery{labels: term.LabelSelector, namespaces: term.Namespaces, namespaceLabels: term.NamespaceSelector}
		if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			pods.namespaces = []string{namespace}
		}
		return m.tallyFor(s, pods, nodeQuery{key: term.TopologyKey})
	}
	read := func(hard []corev1.PodAffinityTerm, soft []corev1.WeightedPodAffinityTerm, sign int32) (required []*tally) {
		for _, term := range hard {
			required = append(required, tallyOf(term))
		}
		for _, term := range soft {
			s.leanings = append(s.leanings, leaning{tallyOf(term.PodAffinityTerm), sign * term.Weight})
		}
		return required
	}
	affinity := ptr.Deref(s.spec.Affinity, corev1.Affinity{})
	if near := affinity.PodAffinity; near != nil {
		s.near = read(near.RequiredDuringSchedulingIgnoredDuringExecution, near.PreferredDuringSchedulingIgnoredDuringExecution, +1)
	}
	if apart := affinity.PodAntiAffinity; apart != nil {
		s.apart = read(apart.RequiredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution, -1)
	}
}

func (m *Model) addSpread(s *shape, namespace string, owner types.UID) {
	constraints := s.spec.TopologySpreadConstraints
	if len(constraints) == 0 && owner != "" {
		siblings := podQuery{owner: owner, namespaces: []string{namespace}, staying: true}
		s.spreadsByDefault, s.softSpread = true, []spread{
			{tally: m.tallyFor(s, siblings, nodeQuery{key: corev1.LabelHostname}), maxSkew: 3},
			{tally: m.tallyFor(s, siblings, nodeQuery{key: corev1.LabelTopologyZone}), maxSkew: 5},
		}
	}
	for _, c := range constraints {
		nodes := nodeQuery{
			key: c.TopologyKey, rules: s.nodeRules,
			honourAffinity: ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor,
			honourTaints:   ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor,
		}
		for _, other := range constraints {
			if other.WhenUnsatisfiable == c.WhenUnsatisfiable && other.TopologyKey != c.TopologyKey {
				nodes.otherKeys = append(nodes.otherKeys, other.TopologyKey)
			}
		}
		pods := podQuery{labels: c.LabelSelector, namespaces: []string{namespace}, staying: true}
		rule := spread{m.tallyFor(s, pods, nodes), c.MaxSkew, ptr.Deref(c.MinDomains, 1)}
		if c.WhenUnsatisfiable == corev1.DoNotSchedule {
			s.hardSpread = append(s.hardSpread, rule)
		} else {
			s.softSpread = append(s.softSpread, rule)
		}
	}
}

// appendFields builds a key from names and labels, which never hold a zero byte.
func appendFields(key []byte, fields ...string) []byte {
	for _, field := range fields {
		key = append(append(key, field...), 0)
	}
	return key
}
