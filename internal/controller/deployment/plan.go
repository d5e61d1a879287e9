package deployment

import (
	"cmp"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

// goal is what a Deployment's spec asks of the sizes of its ReplicaSets.
type goal struct {
	replicas, surge, unavailable int32
	recreate, paused             bool
}

func goalOf(d *appsv1.Deployment) goal {
	g := goal{replicas: *d.Spec.Replicas, paused: d.Spec.Paused, recreate: d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType}
	if g.recreate || g.replicas == 0 {
		return g
	}
	// The apiserver has checked both.
	surge, _ := intstr.GetScaledValueFromIntOrPercent(d.Spec.Strategy.RollingUpdate.MaxSurge, int(g.replicas), true)
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(d.Spec.Strategy.RollingUpdate.MaxUnavailable, int(g.replicas), false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1 // Rounding must not leave a rollout with no way to move.
	}
	g.surge, g.unavailable = int32(min(surge, int(math.MaxInt32-g.replicas))), int32(min(unavailable, int(g.replicas)))
	return g
}

// most and fewest bound the pods that may exist, and that must be available.
func (g goal) most() int32   { return g.replicas + g.surge }
func (g goal) fewest() int32 { return g.replicas - g.unavailable }

// member is one ReplicaSet as planning sees it. Its pods are counted in the cache, not
// read from its status, which comes a write later.
type member struct {
	owned.Census
	size int32
	// lingering is whether any pod may still run, a terminating one too.
	lingering bool
	// current is whether it has the Deployment's template.
	current bool
	// sizedFor and sizedWithin are the goal's replicas and most when size was set, or -1.
	sizedFor, sizedWithin int32
}

// serving is how many available pods are left once the set has shrunk to its size.
func (m member) serving() int32 { return min(m.size, m.Available) }

// plan returns the next size of each member. They come oldest first, and unless the
// goal is paused, one is current.
//
// The new sizes take effect in any order, so each bound must hold for any subset of
// them: growth uses only room that is free already, and shrinking counts only on pods
// that are available already. TestRolloutKeepsItsBoundsAndConverges guards this.
func plan(g goal, members []member) []int32 {
	sizes := make([]int32, len(members))
	for i, m := range members {
		sizes[i] = m.size
	}
	rescaled := slices.ContainsFunc(members, func(m member) bool { return m.size > 0 && m.sizedFor >= 0 && m.sizedFor != g.replicas })
	switch {
	case g.paused || rescaled && !g.recreate:
		rescale(g, members, sizes, rescaled)
	case g.recreate:
		recreate(g, members, sizes)
	default:
		roll(g, members, sizes)
	}
	return sizes
}

func recreate(g goal, members []member, sizes []int32) {
	blocked := slices.ContainsFunc(members, func(m member) bool { return !m.current && (m.size > 0 || m.lingering) })
	for i, m := range members {
		if !m.current {
			sizes[i] = 0
		} else if !blocked || m.size > 0 {
			sizes[i] = g.replicas
		}
	}
}

func roll(g goal, members []member, sizes []int32) {
	// room is how many pods may be added, and spare how many old ones may go.
	room, spare := int64(g.most()), -int64(g.fewest())
	for _, m := range members {
		room -= int64(max(m.size, m.Active))
		if m.current {
			spare += int64(min(m.serving(), g.replicas))
		} else {
			spare += int64(m.size)
		}
	}
	shrink := func(i int, most int32) {
		by := max(0, min(int64(most), spare))
		sizes[i], spare = sizes[i]-int32(by), spare-by
	}
	// Old pods that do not serve go first: losing them costs nothing.
	for i, m := range members {
		if m.current {
			sizes[i] = int32(min(int64(g.replicas), int64(m.size)+max(room, 0)))
		} else {
			shrink(i, m.size-m.serving())
		}
	}
	for i, m := range members {
		if !m.current {
			shrink(i, sizes[i])
		}
	}
}

// rescale follows a change of replicas without moving the rollout on.
func rescale(g goal, members []member, sizes []int32, rescaled bool) {
	var inUse []int
	for i, m := range members {
		if m.size > 0 {
			inUse = append(inUse, i)
		}
	}
	current := slices.IndexFunc(members, func(m member) bool { return m.current })
	switch {
	case len(members) == 0:
	case len(inUse) == 0:
		if current < 0 {
			current = len(members) - 1
		}
		othersLinger := slices.ContainsFunc(slices.Concat(members[:current], members[current+1:]), func(m member) bool { return m.lingering })
		if !g.recreate || !othersLinger {
			sizes[current] = g.replicas
		}
	case len(inUse) == 1:
		sizes[inUse[0]] = g.replicas
	case current >= 0 && members[current].size == g.replicas && members[current].serving() == g.replicas:
		clear(sizes)
		sizes[current] = g.replicas
	case rescaled:
		apportion(g, members, sizes, inUse)
	}
}

// apportion shares the goal's most among the members in use, in the proportions that
// they had, so that scaling in mid-rollout leans no more on one template than before.
func apportion(g goal, members []member, sizes []int32, inUse []int) {
	left := int64(g.most())
	for _, i := range inUse {
		left -= int64(sizes[i])
	}
	total, growing := int64(g.most())-left, left > 0
	// The largest go first. Among equals, growth favours the newer and shrinking the older.
	if growing {
		slices.Reverse(inUse)
	}
	slices.SortStableFunc(inUse, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	adjust := func(i int, by int64) {
		by = max(min(by, max(left, 0)), min(left, 0), -int64(sizes[i]))
		sizes[i], left = sizes[i]+int32(by), left-by
	}
	for _, i := range inUse {
		before := int64(members[i].sizedWithin)
		if before <= 0 {
			before = total
		}
		share := math.Round(float64(sizes[i]) * float64(g.most()) / float64(before))
		adjust(i, int64(share)-int64(sizes[i]))
	}
	for _, i := range inUse {
		adjust(i, left)
	}
}
