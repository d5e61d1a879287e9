package launcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/config"
)

// AddNodes gives a running cluster more nodes, on new nodelets, and returns their names
// once they are Ready. If that fails, they are removed again.
func (c *Cluster) AddNodes(ctx context.Context, count int) (nodes []string, err error) {
	var nodelets []Process
	err = c.Edit(ctx, func(spec *Spec) (err error) {
		if !c.majorityRuns(spec) {
			return errors.New("too few apiservers are running for a node to register: bring the cluster up first")
		}
		if nodelets, err = spec.addNodes(count); err != nil {
			return err
		}
		return c.provision(spec)
	})
	if err != nil {
		return nil, err
	}
	nodes = nodesOf(nodelets)
	statuses, err := c.Start(ctx, namesOf(nodelets)...)
	for _, p := range statuses {
		if err == nil && !p.Ready {
			err = c.withLog(p.Name, fmt.Errorf("%s is not ready (%s)", p.Name, p.NotReady))
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.RemoveNodes(context.WithoutCancel(ctx), nodes...))
	}
	return nodes, nil
}

// addNodes returns the nodelets that it adds. No name is used twice, so a new node is
// never taken for a removed one whose Node and pods have yet to be deleted.
func (s *Spec) addNodes(count int) ([]Process, error) {
	if room := config.MaxNodes - s.LastNode; count < 1 || count > room {
		return nil, fmt.Errorf("from 1 to %d nodes can be added, not %d", room, count)
	}
	nodelets := packNodes(s.LastNodelet+1, s.LastNode+1, count)
	s.LastNode, s.LastNodelet = s.LastNode+count, s.LastNodelet+len(nodelets)
	at := slices.IndexFunc(s.Processes, func(p Process) bool { return p.Role == api.RoleGateway })
	if at < 0 {
		at = len(s.Processes)
	}
	s.Processes = slices.Insert(s.Processes, at, nodelets...)
	return nodelets, s.assignPorts()
}

// RemoveNodes takes machines away for good. The cloud controller then deletes their Nodes.
//
// Their pods will be started elsewhere, StatefulSets' too. So each nodelet is ended before
// the inventory says that its node is gone. One that has other nodes is then started again,
// and takes up their pods. TestNodesAreAddedAndRemoved guards this.
func (c *Cluster) RemoveNodes(ctx context.Context, nodes ...string) error {
	var restart []string
	err := c.steering(ctx, func(spec *Spec) error {
		hosts := slices.DeleteFunc(spec.Role(api.RoleNodelet), func(p Process) bool { return !slices.Contains(nodes, p.Nodes) })
		if err := c.requireSilent(ctx, spec, hosts); err != nil {
			return err
		}
		emptied, shrunk, err := spec.removeNodes(nodes)
		if err != nil {
			return err
		}
		restart = slices.DeleteFunc(slices.Clone(shrunk), func(name string) bool { return c.State(name) == Stopped })
		if err := c.Stop(context.WithoutCancel(ctx), append(shrunk, emptied...)...); err != nil {
			return err
		}
		if err := c.discardNodes(context.WithoutCancel(ctx), spec, nodes); err != nil {
			return err
		}
		if err := c.save(spec); err != nil {
			return err
		}
		for _, name := range emptied {
			err = errors.Join(err, os.RemoveAll(c.DataDir(name)), os.RemoveAll(c.CredentialsDir(name)), os.RemoveAll(c.runPath(name)))
		}
		return err
	})
	if len(restart) > 0 {
		_, startErr := c.Start(context.WithoutCancel(ctx), restart...)
		err = errors.Join(err, startErr)
	}
	return err
}

// removeNodes names the nodelets that it drops, and those that it leaves with fewer nodes.
func (s *Spec) removeNodes(nodes []string) (emptied, shrunk []string, err error) {
	doomed, present := sets.New(nodes...), s.NodeNames()
	if unknown := doomed.Difference(sets.New(present...)); len(unknown) > 0 {
		return nil, nil, fmt.Errorf("the cluster has no node %s: its nodes are %q", sets.List(unknown)[0], config.FormatNodes(present))
	}
	for i := range s.Processes {
		p := &s.Processes[i]
		switch left := config.FormatNodes(slices.DeleteFunc(p.NodeNames(), doomed.Has)); left {
		case p.Nodes:
		case "":
			emptied = append(emptied, p.Name)
		default:
			p.Nodes, shrunk = left, append(shrunk, p.Name)
		}
	}
	s.Processes = slices.DeleteFunc(s.Processes, func(p Process) bool { return slices.Contains(emptied, p.Name) })
	return emptied, shrunk, nil
}

// AwaitNodesGone waits a while for the named Nodes to be deleted, and reports whether they were.
func (c *Cluster) AwaitNodesGone(ctx context.Context, nodes ...string) bool {
	spec, err := c.Spec()
	if err != nil || !c.majorityRuns(spec) || len(c.inState(spec.Role(api.RoleControllerManager), Running)) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, readyPatience)
	defer cancel()
	members := spec.Role(api.RoleAPIServer)
	return poll(ctx, func() (bool, error) {
		for len(nodes) > 0 && c.lacksNode(ctx, members[0], nodes[0]) {
			nodes = nodes[1:]
		}
		members = append(members[1:], members[0]) // That one may be dead or frozen.
		return len(nodes) == 0, nil
	}) == nil
}

// lacksNode reports whether an apiserver says that there is no such Node.
func (c *Cluster) lacksNode(ctx context.Context, member Process, node string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	rest, err := c.client(member.Name, member.REST)
	if err != nil {
		return false
	}
	answer, err := rest.Call(ctx, http.MethodGet, "/api/v1/nodes?fieldSelector=metadata.name%3D"+node, nil)
	var list struct{ Items []struct{} }
	return err == nil && json.Unmarshal(answer, &list) == nil && len(list.Items) == 0
}
