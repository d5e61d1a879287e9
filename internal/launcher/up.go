package launcher

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/atomicfile"
	"github.com/skiff-k8s/skiff/internal/config"
	"github.com/skiff-k8s/skiff/internal/launcher/kubeconfig"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// DefaultTimeout is how long Up waits for a cluster unless it is told otherwise.
const DefaultTimeout = 2 * time.Minute

// Launch says how Up is to go about it.
type Launch struct {
	Timeout time.Duration
	// Kubeconfig is a file of the user's to merge the cluster into, if it is set.
	Kubeconfig string
	// Progress, if set, is told of each step as it begins, and again with its outcome.
	Progress func(text string, done bool)
}

func (l Launch) report(done bool, format string, args ...any) {
	if l.Progress != nil {
		l.Progress(fmt.Sprintf(format, args...), done)
	}
}

// Up creates the cluster if need be, and starts or thaws whatever is not running. It
// returns once every process is ready and every role has a leader. If it fails, it
// ends the processes that it started, and removes the cluster if it created it.
func (c *Cluster) Up(ctx context.Context, options Options, launch Launch) (err error) {
	if err := options.check(); err != nil {
		return err
	}
	timeout := cmp.Or(launch.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s", timeout))
	defer cancel()
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return fmt.Errorf("make the cluster's folder: %w", err)
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	spec, err := c.Spec()
	switch {
	case errors.Is(err, ErrNoCluster):
		if _, err := os.Stat(c.DataDir("")); err == nil {
			return fmt.Errorf("%s has data but no cluster.json: restore that file, or delete the cluster", c.Dir)
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, os.RemoveAll(c.Dir))
			}
		}()
		spec, err = c.create(options)
	case err == nil:
		err = c.resume(spec, options)
	}
	if err != nil {
		return err
	}
	if launch.Kubeconfig != "" && !slices.Contains(spec.Kubeconfigs, launch.Kubeconfig) {
		spec.Kubeconfigs = append(spec.Kubeconfigs, launch.Kubeconfig)
	}
	if err := c.save(spec); err != nil {
		return err
	}
	return c.bringUp(ctx, spec, launch)
}

func (c *Cluster) create(options Options) (*Spec, error) {
	spec := plan(options)
	if len(options.Config) > 0 {
		if err := checkConfig(options.Config, spec.NodeNames()); err != nil {
			return nil, fmt.Errorf("--config: %w", err)
		}
		if err := atomicfile.Write(c.configPath(), options.Config, 0o600); err != nil {
			return nil, err
		}
	}
	c.Close()
	block, claim, err := c.Home.claimBlock()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	spec.Ports, c.claim = block, claim
	return spec, spec.assignPorts()
}

func checkConfig(content []byte, nodes []string) error {
	file, err := config.Parse(content)
	if err != nil {
		return err
	}
	sorted := slices.Sorted(slices.Values(nodes))
	for _, name := range file.Named() {
		if _, found := slices.BinarySearch(sorted, name); !found {
			return fmt.Errorf("it names %s, but the cluster's nodes are %s: change the name, or --nodes", name, config.FormatNodes(nodes))
		}
	}
	return nil
}

// resume checks that the options fit an existing cluster. Only the timings may change.
func (c *Cluster) resume(spec *Spec, o Options) error {
	differs := func(has any, remedy string) error {
		return fmt.Errorf("cluster %q exists, with %v: %s", c.Name, has, remedy)
	}
	const startOver = "delete it first, or choose another --name"
	nodes, members := len(spec.NodeNames()), len(spec.Role(api.RoleAPIServer))
	kept, _ := os.ReadFile(c.configPath())
	switch {
	case spec.Compose:
		return differs("its processes run by Docker Compose", "use `docker compose up` on the host")
	case o.Nodes != 0 && o.Nodes != nodes:
		return differs(fmt.Sprint("--nodes ", nodes), "change that with `skiff node add` or `skiff node remove`, or delete it first")
	case o.Members != 0 && o.Members != members:
		return differs(fmt.Sprint("--members ", members), "change that with `skiff member add` or `skiff member remove`, or delete it first")
	case o.Listen != "" && o.Listen != cmp.Or(spec.Host, spec.Listen):
		return differs("its address "+cmp.Or(spec.Host, spec.Listen, "on loopback"), startOver)
	case o.Runtime != "" && o.Runtime != spec.Runtime:
		return differs("--runtime "+spec.Runtime, startOver)
	case o.Config != nil && !bytes.Equal(o.Config, kept):
		return differs("another --config", startOver)
	case o.Timings != "" && o.Timings != spec.Timings:
		if len(spec.local(spec.Processes)) < len(spec.Processes) {
			return differs("--timings "+spec.Timings, "its other hosts would keep those")
		}
		if len(c.inState(spec.Processes, Stopped)) < len(spec.Processes) {
			return differs("--timings "+spec.Timings, "all its processes must use the same, so take it down first")
		}
		spec.Timings = o.Timings
	}
	return nil
}

func (c *Cluster) provision(spec *Spec) error {
	if spec.joined() {
		return errJoinedHost
	}
	processes := make([]pki.Process, len(spec.Processes))
	for i, p := range spec.Processes {
		processes[i] = pki.Process{Name: p.Name, Role: p.Role, IP: net.ParseIP(cmp.Or(p.Host, spec.Listen))}
	}
	_, err := pki.Provision(c.PKIDir(), processes...)
	return errors.Join(err, c.makeDashboardToken())
}

// bringUp starts all stopped processes at once: each waits for what it needs by itself.
func (c *Cluster) bringUp(ctx context.Context, spec *Spec, launch Launch) (err error) {
	stopped := c.inState(spec.local(spec.Processes), Stopped)
	for _, p := range stopped {
		_, err := c.Program(p.Role)
		if err = cmp.Or(err, checkPorts(p)); err != nil {
			return err
		}
	}
	if err := c.provision(spec); err != nil && !spec.joined() {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	started := namesOf(append(c.inState(spec.machinery(), Stopped), stopped...))
	defer func() {
		if err != nil {
			err = errors.Join(err, c.powerOff(context.WithoutCancel(ctx), started...))
		}
	}()
	if err := c.Thaw(ctx, namesOf(c.inState(append(spec.machinery(), spec.Processes...), Frozen))...); err != nil {
		return err
	}
	if err := c.healAll(ctx, spec); err != nil {
		return err
	}
	if err := c.powerOn(ctx, spec, spec.NodeNames()...); err != nil {
		return err
	}
	for _, p := range stopped {
		if err := c.spawn(spec, p, fail); err != nil {
			return err
		}
	}
	if err := c.mergeKubeconfig(spec, c.KubeconfigPath()); err != nil && !spec.joined() {
		return err
	}
	// Asking one role at a time leaves the CPU to the processes that are starting.
	for _, role := range Roles {
		if err := c.awaitReady(ctx, spec, spec.local(spec.Role(role)), launch); err != nil {
			return err
		}
	}
	if launch.Kubeconfig == "" || spec.joined() {
		return nil
	}
	return c.mergeKubeconfig(spec, launch.Kubeconfig)
}

// awaitReady waits until the processes, all of one role, are ready and have a leader.
func (c *Cluster) awaitReady(ctx context.Context, spec *Spec, processes []Process, launch Launch) error {
	if len(processes) == 0 {
		return nil
	}
	role := processes[0].Role
	launch.report(false, "%s", awaited[role])
	var statuses []ProcessStatus
	var laggard ProcessStatus
	laggard.Name, laggard.NotReady = processes[0].Name, "does not answer"
	err := poll(ctx, func() (bool, error) {
		latest := c.survey(ctx, spec, processes, 5*time.Second)
		if ctx.Err() != nil {
			return false, nil
		}
		statuses, laggard = latest, ProcessStatus{}
		if i := slices.IndexFunc(statuses, func(p ProcessStatus) bool { return !p.Ready }); i >= 0 {
			laggard = statuses[i]
			return false, nil
		}
		_, led := leaderOf(statuses, role)
		// An apiserver is ready only with a leader, which may be on another host.
		return led || !Elects(role) || role == api.RoleAPIServer && len(processes) < len(spec.Role(role)), nil
	})
	switch timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded); {
	case err == nil:
		launch.report(true, "%s", outcome(processes, statuses))
	case timedOut && laggard.Name != "":
		err = c.withLog(laggard.Name, fmt.Errorf("%w: %s is not ready (%s)", err, laggard.Name, cmp.Or(laggard.NotReady, string(laggard.State))))
	case timedOut:
		err = c.withLog(processes[0].Name, fmt.Errorf("%w: %s knows of no leader", err, processes[0].Name))
	}
	return err
}

var awaited = map[api.Role]string{
	api.RoleAPIServer:         "Forming the quorum",
	api.RoleScheduler:         "Electing a scheduler",
	api.RoleControllerManager: "Electing a controller-manager",
	api.RoleNodelet:           "Registering the nodes",
	api.RoleGateway:           "Opening the gateway",
}

func outcome(processes []Process, statuses []ProcessStatus) string {
	role := processes[0].Role
	leader, _ := leaderOf(statuses, role)
	switch role {
	case api.RoleNodelet:
		return Count(len(nodesOf(processes)), "node") + " Ready"
	case api.RoleGateway:
		return "gateway at " + statuses[0].Endpoint
	}
	if leader.Name == "" {
		return Count(len(processes), string(role)) + " ready on this host"
	}
	return Count(len(processes), string(role)) + ", led by " + leader.Name
}

// Count words a number of things: "1 node", "3 nodes".
func Count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

// Kubeconfig returns the administrator's kubeconfig entries, for use on the host.
func (c *Cluster) Kubeconfig() (kubeconfig.Cluster, error) {
	spec, err := c.Spec()
	if err != nil {
		return kubeconfig.Cluster{}, err
	}
	return c.kubeconfig(spec, func(p Process) string { return cmp.Or(p.Published, p.REST) })
}

func (c *Cluster) kubeconfig(spec *Spec, address func(Process) string) (kubeconfig.Cluster, error) {
	if spec.joined() {
		return kubeconfig.Cluster{}, errJoinedHost
	}
	servers := []kubeconfig.Server{{Address: address(spec.Front())}}
	for _, member := range spec.Role(api.RoleAPIServer) {
		servers = append(servers, kubeconfig.Server{Name: member.Name, Address: address(member)})
	}
	return kubeconfig.New(c.Name, c.CredentialsDir(pki.Admin), servers)
}

func (c *Cluster) mergeKubeconfig(spec *Spec, path string) error {
	entries, err := c.kubeconfig(spec, func(p Process) string { return p.REST })
	if err != nil {
		return err
	}
	return entries.MergeInto(path)
}
