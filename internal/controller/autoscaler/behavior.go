package autoscaler

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"
)

const (
	defaultTolerance = 0.1
	// longestPeriod is the longest that a policy may look back.
	longestPeriod = 30 * time.Minute
)

// history is what an autoscaler has lately proposed and done. It starts anew with each
// tenure, as if the present size had just been proposed, so a failover scales nothing down early.
type history struct {
	proposals []moment
	// changes holds the pods added, or if negative, removed.
	changes []moment
}

type moment struct {
	at       time.Time
	replicas int32
}

func since(moments []moment, from time.Time) []moment {
	if i := slices.IndexFunc(moments, func(m moment) bool { return m.at.After(from) }); i >= 0 {
		return moments[i:]
	}
	return nil
}

// behavior is an autoscaler's rules for both directions. They are zero if it states none.
type behavior struct {
	up, down autoscalingv2.HPAScalingRules
	// calm is the window for scaling down where the rules name none.
	calm time.Duration
}

func behaviorOf(spec *autoscalingv2.HorizontalPodAutoscalerBehavior, calm time.Duration) behavior {
	if spec == nil {
		return behavior{calm: calm}
	}
	return behavior{*spec.ScaleUp, *spec.ScaleDown, calm}
}

func (b behavior) tolerance() tolerance {
	of := func(rules autoscalingv2.HPAScalingRules) float64 {
		if rules.Tolerance == nil {
			return defaultTolerance
		}
		return rules.Tolerance.AsApproximateFloat64()
	}
	return tolerance{of(b.down), of(b.up)}
}

// stabilize notes a proposal, and moves from replicas only as far as all recent ones agree.
func (h *history) stabilize(b behavior, replicas, proposal int32, now time.Time) int32 {
	window := func(rules autoscalingv2.HPAScalingRules, otherwise time.Duration) time.Duration {
		if rules.StabilizationWindowSeconds == nil {
			return otherwise
		}
		return time.Duration(*rules.StabilizationWindowSeconds) * time.Second
	}
	up, down := window(b.up, 0), window(b.down, b.calm)
	lowest, highest := proposal, proposal
	for _, past := range since(h.proposals, now.Add(-up)) {
		lowest = min(lowest, past.replicas)
	}
	for _, past := range since(h.proposals, now.Add(-down)) {
		highest = max(highest, past.replicas)
	}
	h.proposals = append(since(h.proposals, now.Add(-max(up, down))), moment{now, proposal})
	return min(max(replicas, lowest), highest)
}

func (h *history) changed(by int32, now time.Time) {
	h.changes = append(since(h.changes, now.Add(-longestPeriod)), moment{now, by})
}

// reach returns the fewest and the most replicas that the policies allow now.
func (h *history) reach(b behavior, replicas int32, now time.Time) (fewest, most int32) {
	if b.up.Policies == nil {
		return 0, max(wholeUp(2*float64(replicas)), 4)
	}
	return wholeDown(float64(replicas) - h.allowance(b.down, -1, replicas, now)), wholeUp(float64(replicas) + h.allowance(b.up, +1, replicas, now))
}

// allowance is how many pods may be added, or with direction -1, removed.
func (h *history) allowance(rules autoscalingv2.HPAScalingRules, direction float64, replicas int32, now time.Time) float64 {
	var allowances []float64
	for _, policy := range rules.Policies {
		var changed float64
		for _, change := range since(h.changes, now.Add(-time.Duration(policy.PeriodSeconds)*time.Second)) {
			changed += float64(change.replicas)
		}
		step := float64(policy.Value)
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			step *= (float64(replicas) - changed) / 100
		}
		allowances = append(allowances, max(0, step-direction*changed))
	}
	switch ptr.Deref(rules.SelectPolicy, autoscalingv2.MaxChangePolicySelect) {
	case autoscalingv2.DisabledPolicySelect:
		return 0
	case autoscalingv2.MinChangePolicySelect:
		return slices.Min(allowances)
	}
	return slices.Max(allowances)
}
