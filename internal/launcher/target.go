package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// Resolve turns targets into the names of processes. A target is one of:
//
//	scheduler-2        a process
//	scheduler/leader   the present leader of a role; an election under way is waited for
//	scheduler/all      every process of a role
//	node-2             the nodelet of that node, if it hosts no other; of a real node, all that runs on it
//	containerd-2       the containerd of a real node
func (c *Cluster) Resolve(ctx context.Context, targets ...string) ([]string, error) {
	return c.ResolveFallen(ctx, "", targets...)
}

// ResolveFallen is Resolve for undoing a fault. The victim of `kill scheduler/leader`
// leads no longer, so here ROLE/leader means the role's process in the fallen state.
func (c *Cluster) ResolveFallen(ctx context.Context, fallen State, targets ...string) ([]string, error) {
	spec, err := c.Spec()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, target := range targets {
		found, err := c.resolve(ctx, spec, fallen, target)
		if err != nil {
			return nil, err
		}
		for _, name := range found {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

func (c *Cluster) resolve(ctx context.Context, spec *Spec, fallen State, target string) ([]string, error) {
	if _, ok := spec.Process(target); ok {
		return []string{target}, nil
	}
	if names := spec.resolveMachinery(target); names != nil {
		return names, nil
	}
	roleName, which, _ := strings.Cut(target, "/")
	role := api.Role(roleName)
	replicas := spec.Role(role)
	switch {
	case len(replicas) == 0:
		return spec.resolveNode(target)
	case which == "all":
		return namesOf(replicas), nil
	case which == "leader" && Elects(role):
		return c.resolveLeader(ctx, spec, replicas, fallen)
	}
	choices := slices.DeleteFunc(spec.Targets(), func(choice string) bool { return !strings.HasPrefix(choice, roleName) })
	return nil, fmt.Errorf("%q is not a target: choose from %s", target, strings.Join(choices, ", "))
}

// Targets lists the targets that name processes and roles.
func (s *Spec) Targets() []string {
	targets := namesOf(s.Processes)
	if parts := s.machinery(); parts != nil {
		targets = append(targets, namesOf(parts[1:])...) // The network is no target.
	}
	for _, role := range Roles {
		if Elects(role) {
			targets = append(targets, string(role)+"/leader")
		}
		if role != api.RoleGateway {
			targets = append(targets, string(role)+"/all")
		}
	}
	return targets
}

func (s *Spec) resolveNode(target string) ([]string, error) {
	for _, nodelet := range s.Role(api.RoleNodelet) {
		if nodelet.Nodes == target {
			return []string{nodelet.Name}, nil
		}
		if slices.Contains(nodelet.NodeNames(), target) {
			return nil, fmt.Errorf("%s shares a process with other nodes: %s hosts %s", target, nodelet.Name, nodelet.Nodes)
		}
	}
	return nil, fmt.Errorf("%q is not a target: choose ROLE/leader, ROLE/all or one of %s", target, strings.Join(namesOf(s.Processes), ", "))
}

func (c *Cluster) resolveLeader(ctx context.Context, spec *Spec, replicas []Process, fallen State) (names []string, err error) {
	role := replicas[0].Role
	var profile timings.Profile
	if err := profile.Set(spec.Timings); err != nil {
		return nil, err
	}
	leaderless := fmt.Errorf("no %s leads now: name a process, such as %s", role, replicas[0].Name)
	ctx, cancel := context.WithTimeoutCause(ctx, profile.Lease+5*time.Second, leaderless)
	defer cancel()
	err = poll(ctx, func() (bool, error) {
		statuses := c.survey(ctx, spec, replicas, statusPatience)
		for _, p := range statuses {
			if p.State == fallen {
				names = append(names, p.Name)
			}
		}
		if len(names) > 1 {
			return false, errors.New(strings.Join(names, " and ") + " are " + string(fallen) + ": name one, or " + string(role) + "/all")
		}
		if leader, ok := leaderOf(statuses, role); ok && names == nil {
			names = []string{leader.Name}
		}
		if names == nil && !slices.ContainsFunc(statuses, func(p ProcessStatus) bool { return p.State == Running || p.State == Isolated }) {
			return false, leaderless
		}
		return names != nil, nil
	})
	return names, err
}
