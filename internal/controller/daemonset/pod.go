package daemonset

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

// facts is what the controller needs to know of a pod.
type facts struct {
	// node is the one that it is on, or is meant for.
	node    string
	hash    string
	created int64
	owned.Readiness
	terminating, finished bool
}

type member = owned.Member[facts]

func read(pod *corev1.Pod) (facts, bool) {
	return facts{
		node: nodeOf(pod), hash: pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey], created: pod.CreationTimestamp.Unix(),
		Readiness: owned.ReadinessOf(pod), terminating: pod.DeletionTimestamp != nil, finished: podfacts.Finished(pod),
	}, true
}

func inOrder(a, b *facts) int {
	return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.created, b.created))
}

func nodeOf(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName != "" || affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return pod.Spec.NodeName
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

// newPod makes a pod that the scheduler can place on node alone, with resources and
// preemption weighed as for any other.
func newPod(ds *appsv1.DaemonSet, hash, node string) *corev1.Pod {
	pod := owned.NewPod(api.DaemonSets.Resource, ds, &ds.Spec.Template)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDaemonSetUniqueLabelKey, hash)
	pod.Spec.Tolerations = tolerationsFor(&pod.Spec)

	var affinity corev1.Affinity
	if pod.Spec.Affinity != nil {
		affinity = *pod.Spec.Affinity
	}
	pinned := &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}}
	if affinity.NodeAffinity != nil {
		pinned.PreferredDuringSchedulingIgnoredDuringExecution = affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	affinity.NodeAffinity = pinned
	pod.Spec.Affinity = &affinity
	return pod
}

// tolerationsFor adds what lets a daemon stay on a troubled node, and start on a cordoned one.
func tolerationsFor(spec *corev1.PodSpec) []corev1.Toleration {
	tolerations := slices.Clone(spec.Tolerations)
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			forever := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			tolerations = append(slices.DeleteFunc(tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&forever) }), forever)
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return tolerations
}
