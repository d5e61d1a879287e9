package apiserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

const (
	// evictionTries bounds how often one eviction starts over after losing a race.
	evictionTries = 50
	// maxDisruptedPods bounds a budget's size while its controller is away.
	maxDisruptedPods = 2000
)

var errEvictionRaced = errors.New("the pod or its budget has changed")

var _ = extend(func(s *Server, catalog *Catalog) {
	catalog.addSubresource(api.Pods.Resource, SubresourceInfo{Name: "eviction", Body: api.Evictions.Resource, Verbs: []string{"create"}, act: s.evict})
})

// evict deletes a pod if its PodDisruptionBudget allows.
//
// It pays before it deletes, with a write that is conditional on the budget's version.
// Of two apiservers that both see one disruption left, one therefore starts over and
// finds none. Package disruption has the other half of the argument.
func (s *Server) evict(ctx context.Context, caller Caller, write *Write) Result {
	body, err := (&planner{Write: write}).decodeBody(api.Evictions.Resource)
	if err != nil {
		return Result{Err: err}
	}
	options := ptr.Deref(body.(*policyv1.Eviction).DeleteOptions, metav1.DeleteOptions{})
	removal := Write{
		Verb: Delete, Target: Target{Kind: write.Kind, Key: write.Key}, DeleteOptions: options, IfUID: write.IfUID, IfVersion: write.IfVersion,
		DryRun: write.DryRun || len(options.DryRun) > 0, Actor: write.Actor, Cause: write.Cause, beforeDelete: markEvicted,
	}
	for range evictionTries {
		if result := s.tryEviction(ctx, caller, removal); !errors.Is(result.Err, errEvictionRaced) {
			return result
		}
	}
	return Result{Err: apierrors.NewTooManyRequests("Cannot evict pod now: "+errEvictionRaced.Error()+" at every try.", 1)}
}

func (s *Server) tryEviction(ctx context.Context, caller Caller, removal Write) Result {
	if err := s.store.Barrier(ctx); err != nil {
		return Result{Err: err}
	}
	// A delete that would be refused must not be paid for.
	if _, trial := s.plan(caller, &removal, time.Now()); trial.Err != nil {
		return trial
	}
	entry := s.store.Get(api.Pods.Name, removal.Key)
	pod, found := shared(api.Pods.Resource, entry).(*corev1.Pod)
	if !found {
		return Result{Err: removal.notFound()}
	}
	budget, err := s.budgetToCharge(pod)
	if err == nil && budget != nil {
		err = s.charge(ctx, caller, budget, pod, &removal)
	}
	if err != nil {
		return Result{Err: err}
	}
	if removal.IfUID = pod.UID; budget == nil {
		removal.IfVersion = entry.Version // It goes free only as it is now: it may be about to turn ready.
	}
	result := s.writeAdmitted(ctx, caller, &removal)[0]
	if apierrors.IsConflict(result.Err) {
		return Result{Err: errEvictionRaced}
	}
	return Result{Version: result.Version, Err: result.Err}
}

// budgetToCharge returns a copy of the budget that pod's eviction counts against, or nil if it is free.
func (s *Server) budgetToCharge(pod *corev1.Pod) (budget *policyv1.PodDisruptionBudget, err error) {
	if !podfacts.Active(pod) || pod.Status.Phase == corev1.PodPending {
		return nil, nil
	}
	budgets := api.PodDisruptionBudgets
	for entry := range s.store.Snapshot(budgets.Name).Range(budgets.Name, pod.Namespace, api.Key{}) {
		obj, err := entry.Decode(budgets.Resource)
		if err != nil {
			return nil, err
		}
		candidate := obj.(*policyv1.PodDisruptionBudget)
		selector, err := metav1.LabelSelectorAsSelector(candidate.Spec.Selector)
		if err != nil {
			return nil, err
		}
		if !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		if budget != nil {
			return nil, fmt.Errorf("this pod has more than one PodDisruptionBudget (%s and %s), which eviction does not support", budget.Name, candidate.Name)
		}
		budget = candidate
	}
	if budget != nil && !podfacts.Ready(pod) {
		met := budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy
		if met || ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow {
			return nil, nil
		}
	}
	return budget, nil
}

func (s *Server) charge(ctx context.Context, caller Caller, budget *policyv1.PodDisruptionBudget, pod *corev1.Pod, removal *Write) error {
	if err := pay(budget, pod, time.Now()); err != nil {
		return err
	}
	version := api.VersionOf(budget)
	payment := s.ownWrite(Update, api.PodDisruptionBudgets.Resource, budget)
	payment.Subresource, payment.IfVersion = "status", version
	payment.DryRun, payment.Actor, payment.Cause = removal.DryRun, removal.Actor, removal.Cause
	err := s.writeAdmitted(ctx, caller, payment)[0].Err
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errEvictionRaced
	}
	return err
}

// pay takes pod's eviction out of the budget's status, or says why it cannot.
func pay(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod, now time.Time) error {
	status := &budget.Status
	refuse := func(retryAfter int, why string) error {
		refusal := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfter)
		refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + budget.Name + " " + why}}
		return refusal
	}
	switch paid, listed := status.DisruptedPods[pod.Name]; {
	case listed && pod.CreationTimestamp.Before(&paid):
		// An earlier try has paid for this very pod. Only its time is renewed.
	case listed, status.ObservedGeneration < budget.Generation, len(status.DisruptedPods) >= maxDisruptedPods:
		return refuse(1, "is still being processed by the server.")
	case status.DisruptionsAllowed <= 0:
		return refuse(0, fmt.Sprintf("needs %d healthy pods and has %d currently", status.DesiredHealthy, status.CurrentHealthy))
	default:
		status.DisruptionsAllowed--
	}
	if status.DisruptionsAllowed == 0 {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason, ObservedGeneration: status.ObservedGeneration,
		})
	}
	if status.DisruptedPods == nil {
		status.DisruptedPods = map[string]metav1.Time{}
	}
	status.DisruptedPods[pod.Name] = metav1.NewTime(now)
	return nil
}

func markEvicted(obj api.Object, now time.Time) {
	if pod := obj.(*corev1.Pod); podfacts.Active(pod) {
		podfacts.SetCondition(&pod.Status, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting",
		}, now)
	}
}
