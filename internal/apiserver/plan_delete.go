package apiserver

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
)

// longestGrace keeps a deletion's time within what a timestamp can hold.
const longestGrace = 100 * 365 * 24 * 60 * 60

// delete removes an object, or marks it as terminating if it has a grace period or finalizers.
func (p *planner) delete() (obj api.Object, remove bool, err error) {
	options := &p.DeleteOptions
	if problems := metavalidation.ValidateDeleteOptions(options); len(problems) > 0 {
		return nil, false, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "DeleteOptions"}, "", problems)
	}
	if want := options.Preconditions; want != nil {
		if err := p.require(ptr.Deref(want.UID, ""), ptr.Deref(want.ResourceVersion, "")); err != nil {
			return nil, false, err
		}
	}
	if obj = p.old; p.beforeDelete != nil {
		p.beforeDelete(obj, p.now)
	}
	grace, err := p.Kind.BeginDelete(obj, options.GracePeriodSeconds)
	if err != nil {
		return nil, false, err
	}
	obj.SetFinalizers(p.finalizersForPolicy(obj))
	markTerminating(obj, min(grace, longestGrace), options.GracePeriodSeconds != nil, p.now)
	if p.mayGo(obj) {
		return nil, true, nil
	}
	return obj, false, nil
}

// markTerminating starts an object's grace period. A later delete can only shorten it.
func markTerminating(obj api.Object, grace int64, graceWasNamed bool, now time.Time) {
	began := now
	if deadline := obj.GetDeletionTimestamp(); deadline != nil {
		running := ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0)
		if grace >= running || grace > 0 && !graceWasNamed {
			return
		}
		began = deadline.Add(-time.Duration(running) * time.Second)
	} else if obj.GetGeneration() > 0 {
		obj.SetGeneration(obj.GetGeneration() + 1)
	}
	obj.SetDeletionTimestamp(&metav1.Time{Time: began.Add(time.Duration(grace) * time.Second)})
	obj.SetDeletionGracePeriodSeconds(&grace)
}

// mayGo reports whether nothing keeps a deleted object any longer.
func (p *planner) mayGo(obj api.Object) bool {
	return obj.GetDeletionTimestamp() != nil && ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0) == 0 &&
		len(obj.GetFinalizers()) == 0 && !p.Kind.Held(obj)
}

// finalizersForPolicy returns obj's finalizers, with the one that asks the garbage
// collector to orphan its dependents or to delete them first, if the delete calls for it.
func (p *planner) finalizersForPolicy(obj api.Object) []string {
	finalizers, policy := obj.GetFinalizers(), ptr.Deref(p.DeleteOptions.PropagationPolicy, "")
	if orphan := p.DeleteOptions.OrphanDependents; orphan != nil { //nolint:staticcheck // Old clients still send it.
		if policy = metav1.DeletePropagationBackground; *orphan {
			policy = metav1.DeletePropagationOrphan
		}
	}
	forCollector := func(name string) bool {
		return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
	}
	if policy == "" {
		if !p.Kind.OrphanByDefault || obj.GetDeletionTimestamp() != nil || slices.ContainsFunc(finalizers, forCollector) {
			return finalizers
		}
		policy = metav1.DeletePropagationOrphan
	}
	var wanted string
	switch policy {
	case metav1.DeletePropagationOrphan:
		wanted = metav1.FinalizerOrphanDependents
	case metav1.DeletePropagationForeground:
		wanted = metav1.FinalizerDeleteDependents
	}
	finalizers = slices.DeleteFunc(finalizers, func(name string) bool { return forCollector(name) && name != wanted })
	// The collector does not watch what is droppable, and would never finish with it.
	if wanted != "" && !slices.Contains(finalizers, wanted) && p.Kind.Urgency != api.Droppable {
		finalizers = append(finalizers, wanted)
	}
	return finalizers
}
