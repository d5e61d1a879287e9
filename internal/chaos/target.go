package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

var errNoVictim = errors.New("no process is left for it to hit")

// aim is what a step's targets are resolved against.
type aim struct {
	step Step
	// same are the victims of the step around it. avoid are not to be chosen by ROLE/any or others.
	same, avoid []string
}

// resolve turns targets into processes. Besides the launcher's, a target is one of:
//
//	all                  every process
//	same                 the victims of the step around this one
//	others               the apiservers that are not this step's victims
//	ROLE/any             one process of the role, chosen by the seed
//	apiserver/minority   the Raft leader and others, as many as the quorum can spare
//	apiserver/majority   one more than that
func (l *lab) resolve(ctx context.Context, targets string, a aim) (names []string, err error) {
	for _, target := range targetsIn(targets) {
		role, which, _ := strings.Cut(target, "/")
		var found []string
		switch candidates := l.sound(api.Role(role), a.avoid); {
		case target == "all":
			found = l.sound("", nil)
		case target == "same":
			found = a.same
		case target == "others":
			found = l.sound(api.RoleAPIServer, a.avoid)
		case which == "any" && len(candidates) > 0:
			found = []string{candidates[a.step.pick%len(candidates)]}
		case which == "any":
		case which == "minority" || which == "majority":
			count := len(l.spec.Role(api.RoleAPIServer)) / 2
			if which == "majority" {
				count++
			}
			leader, _ := l.cluster.Resolve(ctx, "apiserver/leader")
			found = append(leader, l.sound(api.RoleAPIServer, leader)...)
			found = found[:min(count, len(found))]
		case which == "leader" && a.step.drawn && len(a.avoid) > 0:
			// Amid other faults there may be no leader to wait for.
			status, _ := l.cluster.Status(ctx)
			if leader, ok := status.Leader(api.Role(role)); ok && slices.Contains(candidates, leader.Name) {
				found = []string{leader.Name}
			} else if len(candidates) > 0 {
				found = candidates[:1]
			}
		default:
			if found, err = l.cluster.Resolve(ctx, target); err != nil {
				return nil, err
			}
		}
		for _, name := range found {
			if !slices.Contains(names, name) && l.cluster.State(name) == launcher.Running && (!a.step.drawn || !slices.Contains(a.avoid, name)) {
				names = append(names, name)
			}
		}
	}
	if names == nil {
		return nil, errNoVictim
	}
	return names, nil
}

// sound names the running processes of a role, or of all if it is empty, but those to avoid.
func (l *lab) sound(role api.Role, avoid []string) (names []string) {
	for _, p := range l.spec.Processes {
		if (role == "" || p.Role == role) && !slices.Contains(avoid, p.Name) && l.cluster.State(p.Name) == launcher.Running {
			names = append(names, p.Name)
		}
	}
	return names
}

// checkTargets fails if a step names something that the cluster does not have.
func checkTargets(spec *launcher.Spec, steps []Step) error {
	known := slices.Concat(spec.Targets(), spec.NodeNames(), []string{"all", "same", "others", "apiserver/minority", "apiserver/majority"})
	for _, role := range launcher.Roles {
		known = append(known, string(role)+"/any")
	}
	return walk(steps, "step ", func(step Step, _ bool) error {
		_, targets, _ := step.fault()
		for _, target := range targetsIn(targets + " " + step.From) {
			if !slices.Contains(known, target) {
				return fmt.Errorf("%q is not a target in this cluster: use a process such as scheduler-2, a node, ROLE/leader, ROLE/any or ROLE/all", target)
			}
		}
		return nil
	})
}
