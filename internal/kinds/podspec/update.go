package podspec

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// ValidateUpdate checks a change to a pod. Its node was chosen for the spec as it
// was, so only what cannot undo that choice may change.
func ValidateUpdate(f *check.Field, spec, old *corev1.PodSpec) {
	if len(spec.Containers) != len(old.Containers) {
		f.Child("containers").Forbidden("pod updates may not add or remove containers")
		return
	}
	if len(spec.InitContainers) != len(old.InitContainers) {
		f.Child("initContainers").Forbidden("pod updates may not add or remove containers")
		return
	}
	if was := old.ActiveDeadlineSeconds; was != nil && (spec.ActiveDeadlineSeconds == nil || *spec.ActiveDeadlineSeconds > *was) {
		f.Child("activeDeadlineSeconds").Invalid(spec.ActiveDeadlineSeconds, "may only be shortened")
		return
	}
	validateTolerationsKept(f.Child("tolerations"), spec.Tolerations, old.Tolerations)
	validateNoNewGates(f.Child("schedulingGates"), spec.SchedulingGates, old.SchedulingGates)

	// With each allowed change taken back, the old spec must remain.
	rest := *spec
	rest.Containers = withImagesOf(old.Containers, spec.Containers)
	rest.InitContainers = withImagesOf(old.InitContainers, spec.InitContainers)
	rest.ActiveDeadlineSeconds, rest.Tolerations, rest.SchedulingGates = old.ActiveDeadlineSeconds, old.Tolerations, old.SchedulingGates
	if len(old.SchedulingGates) > 0 {
		takeBackNarrowing(f, &rest, old)
	}
	if !check.Same(&rest, old) {
		f.Forbidden("pod updates may not change fields other than the containers' images, activeDeadlineSeconds and tolerations (only by adding); " +
			"delete the pod and create it again")
	}
}

func withImagesOf(old, containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		containers[i].Image = old[i].Image
	}
	return containers
}

func validateTolerationsKept(f *check.Field, tolerations, old []corev1.Toleration) {
	var kept check.Seen[corev1.Toleration]
	for _, toleration := range tolerations {
		toleration.TolerationSeconds = nil
		kept.Again(toleration)
	}
	for _, toleration := range old {
		toleration.TolerationSeconds = nil
		if !kept.Has(toleration) {
			f.Forbidden("an existing toleration cannot be changed or removed, but for its tolerationSeconds")
			return
		}
	}
}

func validateNoNewGates(f *check.Field, gates, old []corev1.PodSchedulingGate) {
	var known check.Seen[string]
	for _, gate := range old {
		known.Again(gate.Name)
	}
	for i, gate := range gates {
		if !known.Has(gate.Name) {
			f.Index(i).Child("name").Forbidden("a scheduling gate can be removed, but not added")
		}
	}
}

// takeBackNarrowing lets a gated pod narrow its choice of nodes, and undoes that in spec.
func takeBackNarrowing(f *check.Field, spec, old *corev1.PodSpec) {
	merged := map[string]string{}
	maps.Copy(merged, spec.NodeSelector)
	maps.Copy(merged, old.NodeSelector)
	if !maps.Equal(merged, spec.NodeSelector) {
		f.Child("nodeSelector").Invalid(spec.NodeSelector, "may only be added to")
	}
	spec.NodeSelector = old.NodeSelector

	terms, oldTerms := requiredTerms(spec), requiredTerms(old)
	if len(oldTerms) > 0 && !slices.EqualFunc(terms, oldTerms, termExtends) {
		f.Child("affinity").Child("nodeAffinity").Child(required).Child("nodeSelectorTerms").
			Invalid(terms, "the terms must stay, and may only gain requirements")
	}
	if SamePodAffinity(spec, old) {
		spec.Affinity = old.Affinity
	}
}

// SamePodAffinity reports whether two specs differ in no affinity but that to nodes.
func SamePodAffinity(a, b *corev1.PodSpec) bool {
	first, second := ptr.Deref(a.Affinity, corev1.Affinity{}), ptr.Deref(b.Affinity, corev1.Affinity{})
	first.NodeAffinity = second.NodeAffinity
	return equality.Semantic.DeepEqual(first, second)
}

func requiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return ptr.Deref(spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms
}

// termExtends reports whether term begins with all of old's requirements.
func termExtends(term, old corev1.NodeSelectorTerm) bool {
	begins := func(list, start []corev1.NodeSelectorRequirement) bool {
		return len(list) >= len(start) && equality.Semantic.DeepEqual(list[:len(start)], start)
	}
	empty := func(t corev1.NodeSelectorTerm) bool { return len(t.MatchExpressions)+len(t.MatchFields) == 0 }
	// An empty term matches no node, so a requirement would widen it.
	return empty(term) == empty(old) && begins(term.MatchExpressions, old.MatchExpressions) && begins(term.MatchFields, old.MatchFields)
}
