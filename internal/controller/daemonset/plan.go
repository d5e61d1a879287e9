package daemonset

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

// plan is what one pass does.
type plan struct {
	// create holds node names.
	create []string
	remove []*member
	// ended are the pods to clear away, after a backoff, so that they are replaced.
	ended  []*member
	status appsv1.DaemonSetStatus
}

// planner works out a plan, node by node.
type planner struct {
	plan
	hash      string
	probation *owned.Probation
	rolling   bool
	// surging is set if a new pod starts beside the old one, not after it.
	surging bool
	// budget is how many more nodes may begin their update, and waiting the pods of those that want to.
	budget  int
	waiting []*member
}

// planFor moves a DaemonSet toward one pod of the given hash on each wanted site.
// members are sorted by node and then by age, as sites are by node.
func planFor(strategy appsv1.DaemonSetUpdateStrategy, hash string, probation *owned.Probation, sites []site, members []*member) plan {
	p := planner{hash: hash, probation: probation, rolling: strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType}
	for _, s := range sites {
		if s.welcome == wanted {
			p.status.DesiredNumberScheduled++
		}
	}
	if p.rolling {
		// Both were validated.
		surge, _ := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, int(p.status.DesiredNumberScheduled), true)
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxUnavailable, int(p.status.DesiredNumberScheduled), true)
		p.surging, p.budget = surge > 0, max(surge, unavailable)
	}
	for len(sites) > 0 || len(members) > 0 {
		var s site
		if len(members) == 0 || len(sites) > 0 && sites[0].node <= members[0].Facts.node {
			s, sites = sites[0], sites[1:]
		} else {
			s = site{members[0].Facts.node, unwelcome}
		}
		n := 0
		for n < len(members) && members[n].Facts.node == s.node {
			n++
		}
		p.visit(s, members[:n])
		members = members[n:]
	}
	for _, old := range p.waiting[:max(min(p.budget, len(p.waiting)), 0)] {
		p.replace(old)
	}
	p.status.NumberUnavailable = p.status.DesiredNumberScheduled - p.status.NumberAvailable
	return p.plan
}

func (p *planner) visit(s site, pods []*member) {
	// The oldest live pod of each kind is kept. Without a surge there is only one kind.
	var old, fresh *member
	for _, m := range pods {
		slot := &old
		if m.Facts.hash == p.hash {
			slot = &fresh
		}
		switch {
		case m.Facts.terminating:
		case s.welcome == unwelcome:
			p.remove = append(p.remove, m)
		case m.Facts.finished:
			p.ended = append(p.ended, m)
		case *slot != nil || !p.surging && (old != nil || fresh != nil):
			p.remove = append(p.remove, m)
		default:
			*slot = m
		}
	}
	if s.welcome == wanted {
		p.count(pods, old, fresh)
		p.advance(s.node, len(pods), old, fresh)
	} else if len(pods) > 0 {
		p.status.NumberMisscheduled++
	}
}

func (p *planner) available(m *member) bool {
	return m != nil && p.probation.Available(m.Facts.Readiness)
}

// advance takes a wanted node's next step. pods counts those that are ending too.
func (p *planner) advance(node string, pods int, old, fresh *member) {
	if inProgress := p.surging && pods > 1 || !p.surging && !p.available(old) && !p.available(fresh); inProgress {
		p.budget--
	}
	switch {
	case pods == 0:
		p.create = append(p.create, node)
	case old == nil || !p.rolling:
	case fresh != nil:
		if p.available(fresh) || !old.Facts.Ready {
			p.remove = append(p.remove, old)
		}
	case p.surging && pods > 1:
		// An earlier attempt has yet to go.
	case !p.available(old):
		p.replace(old) // Nothing is lost, so it need not wait its turn.
	default:
		p.waiting = append(p.waiting, old)
	}
}

func (p *planner) replace(old *member) {
	if p.surging {
		p.create = append(p.create, old.Facts.node)
	} else {
		p.remove = append(p.remove, old)
	}
}

func (p *planner) count(pods []*member, old, fresh *member) {
	if len(pods) == 0 {
		return
	}
	p.status.CurrentNumberScheduled++
	if old != nil && old.Facts.Ready || fresh != nil && fresh.Facts.Ready {
		p.status.NumberReady++
	}
	if p.available(fresh) || p.available(old) {
		p.status.NumberAvailable++
	}
	if old == nil && pods[0].Facts.hash == p.hash {
		p.status.UpdatedNumberScheduled++
	}
}
