package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// allowance is how many pods an owner's controller may rightly aim for.
//
// A create may have been decided just before the spec was lowered. But once a status has
// been stored for some generation, all that was decided on earlier ones has been settled.
// So the bound is the most that any generation from that one on has asked for.
type allowance struct {
	owner api.Object
	// specs are the changes that brought those generations, and what each asks for.
	specs []spec
	// succeeded holds a Job's pods that have done their work.
	succeeded map[types.UID]bool
}

type spec struct {
	Change
	pods int
}

func (a *allowance) note(change Change, pods int32, observed int64) {
	if a.owner == nil || a.owner.GetGeneration() != change.Object.GetGeneration() {
		a.specs = append(a.specs, spec{change, int(pods)})
	}
	for a.owner = change.Object; len(a.specs) > 1 && a.specs[0].Object.GetGeneration() < observed; {
		a.specs = a.specs[1:]
	}
}

func (a *allowance) most() spec {
	return slices.MaxFunc(a.specs, func(x, y spec) int { return x.pods - y.pods })
}

// excess says how a new pod is one too many among its owner's active pods, if it is.
func (a *allowance) excess(pod *corev1.Pod, active []*corev1.Pod) string {
	most := a.most().pods
	switch owner := a.owner.(type) {
	case *appsv1.StatefulSet:
		ordinal, _ := strconv.Atoi(strings.TrimPrefix(pod.Name, owner.Name+"-"))
		if ordinal >= int(ptr.Deref(owner.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)+most {
			return fmt.Sprintf("got ordinal %d, with %d replicas", ordinal, most)
		}
		return ""
	case *appsv1.DaemonSet:
		active = slices.DeleteFunc(active, func(other *corev1.Pod) bool { return destination(other) != destination(pod) })
	case *batchv1.Job:
		if wanted := owner.Spec.Completions; wanted != nil && len(active)+len(a.succeeded) > int(*wanted) {
			return fmt.Sprintf("had %d pods active and %d succeeded, for %d completions", len(active), len(a.succeeded), *wanted)
		}
	}
	if len(active) > most {
		return fmt.Sprintf("had %d pods where its spec allowed %d", len(active), most)
	}
	return ""
}

// asks returns how many pods an object asks for, for a DaemonSet on each node, and the generation that its status is of.
func asks(obj api.Object) (pods int32, observed int64, ok bool) {
	switch owner := obj.(type) {
	case *appsv1.ReplicaSet:
		return ptr.Deref(owner.Spec.Replicas, 1), owner.Status.ObservedGeneration, true
	case *appsv1.StatefulSet:
		return ptr.Deref(owner.Spec.Replicas, 1), owner.Status.ObservedGeneration, true
	case *batchv1.Job:
		return ptr.Deref(owner.Spec.Parallelism, 1), 0, true
	case *appsv1.DaemonSet:
		if update := owner.Spec.UpdateStrategy.RollingUpdate; update != nil && update.MaxSurge != nil && strings.Trim(update.MaxSurge.String(), "0%") != "" {
			return 2, owner.Status.ObservedGeneration, true
		}
		return 1, owner.Status.ObservedGeneration, true
	}
	return 0, 0, false
}

// exact: no pod is created beyond its owner's spec or a rollout's surge, no tick gets two Jobs, and no address is given out twice.
func exact(h *History) Verdict {
	now, allowances, ticks, creates := state{}, map[types.UID]*allowance{}, map[string]Change{}, map[types.UID][]Change{}
	pods, rollouts := 0, surges{resized: map[types.UID]bool{}, late: map[types.UID]bool{}}
	for change, old := range now.replay(h.Changes) {
		if excess, proof := rollouts.exceeded(now, change, old); excess != "" {
			return violated(excess, proof...)
		}
		if wanted, observed, ok := asks(change.Object); ok {
			uid := change.Object.GetUID()
			if allowances[uid] == nil {
				allowances[uid] = &allowance{succeeded: map[types.UID]bool{}}
			}
			allowances[uid].note(change, wanted, observed)
		}
		owner := ownerOf(change.Object)
		switch obj := change.Object.(type) {
		case *corev1.Pod:
			a := allowances[owner.UID]
			if a != nil && obj.Status.Phase == corev1.PodSucceeded && obj.DeletionTimestamp == nil {
				a.succeeded[obj.UID] = true
			}
			if a == nil || !change.Created || change.Lease == "" || !podfacts.Active(obj) {
				continue
			}
			pods++
			creates[owner.UID] = append(creates[owner.UID], change)
			if excess := a.excess(obj, now.activePods(owner.UID)); excess != "" {
				proof := []Event{a.most().event("asked for %d", a.most().pods)}
				for _, create := range lastByEachTerm(creates[owner.UID]) {
					proof = append(proof, create.event("created %s", create.Key.Name))
				}
				return violated(fmt.Sprint(owner.Kind, " ", owner.Name, " ", excess), proof...)
			}
		case *batchv1.Job:
			if tick := obj.Annotations[batchv1.CronJobScheduledTimestampAnnotation]; change.Created && tick != "" {
				if first, twice := ticks[string(owner.UID)+tick]; twice {
					return violated("CronJob "+owner.Name+" got two Jobs for "+tick, first.event("created %s", first.Key.Name), change.event("created %s", obj.Name))
				}
				ticks[string(owner.UID)+tick] = change
			}
		case *corev1.Service:
			for uid, other := range now[api.Services.Name] {
				if ip := obj.Spec.ClusterIP; uid != obj.UID && ip != "" && ip != corev1.ClusterIPNone && other.Object.(*corev1.Service).Spec.ClusterIP == ip {
					return violated("two Services had the address "+ip, other.event("stored %s", other.Key), change.event("stored %s", change.Key))
				}
			}
		}
	}
	if first, second := overlap(h.runs(), func(r *run) string { return r.IP }); first != nil {
		return violated("two running pods had the address "+first.IP, first.event(), second.event())
	}
	if pods == 0 || h.faultsOn(api.RoleControllerManager, api.RoleAPIServer) == 0 {
		return notExercised("no controller-manager or apiserver failed while pods were being created")
	}
	return held("%d pods created, none too many", pods)
}

// lastByEachTerm returns the last two creates of each of the last two terms.
func lastByEachTerm(creates []Change) (few []Change) {
	counts := map[uint64]int{}
	for _, create := range slices.Backward(creates) {
		if counts[create.Term]++; len(counts) > 2 {
			break
		} else if counts[create.Term] <= 2 {
			few = append(few, create)
		}
	}
	slices.Reverse(few)
	return few
}
