package deployment

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

const (
	hashLabel = appsv1.DefaultDeploymentUniqueLabelKey
	// formerRevisions is how many of its earlier numbers a reused ReplicaSet lists.
	formerRevisions = 100
)

// ownAnnotations are not copied from a Deployment to its ReplicaSet.
var ownAnnotations = []string{
	corev1.LastAppliedConfigAnnotation, appsv1.DeprecatedRollbackTo,
	api.AnnotationRevision, api.AnnotationRevisionHistory, api.AnnotationDesiredReplicas, api.AnnotationMaxReplicas,
}

// findCurrent returns the index of the first set with d's template, or -1.
func findCurrent(d *appsv1.Deployment, sets []*appsv1.ReplicaSet) int {
	want := encodeUnlabelled(d.Spec.Template)
	return slices.IndexFunc(sets, func(rs *appsv1.ReplicaSet) bool {
		a, b := d.Spec.Template.Labels, rs.Spec.Template.Labels
		return labelsWithin(a, b) && labelsWithin(b, a) && bytes.Equal(want, encodeUnlabelled(rs.Spec.Template))
	})
}

func encodeUnlabelled(template corev1.PodTemplateSpec) []byte {
	template.Labels = nil
	encoded, _ := template.Marshal() // It cannot fail, and writes maps in key order.
	return encoded
}

func labelsWithin(some, all map[string]string) bool {
	for key, value := range some {
		if other, has := all[key]; key != hashLabel && (!has || other != value) {
			return false
		}
	}
	return true
}

// newSet returns the ReplicaSet for d's template, with no replicas. Its name follows
// from the template, so that it cannot be created twice.
func newSet(d *appsv1.Deployment) *appsv1.ReplicaSet {
	hash := owned.TemplateHash(&d.Spec.Template, d.Status.CollisionCount)
	template, selector := d.Spec.Template, *d.Spec.Selector
	template.Labels, selector.MatchLabels = with(template.Labels, hashLabel, hash), with(selector.MatchLabels, hashLabel, hash)
	prefix := d.Name[:min(len(d.Name), validation.DNS1123SubdomainMaxLength-len(hash)-1)]
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: strings.TrimRight(prefix, ".") + "-" + hash, Labels: template.Labels,
			OwnerReferences: []metav1.OwnerReference{api.Deployments.ControllerRef(d)},
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: &selector, Template: template},
	}
}

// with returns entries with one more. It copies them only if that is a change.
func with(entries map[string]string, key, value string) map[string]string {
	if old, has := entries[key]; has && old == value {
		return entries
	}
	changed := make(map[string]string, len(entries)+1)
	maps.Copy(changed, entries)
	changed[key] = value
	return changed
}

// number reads an annotation. It is -1 if that is missing or no number.
func number(rs *appsv1.ReplicaSet, annotation string) int32 {
	n, err := strconv.ParseInt(rs.Annotations[annotation], 10, 32)
	if err != nil {
		return -1
	}
	return int32(n)
}

// annotateCurrent returns the annotations due to the current set: the Deployment's,
// and the highest revision. An undo thus renumbers the set that it goes back to.
func annotateCurrent(d *appsv1.Deployment, current *appsv1.ReplicaSet, sets []*appsv1.ReplicaSet) map[string]string {
	annotations := current.Annotations
	for key, value := range d.Annotations {
		if !slices.Contains(ownAnnotations, key) {
			annotations = with(annotations, key, value)
		}
	}
	var highest int32
	for _, rs := range sets {
		if rs != current {
			highest = max(highest, number(rs, api.AnnotationRevision))
		}
	}
	revision := number(current, api.AnnotationRevision)
	if revision > highest {
		return annotations
	}
	if revision >= 0 {
		former := strings.FieldsFunc(annotations[api.AnnotationRevisionHistory], func(r rune) bool { return r == ',' })
		former = append(former[max(0, len(former)-formerRevisions+1):], strconv.Itoa(int(revision)))
		annotations = with(annotations, api.AnnotationRevisionHistory, strings.Join(former, ","))
	}
	return with(annotations, api.AnnotationRevision, strconv.Itoa(int(highest)+1))
}

// annotateSize notes what a size was chosen for, by which a later pass tells scaling from a rollout.
func annotateSize(annotations map[string]string, g goal) map[string]string {
	annotations = with(annotations, api.AnnotationDesiredReplicas, strconv.Itoa(int(g.replicas)))
	return with(annotations, api.AnnotationMaxReplicas, strconv.Itoa(int(g.most())))
}
