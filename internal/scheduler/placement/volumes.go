package placement

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
)

// noProvisioner marks a class whose volumes are all made by hand.
const noProvisioner = "kubernetes.io/no-provisioner"

// storage is the part of a Model that is about volumes.
type storage struct {
	claims  map[api.Key]*corev1.PersistentVolumeClaim
	volumes map[string]*volume
	classes map[string]*storagev1.StorageClass
	// volumesFor finds volumes by their claimRef, and the unclaimed ones by their class.
	volumesFor multimap[volumeUse, *volume]
	claimUsers map[api.Key]int32
	// earmarked maps a volume's name to the assumed pod that counts on it.
	earmarked map[string]*Pod
}

type volumeUse struct {
	claim api.Key
	class string
}

func newStorage() storage {
	return storage{
		map[api.Key]*corev1.PersistentVolumeClaim{}, map[string]*volume{}, map[string]*storagev1.StorageClass{},
		multimap[volumeUse, *volume]{}, map[api.Key]int32{}, map[string]*Pod{},
	}
}

type volume struct {
	*corev1.PersistentVolume
	// nodes is nil if every node can reach it.
	nodes *nodeaffinity.LazyErrorNodeSelector
}

func (v *volume) use() volumeUse {
	if ref := v.Spec.ClaimRef; ref != nil {
		return volumeUse{claim: api.Key{Namespace: ref.Namespace, Name: ref.Name}}
	}
	return volumeUse{class: v.Spec.StorageClassName}
}

func (v *volume) reachableFrom(node *Node) bool {
	if v.nodes == nil {
		return true
	}
	matches, _ := v.nodes.Match(node.labelled) // an invalid term matches nothing
	return matches
}

// SetVolume takes in a new or changed PersistentVolume.
func (m *Model) SetVolume(obj *corev1.PersistentVolume) {
	m.RemoveVolume(obj)
	v := &volume{PersistentVolume: obj}
	if affinity := obj.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		v.nodes = nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
	}
	m.volumes[obj.Name] = v
	m.volumesFor.add(v.use(), v)
	m.fire(Trigger{kind: volumeChanged, use: v.use()})
}

// RemoveVolume forgets a PersistentVolume.
func (m *Model) RemoveVolume(obj *corev1.PersistentVolume) {
	if v := m.volumes[obj.Name]; v != nil {
		delete(m.volumes, obj.Name)
		m.volumesFor.remove(v.use(), v)
		m.fire(Trigger{kind: volumeChanged, use: v.use()})
	}
}

// SetClaim takes in a new or changed PersistentVolumeClaim.
func (m *Model) SetClaim(obj *corev1.PersistentVolumeClaim) {
	m.RemoveClaim(obj)
	m.claims[api.KeyOf(obj)] = obj
}

// RemoveClaim forgets a PersistentVolumeClaim.
func (m *Model) RemoveClaim(obj *corev1.PersistentVolumeClaim) {
	delete(m.claims, api.KeyOf(obj))
	m.fire(Trigger{kind: volumeChanged, use: volumeUse{claim: api.KeyOf(obj)}})
}

// SetClass takes in a new or changed StorageClass.
func (m *Model) SetClass(obj *storagev1.StorageClass) {
	m.RemoveClass(obj)
	m.classes[obj.Name] = obj
}

// RemoveClass forgets a StorageClass.
func (m *Model) RemoveClass(obj *storagev1.StorageClass) {
	delete(m.classes, obj.Name)
	m.fire(Trigger{kind: classChanged})
}

func (m *Model) earmark(pod *Pod, volumes []*volume) {
	pod.earmarks = volumes
	for _, v := range volumes {
		m.earmarked[v.Name] = pod
	}
}

func (m *Model) dropEarmarks(pod *Pod) {
	for _, v := range pod.earmarks {
		delete(m.earmarked, v.Name)
		m.fire(Trigger{kind: earmarkDropped})
	}
	pod.earmarks = nil
}

// claimRef names a claim in a pod's namespace. An ephemeral one is made for the pod.
type claimRef struct {
	name      string
	ephemeral bool
}

func claimsOf(obj *corev1.Pod) (claims []claimRef) {
	for _, v := range obj.Spec.Volumes {
		ref := claimRef{obj.Name + "-" + v.Name, true}
		if v.PersistentVolumeClaim != nil {
			ref = claimRef{name: v.PersistentVolumeClaim.ClaimName}
		}
		if !slices.Contains(claims, ref) {
			claims = append(claims, ref)
		}
	}
	return claims
}

// volumeNeeds are what a pod's claims ask of its node.
type volumeNeeds struct {
	// exclusive are the claims that only one pod may use.
	exclusive []api.Key
	bound     []*volume
	delayed   []delayedClaim
}

// delayedClaim gets no volume until its first pod has a node.
type delayedClaim struct {
	claim *corev1.PersistentVolumeClaim
	// suitable are the volumes that it could have, smallest first.
	suitable []*volume
	// provisioner is its class, if that can make a volume for it.
	provisioner *storagev1.StorageClass
	// selected is the node that a volume is already being found for.
	selected *Node
}

func (m *Model) volumeNeedsOf(pod *Pod) (needs volumeNeeds, obstacle string) {
	for _, ref := range pod.claims {
		key := api.Key{Namespace: pod.Object.Namespace, Name: ref.name}
		claim := m.claims[key]
		if obstacle := unusable(claim, ref, pod.Object); obstacle != "" {
			return needs, obstacle
		}
		if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) {
			needs.exclusive = append(needs.exclusive, key)
		}
		class, bound := m.classes[ptr.Deref(claim.Spec.StorageClassName, "")], m.volumes[claim.Spec.VolumeName]
		switch phase := claim.Status.Phase; {
		case phase == corev1.ClaimLost || phase == corev1.ClaimBound && bound == nil:
			return needs, fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", ref.name, claim.Spec.VolumeName)
		case phase == corev1.ClaimBound:
			needs.bound = append(needs.bound, bound)
		case class == nil || ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer,
			claim.Spec.VolumeName != "" && claim.Annotations[storagefacts.AnnotationSelectedNode] == "":
			return needs, "pod has unbound immediate PersistentVolumeClaims"
		default:
			needs.delayed = append(needs.delayed, m.delay(claim, class))
		}
	}
	return needs, ""
}

func unusable(claim *corev1.PersistentVolumeClaim, ref claimRef, pod *corev1.Pod) (why string) {
	switch {
	case claim == nil && ref.ephemeral:
		return fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", ref.name)
	case claim == nil:
		return fmt.Sprintf("persistentvolumeclaim %q not found", ref.name)
	case claim.DeletionTimestamp != nil:
		return fmt.Sprintf("persistentvolumeclaim %q is being deleted", ref.name)
	case ref.ephemeral && !metav1.IsControlledBy(claim, pod):
		return fmt.Sprintf("PVC %s was not created for pod %s (pod is not owner)", api.KeyOf(claim), api.KeyOf(pod))
	}
	return ""
}

func (m *Model) delay(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) delayedClaim {
	d := delayedClaim{claim: claim}
	for v := range m.volumesFor[volumeUse{claim: api.KeyOf(claim)}] {
		if uid := v.Spec.ClaimRef.UID; uid == "" || uid == claim.UID {
			d.suitable = append(d.suitable, v)
		}
	}
	if len(d.suitable) == 0 {
		selector := labels.Everything()
		if claim.Spec.Selector != nil {
			selector = parseSelector(claim.Spec.Selector)
		} else if class.Provisioner != noProvisioner {
			d.provisioner = class
		}
		for v := range m.volumesFor[volumeUse{class: class.Name}] {
			if m.earmarked[v.Name] == nil && storagefacts.Misfit(v.PersistentVolume, claim) == "" && selector.Matches(labels.Set(v.Labels)) {
				d.suitable = append(d.suitable, v)
			}
		}
	}
	slices.SortFunc(d.suitable, func(x, y *volume) int {
		return cmp.Or(x.Spec.Capacity.Storage().Cmp(*y.Spec.Capacity.Storage()), cmp.Compare(x.Name, y.Name))
	})
	// An earlier choice stands for as long as it can still lead to a volume.
	if node := m.nodes[claim.Annotations[storagefacts.AnnotationSelectedNode]]; node != nil && node.traits != nil {
		if _, found := d.volumeOn(node, nil); found {
			d.selected = node
		}
	}
	return d
}

// volumeOn finds the claim a volume for node, other than those taken. It is nil if one must be made.
func (d *delayedClaim) volumeOn(node *Node, taken []*volume) (existing *volume, found bool) {
	for _, v := range d.suitable {
		if v.reachableFrom(node) && !slices.Contains(taken, v) {
			return v, true
		}
	}
	if d.provisioner == nil {
		return nil, false
	}
	return nil, storagefacts.Allows(d.provisioner, node.labelled)
}

// findVolumes returns the existing volumes that the delayed claims would take on node.
func (a *attempt) findVolumes(node *Node) (taken []*volume, enough bool) {
	for _, d := range a.volumes.delayed {
		v, found := d.volumeOn(node, taken)
		if !found || d.selected != nil && d.selected != node {
			return nil, false
		}
		if v != nil {
			taken = append(taken, v)
		}
	}
	return taken, true
}

func (a *attempt) checkVolumes(node *Node) refusal {
	for _, claim := range a.volumes.exclusive {
		if a.model.claimUsers[claim] > 0 {
			return claimInUse
		}
	}
	for _, v := range a.volumes.bound {
		if !v.reachableFrom(node) {
			return volumeElsewhere
		}
	}
	if _, enough := a.findVolumes(node); !enough {
		return noVolume
	}
	return 0
}
