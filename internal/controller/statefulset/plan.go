package statefulset

import (
	"slices"
	"sort"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

// facts is what the controller needs to know of a pod.
type facts struct {
	ordinal  int
	revision string
	owned.Readiness
	pending, terminating, finished bool
}

type member = owned.Member[facts]

// plan is what one pass does.
type plan struct {
	// create holds ordinals.
	create []int
	remove []*member
}

// planner holds what a plan depends on besides the pods.
type planner struct {
	spec *appsv1.StatefulSetSpec
	// latest names the revision that holds the set's template.
	latest    string
	probation *owned.Probation
	// allowance is the most pods to create.
	allowance int
}

// ordinals returns the first ordinal that a set wants, and the one after its last.
func ordinals(spec *appsv1.StatefulSetSpec) (first, end int) {
	if spec.Ordinals != nil {
		first = int(spec.Ordinals.Start)
	}
	return first, first + int(*spec.Replicas)
}

// firstUpdated returns the lowest ordinal that the partition lets have the latest revision.
func firstUpdated(spec *appsv1.StatefulSetSpec) int {
	first, _ := ordinals(spec)
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		return first + int(ptr.Deref(rolling.Partition, 0))
	}
	return first
}

func (pl planner) ordered() bool { return pl.spec.PodManagementPolicy != appsv1.ParallelPodManagement }

func (pl planner) healthy(m *member) bool {
	return !m.Facts.terminating && pl.probation.Available(m.Facts.Readiness)
}

// plan fills the wanted ordinals, then empties the others, then updates. An ordered set
// begins none of these before the one before is complete. members are sorted by ordinal.
func (pl planner) plan(members []*member) (p plan) {
	first, end := ordinals(pl.spec)
	from := sort.Search(len(members), func(i int) bool { return members[i].Facts.ordinal >= first })
	to := sort.Search(len(members), func(i int) bool { return members[i].Facts.ordinal >= end })
	wanted, surplus := members[from:to], slices.Concat(members[:from], members[to:])

	if whole := pl.fill(&p, wanted); !whole && pl.ordered() {
		return p
	}
	if pl.shrink(&p, surplus); len(surplus) > 0 && pl.ordered() {
		return p
	}
	if pl.spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType {
		pl.roll(&p, wanted)
	}
	return p
}

// fill creates missing pods and clears away ended ones. It reports whether all were healthy.
func (pl planner) fill(p *plan, wanted []*member) (whole bool) {
	whole = true
	for ordinal, end := ordinals(pl.spec); ordinal < end && len(p.create) < pl.allowance && (whole || !pl.ordered()); ordinal++ {
		if len(wanted) == 0 || wanted[0].Facts.ordinal != ordinal {
			p.create, whole = append(p.create, ordinal), false
			continue
		}
		m := wanted[0]
		wanted, whole = wanted[1:], whole && pl.healthy(m)
		if m.Facts.finished && !m.Facts.terminating {
			p.remove = append(p.remove, m)
		}
	}
	return whole
}

// shrink deletes surplus pods. An ordered set takes the highest alone, and if that one
// is unhealthy, only when no lower one is too.
func (pl planner) shrink(p *plan, surplus []*member) {
	if last := len(surplus) - 1; last >= 0 && pl.ordered() {
		if !pl.healthy(surplus[last]) && slices.ContainsFunc(surplus[:last], func(m *member) bool { return !pl.healthy(m) }) {
			return
		}
		surplus = surplus[last:]
	}
	for _, m := range slices.Backward(surplus) {
		if !m.Facts.terminating {
			p.remove = append(p.remove, m)
		}
	}
}

// roll deletes outdated pods from the highest ordinal down, until too many are unavailable.
// Without maxUnavailable it goes one by one, and heeds only the pods that it has passed.
func (pl planner) roll(p *plan, wanted []*member) {
	replicas, limit, spare := int(*pl.spec.Replicas), 1, 1
	if rolling := pl.spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.MaxUnavailable != nil {
		scaled, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, replicas, false) // It was validated.
		limit = max(scaled, 1)
		spare = limit - replicas
		for _, m := range wanted {
			if pl.healthy(m) {
				spare++
			}
		}
	}
	_, end := ordinals(pl.spec)
	lowest, standing := firstUpdated(pl.spec), 0
	for _, m := range slices.Backward(wanted) {
		if downAbove := end - 1 - m.Facts.ordinal - standing; m.Facts.ordinal < lowest || downAbove >= limit {
			return
		}
		outdated := m.Facts.revision != pl.latest && !m.Facts.terminating && !m.Facts.finished
		switch healthy := pl.healthy(m); {
		case outdated && healthy && spare > 0:
			spare--
			p.remove = append(p.remove, m)
		case outdated && !healthy:
			p.remove = append(p.remove, m)
		case healthy:
			standing++
		}
	}
}

// status counts a set's pods. current names the revision that it last rolled out in full.
func (pl planner) status(members []*member, current string) appsv1.StatefulSetStatus {
	status := appsv1.StatefulSetStatus{Replicas: int32(len(members)), CurrentRevision: current, UpdateRevision: pl.latest}
	for _, m := range members {
		f := &m.Facts
		if f.Ready {
			status.ReadyReplicas++
		}
		if pl.probation.Available(f.Readiness) {
			status.AvailableReplicas++
		}
		if !f.terminating && f.revision == current {
			status.CurrentReplicas++
		}
		if !f.terminating && f.revision == pl.latest {
			status.UpdatedReplicas++
		}
	}
	if all := *pl.spec.Replicas; status.Replicas == all && status.UpdatedReplicas == all && status.ReadyReplicas == all {
		status.CurrentRevision, status.CurrentReplicas = pl.latest, all
	}
	return status
}
