// Package disruption keeps the status of each PodDisruptionBudget.
//
// An eviction first pays: it takes one from disruptionsAllowed and lists its pod in
// disruptedPods. Only then does it delete the pod. This controller refills the budget,
// and must not count that pod as healthy meanwhile:
//
//  1. Its write is conditional on the budget's version, so it has seen every payment.
//  2. A listed pod counts as unhealthy, and stays listed until it is seen to be deleted.
//
// TestConcurrentEvictionsKeepToTheBudget guards them.
package disruption

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
	"github.com/skiff-k8s/skiff/internal/controller/scalable"
)

// evictionTimeout is how long a paid eviction has to delete its pod.
const evictionTimeout = 2 * time.Minute

type budget = policyv1.PodDisruptionBudget

type reconciler struct {
	budgets   client.Table[*budget]
	pods      client.Table[*corev1.Pod]
	workloads scalable.Workloads
	rosters   map[api.Key]*roster
}

// roster spares a pass the search of its whole namespace.
type roster struct {
	// names are those of every pod that the budget selects, and maybe of others.
	names map[string]bool
	// departed are the entries of disruptedPods whose pod has gone, though another may now have its name.
	departed map[string]metav1.Time
}

// Register adds the PodDisruptionBudget controller.
func Register(r *controller.Runner) {
	c := &reconciler{
		budgets: client.Watch(r.Cache, api.PodDisruptionBudgets), pods: client.Watch(r.Cache, api.Pods),
		workloads: scalable.Watch(r), rosters: owned.Notes[*roster](r),
	}
	queue := r.Add("disruption-controller", c.reconcile)
	controller.On(queue, c.budgets, func(old, pdb *budget) {
		key := api.KeyOf(cmp.Or(pdb, old))
		if old == nil || pdb == nil || old.Generation != pdb.Generation {
			delete(c.rosters, key)
		}
		queue.Add(key)
	})
	selectors := owned.IndexSelectors(c.budgets, func(pdb *budget) *metav1.LabelSelector { return pdb.Spec.Selector })
	controller.On(queue, c.pods, func(old, pod *corev1.Pod) {
		for _, state := range [...]*corev1.Pod{old, pod} {
			if state == nil || len(c.rosters) == 0 {
				continue
			}
			for pdb := range selectors.Selecting(state) {
				// A budget with no roster is in the queue already.
				if roster := c.rosters[api.KeyOf(pdb)]; roster != nil {
					roster.names[state.Name] = true
					if paid, listed := pdb.Status.DisruptedPods[state.Name]; listed && pod == nil {
						roster.departed[state.Name] = paid
					}
					queue.Add(api.KeyOf(pdb))
				}
			}
		}
	})
}

func (c *reconciler) reconcile(pass *controller.Pass) {
	pdb := c.budgets.Get(pass.Key)
	if pdb == nil {
		return
	}
	roster := c.rosterOf(pdb)
	pods := c.selected(pdb, roster)
	owned.Pace(pass, len(pods))
	maps.DeleteFunc(roster.departed, func(name string, paid metav1.Time) bool { return !paid.Time.Equal(pdb.Status.DisruptedPods[name].Time) })

	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: pdb.Generation, Conditions: slices.Clone(pdb.Status.Conditions)}
	status.CurrentHealthy, status.DisruptedPods = countHealthy(pass, pdb, pods, roster.departed)
	condition := metav1.Condition{
		Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason,
		ObservedGeneration: pdb.Generation, LastTransitionTime: metav1.NewTime(pass.Now),
	}
	expected, warnings, err := c.expected(pdb, pods)
	if err != nil {
		condition.Reason, condition.Message = policyv1.SyncFailedReason, err.Error()
		warnings = append(warnings, warning(pdb, "CalculateExpectedPodCountFailed", "Failed to calculate the number of expected pods: "+err.Error()))
	} else if status.ExpectedPods, status.DesiredHealthy = expected, desiredHealthy(pdb.Spec, expected); expected > 0 {
		status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)
	}
	if status.DisruptionsAllowed > 0 {
		condition.Status, condition.Reason = metav1.ConditionTrue, policyv1.SufficientPodsReason
	}
	if meta.SetStatusCondition(&status.Conditions, condition) || !sameCounts(status, pdb.Status) {
		pass.Write(client.UpdateStatus(api.PodDisruptionBudgets, &budget{ObjectMeta: client.Identity(pdb), Status: status}), warnings...)
	}
}

// rosterOf searches the namespace once for all its budgets that lack a roster, as all do in a new tenure.
func (c *reconciler) rosterOf(pdb *budget) *roster {
	if known := c.rosters[api.KeyOf(pdb)]; known != nil {
		return known
	}
	fresh := map[*roster]owned.Selector{}
	for other := range c.budgets.In(pdb.Namespace) {
		if key := api.KeyOf(other); c.rosters[key] == nil {
			c.rosters[key] = &roster{names: map[string]bool{}, departed: map[string]metav1.Time{}}
			fresh[c.rosters[key]] = owned.Compile(other.Spec.Selector)
		}
	}
	for roster, pod := range owned.SelectEach(fresh, c.pods.In(pdb.Namespace)) {
		roster.names[pod.Name] = true
	}
	return c.rosters[api.KeyOf(pdb)]
}

// selected returns the budget's pods, and strikes all others from its roster.
func (c *reconciler) selected(pdb *budget, roster *roster) (pods []*corev1.Pod) {
	selector := owned.Compile(pdb.Spec.Selector)
	for name := range roster.names {
		if pod := c.pods.Get(api.Key{Namespace: pdb.Namespace, Name: name}); pod != nil && selector.Matches(pod.Labels) {
			pods = append(pods, pod)
		} else {
			delete(roster.names, name)
		}
	}
	return pods
}

// countHealthy also returns the evictions that are paid for and not yet carried out.
func countHealthy(pass *controller.Pass, pdb *budget, pods []*corev1.Pod, departed map[string]metav1.Time) (healthy int32, disrupted map[string]metav1.Time) {
	disrupted = map[string]metav1.Time{}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		paid, listed := pdb.Status.DisruptedPods[pod.Name]
		if _, namesake := departed[pod.Name]; listed && !namesake && !pod.CreationTimestamp.After(paid.Time) {
			if expiry := paid.Add(evictionTimeout); expiry.After(pass.Now) {
				disrupted[pod.Name] = paid
				pass.RevisitAt(expiry)
				continue
			}
			pass.Record(client.Warning(api.Pods.Resource, pod, "NotDeleted", "An eviction under PodDisruptionBudget "+pdb.Name+" did not delete this pod"))
		}
		if podfacts.Ready(pod) {
			healthy++
		}
	}
	return healthy, disrupted
}

// expected is how many pods there should be. Unless the budget is a plain minimum, that
// is what their workloads ask for, so that losing a pod does not lower the bar.
func (c *reconciler) expected(pdb *budget, pods []*corev1.Pod) (count int32, warnings []client.Event, err error) {
	if len(pods) == 0 {
		return 0, []client.Event{client.Normal(api.PodDisruptionBudgets.Resource, pdb, "NoPods", "No matching pods found")}, nil
	}
	if least := pdb.Spec.MinAvailable; least != nil && least.Type == intstr.Int {
		return int32(len(pods)), nil, nil
	}
	if pdb.Spec.MinAvailable == nil && pdb.Spec.MaxUnavailable == nil {
		return 0, nil, nil
	}
	seen := map[types.UID]bool{}
	for _, pod := range pods {
		ref := metav1.GetControllerOfNoCopy(pod)
		if ref == nil {
			warnings = []client.Event{warning(pdb, "UnmanagedPods", "Some selected pods have no controller. Only a whole number in minAvailable counts them.")}
			continue
		}
		if seen[ref.UID] {
			continue
		}
		workload, failure := c.workloads.Behind(pod.Namespace, ref)
		if failure != nil {
			// Pods come in no fixed order, and a changing message would be written without end.
			if err == nil || failure.Error() < err.Error() {
				err = failure
			}
		} else if !seen[workload.GetUID()] {
			seen[workload.GetUID()], count = true, count+workload.Replicas
		}
		seen[ref.UID] = true
	}
	return count, warnings, err
}

// desiredHealthy rounds both kinds of percentage up, as Kubernetes does.
func desiredHealthy(spec policyv1.PodDisruptionBudgetSpec, expected int32) int32 {
	// The apiserver has checked the bound. If there is none, it is zero.
	bound, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(spec.MaxUnavailable, spec.MinAvailable), int(expected), true)
	if spec.MaxUnavailable != nil {
		return max(0, expected-int32(bound))
	}
	return int32(bound)
}

func warning(pdb *budget, reason, message string) client.Event {
	return client.Warning(api.PodDisruptionBudgets.Resource, pdb, reason, message)
}

func sameCounts(a, b policyv1.PodDisruptionBudgetStatus) bool {
	return a.ObservedGeneration == b.ObservedGeneration && a.ExpectedPods == b.ExpectedPods && a.CurrentHealthy == b.CurrentHealthy &&
		a.DesiredHealthy == b.DesiredHealthy && a.DisruptionsAllowed == b.DisruptionsAllowed && maps.Equal(a.DisruptedPods, b.DisruptedPods)
}
