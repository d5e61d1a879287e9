package statefulset

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

func podName(set *appsv1.StatefulSet, ordinal int) string {
	return set.Name + "-" + strconv.Itoa(ordinal)
}

// splitOrdinal takes "web-3" apart. The stem is empty if name ends in no ordinal, as "web-03" does not.
func splitOrdinal(name string) (stem string, ordinal int) {
	dash := strings.LastIndexByte(name, '-')
	ordinal, err := strconv.Atoi(name[dash+1:])
	if dash < 0 || err != nil || name[dash+1] == '0' && len(name) > dash+2 {
		return "", 0
	}
	return name[:dash], ordinal
}

func namedFor(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	stem, _ := splitOrdinal(pod.Name)
	return stem == set.Name
}

func read(pod *corev1.Pod) (facts, bool) {
	_, ordinal := splitOrdinal(pod.Name)
	return facts{
		ordinal: ordinal, revision: pod.Labels[appsv1.StatefulSetRevisionLabel], Readiness: owned.ReadinessOf(pod),
		pending: pod.Status.Phase == corev1.PodPending, terminating: pod.DeletionTimestamp != nil, finished: podfacts.Finished(pod),
	}, true
}

// newPod makes the pod of an ordinal from the template of the named revision.
func newPod(set *appsv1.StatefulSet, ordinal int, revision string, template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := owned.NewPod(api.StatefulSets.Resource, set, template)
	pod.Name = podName(set, ordinal)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, set.Spec.ServiceName
	pod.Labels = labels.Merge(pod.Labels, labels.Set{
		appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(ordinal), appsv1.StatefulSetRevisionLabel: revision,
	})
	pod.Spec.Volumes = nil
	for _, claim := range set.Spec.VolumeClaimTemplates {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
	}
	for _, volume := range template.Spec.Volumes {
		if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume.Name }) {
			pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		}
	}
	return pod
}
