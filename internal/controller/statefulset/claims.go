package statefulset

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

// claims makes the claims of a set's pods, and applies its retention policy. It deletes
// none: it gives a claim an owner, and the garbage collector deletes it with that owner.
type claims struct {
	table client.Table[*corev1.PersistentVolumeClaim]
	pods  client.Table[*corev1.Pod]
	// sets are filed under the stems of their claims' names, such as "data-web".
	sets client.Index[api.Key, *appsv1.StatefulSet]
	// retention has a key for each claim, so that a pass over a set need not read them all.
	retention *controller.Queue
}

func stemsOf(set *appsv1.StatefulSet) (stems []api.Key) {
	for i := range set.Spec.VolumeClaimTemplates {
		stems = append(stems, api.Key{Namespace: set.Namespace, Name: set.Spec.VolumeClaimTemplates[i].Name + "-" + set.Name})
	}
	return stems
}

func stemOf(claim *corev1.PersistentVolumeClaim) api.Key {
	stem, _ := splitOrdinal(claim.Name)
	return api.Key{Namespace: claim.Namespace, Name: stem}
}

func watchClaims(r *controller.Runner, q *controller.Queue, sets client.Table[*appsv1.StatefulSet]) *claims {
	c := &claims{table: client.Watch(r.Cache, api.PersistentVolumeClaims), pods: client.Watch(r.Cache, api.Pods), sets: client.IndexByEach(sets, stemsOf)}
	c.retention = r.Add("statefulset-retention-controller", c.applyRetention)
	byStem := client.IndexBy(c.table, stemOf)
	controller.On(q, c.table, func(old, claim *corev1.PersistentVolumeClaim) {
		claim = cmp.Or(claim, old)
		for set := range c.sets.Get(stemOf(claim)) {
			q.Add(api.KeyOf(set))
			c.retention.Add(api.KeyOf(claim))
		}
	})
	controller.On(q, sets, func(old, set *appsv1.StatefulSet) {
		if set == nil || old != nil && old.Generation == set.Generation {
			return
		}
		for _, stem := range stemsOf(set) {
			for claim := range byStem.Get(stem) {
				c.retention.Add(api.KeyOf(claim))
			}
		}
	})
	return c
}

func (c *claims) applyRetention(pass *controller.Pass) {
	claim := c.table.Get(pass.Key)
	if claim == nil || claim.DeletionTimestamp != nil {
		return
	}
	_, ordinal := splitOrdinal(claim.Name)
	for set := range c.sets.Get(stemOf(claim)) {
		pod := c.pods.Get(api.Key{Namespace: set.Namespace, Name: podName(set, ordinal)})
		if pod != nil && !metav1.IsControlledBy(pod, set) {
			pod = nil
		}
		if refs, changed := ownersFor(claim, set, ordinal, pod); changed && set.DeletionTimestamp == nil {
			pass.Write(owned.SetOwners(c.table.Name, claim, refs))
			return
		}
	}
}

// ownersFor returns the owners that the retention policy gives a claim. pod may be nil.
func ownersFor(claim *corev1.PersistentVolumeClaim, set *appsv1.StatefulSet, ordinal int, pod *corev1.Pod) (refs []metav1.OwnerReference, changed bool) {
	const remove = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	policy := set.Spec.PersistentVolumeClaimRetentionPolicy
	first, end := ordinals(&set.Spec)
	wanted := first <= ordinal && ordinal < end

	refs = owned.OwnersWithout(claim, set.UID)
	hadSet := len(refs) < len(claim.OwnerReferences)
	if pod != nil {
		refs = slices.DeleteFunc(refs, func(ref metav1.OwnerReference) bool { return ref.UID == pod.UID })
	}
	switch {
	case slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller }):
		// Something else decides its fate, or it is going with an earlier pod.
	case !wanted && pod != nil && policy.WhenScaled == remove:
		refs = append(refs, api.Pods.ControllerRef(pod))
	case policy.WhenDeleted == remove && (wanted || pod != nil || hadSet):
		refs = append(refs, api.StatefulSets.ControllerRef(set))
	}
	known := func(ref metav1.OwnerReference) bool {
		return slices.ContainsFunc(claim.OwnerReferences, func(old metav1.OwnerReference) bool { return old.UID == ref.UID })
	}
	return refs, len(refs) != len(claim.OwnerReferences) || len(refs) > 0 && !known(refs[len(refs)-1])
}

// provide asks for an ordinal's missing claims, and reports whether all are there to be used.
func (c *claims) provide(pass *controller.Pass, set *appsv1.StatefulSet, ordinal int) (usable bool) {
	usable = true
	for i := range set.Spec.VolumeClaimTemplates {
		template, pod := &set.Spec.VolumeClaimTemplates[i], podName(set, ordinal)
		key := api.Key{Namespace: set.Namespace, Name: template.Name + "-" + pod}
		switch claim := c.table.Get(key); {
		case claim == nil:
			claim = &corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: key.Namespace, Name: key.Name, Labels: labels.Merge(template.Labels, set.Spec.Selector.MatchLabels),
				Annotations: template.Annotations, Finalizers: template.Finalizers,
			}}
			claim.OwnerReferences, _ = ownersFor(claim, set, ordinal, nil)
			created := client.Normal(api.StatefulSets.Resource, set, "SuccessfulCreate", fmt.Sprintf("Created claim %s for pod %s", key.Name, pod))
			pass.Write(client.Create(api.PersistentVolumeClaims, claim), created).Failure = func(err error) client.Event {
				return client.Warning(api.StatefulSets.Resource, set, "FailedCreate", fmt.Sprintf("Error creating claim %s: %v", key.Name, err))
			}
			usable = false
		case claim.DeletionTimestamp != nil || goesWithPod(claim, pod):
			usable = false
		}
	}
	return usable
}

func goesWithPod(claim *corev1.PersistentVolumeClaim, pod string) bool {
	ref := metav1.GetControllerOfNoCopy(claim)
	return ref != nil && ref.Kind == api.Pods.Kind && ref.Name == pod
}

// settled reports whether a pod's claims have the right owners. It must not be deleted before.
func (c *claims) settled(set *appsv1.StatefulSet, m *member) (settled bool) {
	settled = true
	for i := range set.Spec.VolumeClaimTemplates {
		claim := c.table.Get(api.Key{Namespace: set.Namespace, Name: set.Spec.VolumeClaimTemplates[i].Name + "-" + m.Pod.Name})
		if claim == nil || claim.DeletionTimestamp != nil {
			continue
		}
		if _, changed := ownersFor(claim, set, m.Facts.ordinal, m.Pod); changed {
			c.retention.Add(api.KeyOf(claim))
			settled = false
		}
	}
	return settled
}
