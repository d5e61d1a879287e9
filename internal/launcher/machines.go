package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher/box"
	"github.com/skiff-k8s/skiff/internal/launcher/lan"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// Real nodes need machinery beneath their nodelets, each part standing on the one before:
//
//	network        the LAN, one for the cluster
//	node-2         the first process of a box
//	containerd-2   in that box, as nodelet-2 is
//
// These are not in the Spec, since they follow from its nodelets, but each has a log and a
// run record like any process. Starting one first starts whatever it stands on.

// RuntimeContainerd runs real pods.
const RuntimeContainerd = "containerd"

// The roles of the machinery, as Status shows them.
const (
	RoleNetwork    api.Role = "network"
	RoleNode       api.Role = "node"
	RoleContainerd api.Role = "containerd"
)

// Network is the name of the LAN's process.
const Network = string(RoleNetwork)

// What the first process of a box or of the LAN finds open. It writes to the first once it
// is ready. The second is the host's network namespace.
const (
	ReadyFD       = 3
	HostNetworkFD = 4
)

// boxed reports whether the launcher gives the nodes boxes.
func (s *Spec) boxed() bool { return s.Runtime == RuntimeContainerd && !s.Compose }

// LAN takes its number from the cluster's block of ports, which no other running cluster has.
func (s *Spec) LAN() lan.LAN {
	return lan.LAN{Number: byte((s.Ports - firstBlock) / blockSize), Link: fmt.Sprintf("skiff-%.8s", s.ID)}
}

// Box describes the box of the named node.
func (c *Cluster) Box(spec *Spec, node string) box.Box {
	return box.Box{Hostname: node, Dir: c.DataDir(node), Cgroup: spec.LAN().Link + "-" + node, Nameserver: lan.Nameserver}
}

func containerdOf(node string) string { return numbered(string(RoleContainerd), numberOf(node)) }

// machinery lists its parts, in an order in which they can be started.
func (s *Spec) machinery() []Process {
	if !s.boxed() {
		return nil
	}
	parts := []Process{{Name: Network, Role: RoleNetwork}}
	for _, node := range s.NodeNames() {
		parts = append(parts, Process{Name: node, Role: RoleNode, Nodes: node}, Process{Name: containerdOf(node), Role: RoleContainerd, Nodes: node})
	}
	return parts
}

func (s *Spec) withoutMachinery(names []string) []string {
	parts := namesOf(s.machinery())
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(parts, name) })
}

// resolveMachinery returns the processes that a target stands for, if it names a containerd or a real node.
func (s *Spec) resolveMachinery(target string) []string {
	for _, nodelet := range s.Role(api.RoleNodelet) {
		switch containerd := containerdOf(nodelet.Nodes); {
		case !s.boxed():
		case target == containerd:
			return []string{containerd}
		case target == nodelet.Nodes:
			return []string{target, containerd, nodelet.Name}
		}
	}
	return nil
}

// placeNodelets gives each real node's nodelet its address on the LAN.
func (s *Spec) placeNodelets() error {
	for i := range s.Processes {
		switch p := &s.Processes[i]; {
		case !s.boxed() || p.Role != api.RoleNodelet:
		case len(p.NodeNames()) > 1:
			return fmt.Errorf("real nodes come at most %d at a time: add more with `skiff node add`", maxUnpacked)
		case numberOf(p.Nodes) > lan.MaxNode:
			return fmt.Errorf("real nodes are numbered up to %d", lan.MaxNode)
		default:
			p.Admin = net.JoinHostPort(s.LAN().Node(numberOf(p.Nodes)).String(), composeAdmin)
		}
	}
	return nil
}

// addBoxFlags tells a nodelet what is where, as seen from its box.
func (s *Spec) addBoxFlags(flags map[string]string) {
	if s.boxed() {
		maps.Copy(flags, map[string]string{
			"containerd-socket": box.Socket, "cni-config-dir": box.CNIConfigDir, "host-address": s.LAN().Gateway().String(),
			"apiservers": s.LAN().Brought(flags["apiservers"]),
		})
	}
}

// powerOn starts what has stopped of the named nodes' machinery. The caller holds the lock.
func (c *Cluster) powerOn(ctx context.Context, spec *Spec, nodes ...string) error {
	if !spec.boxed() || len(nodes) == 0 {
		return nil
	}
	if err := box.Check(c.Dir, lan.Needs()...); err != nil {
		return err
	}
	if c.State(Network) == Stopped {
		if err := c.startNetwork(ctx, spec); err != nil {
			return err
		}
	}
	return inParallel(nodes, func(node string) error {
		if c.State(node) == Stopped {
			if err := c.startBox(ctx, spec, node); err != nil {
				return err
			}
		}
		if c.State(containerdOf(node)) == Stopped {
			return c.startContainerd(ctx, node)
		}
		return nil
	})
}

func inParallel(nodes []string, do func(node string) error) error {
	errs := make([]error, len(nodes))
	var wg sync.WaitGroup
	for i, node := range nodes {
		wg.Go(func() { errs[i] = do(node) })
	}
	wg.Wait()
	return cmp.Or(errs...)
}

// startNetwork also plugs in the boxes that have outlived an earlier one.
func (c *Cluster) startNetwork(ctx context.Context, spec *Spec) error {
	// It reads Nodes, Services and endpoints, which a nodelet may. No node names it, so it can touch none.
	if _, err := pki.Provision(c.PKIDir(), pki.Process{Name: Network, Role: api.RoleNodelet}); err != nil {
		return err
	}
	cmd := &exec.Cmd{Args: []string{"network"}, SysProcAttr: lan.Attributes()}
	if err := c.startFirst(ctx, Network, cmd); err != nil {
		return err
	}
	return inParallel(spec.NodeNames(), func(node string) error {
		if c.State(node) == Stopped {
			return nil
		}
		return c.plug(ctx, spec, node)
	})
}

func (c *Cluster) startBox(ctx context.Context, spec *Spec, node string) error {
	if err := errors.Join(os.MkdirAll(c.DataDir(node), 0o700), box.RemoveCgroups(c.DataDir(node))); err != nil {
		return err
	}
	if err := c.startFirst(ctx, node, &exec.Cmd{Args: []string{"box", node}, SysProcAttr: box.Attributes()}); err != nil {
		return err
	}
	return c.plug(ctx, spec, node)
}

// plug leaves no box running that is not connected.
func (c *Cluster) plug(ctx context.Context, spec *Spec, node string) error {
	if err := spec.LAN().Plug(c.incarnation(Network).PID, c.incarnation(node).PID, numberOf(node)); err != nil {
		return errors.Join(fmt.Errorf("connect %s: %w", node, err), c.Kill(context.WithoutCancel(ctx), node))
	}
	return nil
}

// startFirst runs a command of skiff's as the first process of new namespaces, and waits until it is ready.
func (c *Cluster) startFirst(ctx context.Context, name string, cmd *exec.Cmd) (err error) {
	if cmd.Path, err = c.Program(api.RoleGateway); err != nil {
		return err
	}
	hostNetwork, err := os.Open("/proc/self/ns/net")
	if err != nil {
		return err
	}
	defer hostNetwork.Close()
	ready, readyEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	cmd.Args = slices.Concat([]string{cmd.Path}, cmd.Args, []string{"--name=" + c.Name})
	cmd.Dir, cmd.Env, cmd.ExtraFiles = c.Dir, c.environment(), []*os.File{readyEnd, hostNetwork}
	exited := make(chan error, 1)
	if err := errors.Join(c.launch(name, cmd, usualSlack, func(err error) { exited <- err }), readyEnd.Close()); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = ready.SetReadDeadline(time.Now()) })()
	switch _, err := ready.Read(make([]byte, 1)); {
	case errors.Is(err, io.EOF):
		return <-exited
	case err != nil:
		return errors.Join(fmt.Errorf("start %s: %w", name, cmp.Or(context.Cause(ctx), err)), c.Kill(context.WithoutCancel(ctx), name))
	}
	return nil
}

func (c *Cluster) startContainerd(ctx context.Context, node string) error {
	args, err := box.Containerd(c.DataDir(node))
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if err := c.launchIn(node, containerdOf(node), args, fail); err != nil {
		return err
	}
	if err := box.Prime(ctx, c.socket(node)); err != nil { // the next start must not take it for primed
		return errors.Join(cmp.Or(context.Cause(ctx), err), c.Kill(context.WithoutCancel(ctx), containerdOf(node)))
	}
	return nil
}

func (c *Cluster) socket(node string) string { return box.Reach(c.incarnation(node).PID, box.Socket) }

// launchIn is launch, inside a node's box.
func (c *Cluster) launchIn(node, name string, args []string, exited func(error)) error {
	if err := errors.Join(c.refuse(Stopped, []string{node}), c.refuse(Frozen, []string{node})); err != nil {
		return err
	}
	log, offset, err := c.openLog(name)
	if err != nil {
		return err
	}
	_ = log.Close()
	pid, wait, err := box.Spawn(c.incarnation(node).PID, args, c.environment(), c.LogPath(name))
	if err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	return c.record(name, incarnation{PID: pid, LogOffset: offset}, wait, exited)
}

// startMachinery starts what the named processes are or stand on, and returns those of them that are in the Spec.
func (c *Cluster) startMachinery(ctx context.Context, spec *Spec, names []string) ([]string, error) {
	var nodes []string
	for _, p := range slices.Concat(spec.machinery(), spec.Role(api.RoleNodelet)) {
		if slices.Contains(names, p.Name) && c.State(p.Name) == Stopped && p.Nodes != "" && !slices.Contains(nodes, p.Nodes) {
			nodes = append(nodes, p.Nodes)
		}
	}
	return spec.withoutMachinery(names), c.powerOn(ctx, spec, nodes...)
}

// powerOff ends those parts of the machinery, with every pod on them, and clears up after them.
// It needs no Spec, so a cluster whose Spec is damaged can still be deleted.
func (c *Cluster) powerOff(ctx context.Context, names ...string) error {
	if err := c.Kill(ctx, names...); err != nil {
		return err
	}
	var err error
	for _, name := range names {
		err = errors.Join(err, box.RemoveCgroups(c.DataDir(name)))
	}
	if spec, damaged := c.Spec(); damaged == nil && spec.boxed() && slices.Contains(names, Network) {
		err = errors.Join(err, spec.LAN().RemoveLink())
	}
	return err
}

// discardNodes ends the named nodes' boxes, if they have any, and removes their disks.
func (c *Cluster) discardNodes(ctx context.Context, spec *Spec, nodes []string) error {
	if !spec.boxed() {
		return nil
	}
	if err := c.powerOff(ctx, nodes...); err != nil {
		return err
	}
	var err error
	for _, node := range nodes {
		err = errors.Join(err, os.RemoveAll(c.DataDir(node)), os.RemoveAll(c.runPath(node)), os.RemoveAll(c.runPath(containerdOf(node))))
	}
	return err
}

// machineryStatus is what the operating system says of each part.
func (c *Cluster) machineryStatus(spec *Spec) (statuses []ProcessStatus) {
	for _, p := range spec.machinery() {
		run := c.incarnation(p.Name)
		status := ProcessStatus{State: run.state(), Nodes: p.Nodes}
		status.Name, status.Role, status.Ready = p.Name, p.Role, status.State == Running
		if status.State != Stopped {
			status.PID = run.PID
		}
		statuses = append(statuses, status)
	}
	return statuses
}
