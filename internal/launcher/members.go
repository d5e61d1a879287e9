package launcher

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
)

// maxMembers is the most apiservers that a cluster may have.
const maxMembers = 7

// changePatience is how long a change of Raft's membership is tried for.
const changePatience = 20 * time.Second

func (c *Cluster) surveyMembers(ctx context.Context, spec *Spec) []ProcessStatus {
	return c.survey(ctx, spec, spec.Role(api.RoleAPIServer), 3*time.Second)
}

// AddMember gives a running cluster another apiserver, and returns its name once it has
// caught up and votes. If that fails, it is removed again.
func (c *Cluster) AddMember(ctx context.Context) (name string, err error) {
	err = c.steering(ctx, func(spec *Spec) error {
		member, err := c.admitMember(ctx, spec, Process{})
		if err != nil {
			return err
		}
		if name, err = member.Name, c.startFresh(ctx, spec, member); err != nil {
			return errors.Join(err, c.dropMember(context.WithoutCancel(ctx), spec, member))
		}
		return c.refreshKubeconfigs(spec)
	})
	return name, err
}

// admitMember names a new member, and makes room for it in the Spec and in Raft.
func (c *Cluster) admitMember(ctx context.Context, spec *Spec, member Process) (Process, error) {
	members := spec.Role(api.RoleAPIServer)
	if len(members) >= maxMembers {
		return member, fmt.Errorf("a cluster has at most %d members", maxMembers)
	}
	if err := needQuorum(c.surveyMembers(ctx, spec)); err != nil {
		return member, err
	}
	member.Name = numbered(string(api.RoleAPIServer), numberOf(members[len(members)-1].Name)+1)
	member.Role, member.Joined = api.RoleAPIServer, true
	spec.Processes = slices.Insert(spec.Processes, len(members), member)
	if err := errors.Join(spec.assignPorts(), c.provision(spec)); err != nil {
		return member, err
	}
	// The Spec goes first, so that whatever Raft has can be named in `skiff member remove`.
	if err := c.save(spec); err != nil {
		return member, err
	}
	member = spec.Processes[len(members)]
	err := c.changeMember(ctx, spec, http.MethodPut, member)
	if err != nil {
		err = errors.Join(err, c.dropMember(context.WithoutCancel(ctx), spec, member))
	}
	return member, err
}

// RemoveMember takes an apiserver out of the cluster for good, with its data.
func (c *Cluster) RemoveMember(ctx context.Context, name string) error {
	return c.steering(ctx, func(spec *Spec) error {
		member, err := c.spareMember(ctx, spec, name)
		if err != nil {
			return err
		}
		return c.dropMember(context.WithoutCancel(ctx), spec, member)
	})
}

// ReplaceMember starts an apiserver afresh, under its name and addresses, but as a new
// member that nobody expects to remember anything. If it is cut short, it can be run again.
func (c *Cluster) ReplaceMember(ctx context.Context, name string) error {
	return c.steering(ctx, func(spec *Spec) error {
		if p, _ := spec.Process(name); spec.remote(p) {
			return fmt.Errorf("%s is on the host %s: use `skiff member remove %[1]s`, then `skiff token --role apiserver` for it to join again", name, p.Host)
		}
		member, err := c.spareMember(ctx, spec, name)
		if err != nil {
			return err
		}
		member.Joined = true
		spec.Processes[slices.Index(namesOf(spec.Processes), name)] = member
		if err := errors.Join(c.provision(spec), c.save(spec)); err != nil {
			return err
		}
		if err := c.expel(ctx, spec, member); err != nil {
			return err
		}
		if err := c.changeMember(ctx, spec, http.MethodPut, member); err != nil {
			return err
		}
		return c.startFresh(ctx, spec, member)
	})
}

// spareMember returns the named member if the cluster can do without it, and sees that it does not lead.
func (c *Cluster) spareMember(ctx context.Context, spec *Spec, name string) (Process, error) {
	members := c.surveyMembers(ctx, spec)
	if err := checkSpare(members, name); err != nil {
		return Process{}, err
	}
	member, _ := spec.Process(name)
	if leader, _ := leaderOf(members, api.RoleAPIServer); leader.Name == name {
		_ = c.callMember(ctx, member, http.MethodPost, "/handover") // An election does as well, only slower.
	}
	return member, nil
}

func needQuorum(members []ProcessStatus) error {
	if q := quorumOf(members); !q.Held {
		return fmt.Errorf("a change of members needs a quorum, and only %d of %d are ready: start the others, or if they are lost for good, use `skiff snapshot restore`", q.Ready, q.Members)
	}
	return nil
}

// checkSpare refuses a removal that would leave the others without a working majority.
func checkSpare(members []ProcessStatus, name string) error {
	others := slices.DeleteFunc(slices.Clone(members), func(p ProcessStatus) bool { return p.Name == name })
	switch left := quorumOf(others); {
	case len(others) == len(members):
		return fmt.Errorf("%s is not one of the cluster's apiservers", name)
	case len(others) == 0:
		return fmt.Errorf("%s is the only member: add another first, or if its data is lost, use `skiff snapshot restore`", name)
	case !left.Held:
		return fmt.Errorf("without %s only %d of %d members would be ready, which is no quorum: "+
			"start or remove those that are down first, or if a majority is lost for good, use `skiff snapshot restore`", name, left.Ready, left.Members)
	}
	return nil
}

// changeMember has one of the other members add or remove one.
func (c *Cluster) changeMember(ctx context.Context, spec *Spec, method string, member Process) error {
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	var last error
	err := poll(ctx, func() (bool, error) {
		statuses := c.surveyMembers(ctx, spec)
		// The leader is first to apply the change, and the others are asked only if it is the subject.
		leader, _ := leaderOf(statuses, api.RoleAPIServer)
		for _, status := range append([]ProcessStatus{leader}, statuses...) {
			if through, _ := spec.Process(status.Name); status.Ready && status.Name != member.Name {
				last = c.callMember(ctx, through, method, "/members/"+member.Peer)
				return last == nil, nil
			}
		}
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("change the members of the store: %w", errors.Join(err, last))
	}
	return nil
}

func (c *Cluster) callMember(ctx context.Context, member Process, method, path string) error {
	ctx, cancel := context.WithTimeout(ctx, changePatience/4)
	defer cancel()
	admin, err := c.Admin(member)
	if err == nil {
		_, err = admin.Call(ctx, method, path, nil)
	}
	return err
}

// expel takes a member out of Raft, and only then ends it and forgets that it ever ran.
func (c *Cluster) expel(ctx context.Context, spec *Spec, member Process) error {
	if err := c.changeMember(ctx, spec, http.MethodDelete, member); err != nil {
		return err
	}
	if err := c.Stop(ctx, member.Name); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(c.DataDir(member.Name)), os.RemoveAll(c.runPath(member.Name)))
}

func (c *Cluster) dropMember(ctx context.Context, spec *Spec, member Process) error {
	if err := c.expel(ctx, spec, member); err != nil {
		return err
	}
	spec.Processes = slices.DeleteFunc(spec.Processes, func(p Process) bool { return p.Name == member.Name })
	return errors.Join(c.save(spec), os.RemoveAll(c.CredentialsDir(member.Name)), c.refreshKubeconfigs(spec))
}

// startFresh starts a process that the cluster has made room for, and waits until it is ready.
func (c *Cluster) startFresh(ctx context.Context, spec *Spec, member Process) error {
	ctx, cancel := context.WithTimeoutCause(ctx, DefaultTimeout, fmt.Errorf("gave up after %s", DefaultTimeout))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if err := c.spawn(spec, member, fail); err != nil {
		return err
	}
	return c.awaitProcess(ctx, spec, member)
}

func (c *Cluster) awaitProcess(ctx context.Context, spec *Spec, p Process) error {
	return poll(ctx, func() (bool, error) { return c.survey(ctx, spec, []Process{p}, 5*time.Second)[0].Ready, nil })
}

// refreshKubeconfigs gives each kubeconfig that has the cluster a context for each present member.
func (c *Cluster) refreshKubeconfigs(spec *Spec) error {
	entries, err := c.kubeconfig(spec, func(p Process) string { return p.REST })
	if err != nil {
		return err
	}
	for _, path := range append([]string{c.KubeconfigPath()}, spec.Kubeconfigs...) {
		err = errors.Join(err, entries.Refresh(path))
	}
	return err
}
