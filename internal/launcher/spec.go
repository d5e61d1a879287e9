package launcher

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/config"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const specFormat = 1

// Roles lists the roles in the order in which processes are shown.
var Roles = []api.Role{api.RoleAPIServer, api.RoleScheduler, api.RoleControllerManager, api.RoleNodelet, api.RoleGateway}

// Elects reports whether the processes of a role have a leader.
func Elects(role api.Role) bool {
	return role == api.RoleAPIServer || role == api.RoleScheduler || role == api.RoleControllerManager
}

// RuntimeFake runs pods that are only pretended.
const RuntimeFake = "fake"

// Runtimes lists what nodes can run pods with.
var Runtimes = []string{RuntimeFake, RuntimeContainerd}

const (
	// DefaultNodes is how many nodes a cluster has unless it is told.
	DefaultNodes = 3
	// DefaultMembers is the fewest that survive a failure.
	DefaultMembers  = 3
	defaultReplicas = 3

	// Up to maxUnpacked nodes get a nodelet each. More share packedNodelets.
	maxUnpacked, packedNodelets = 8, 3
)

// Spec is what a cluster consists of.
type Spec struct {
	Format int `json:"format"`
	// ID tells this cluster's etcd members from those of any other.
	ID      string `json:"id"`
	Timings string `json:"timings"`
	Runtime string `json:"runtime"`
	// Compose is set if Docker Compose, not the launcher, runs the processes.
	Compose bool `json:"compose,omitempty"`
	// Listen is the first host's IP address, if the cluster takes others.
	Listen string `json:"listen,omitempty"`
	// Host is this host's IP address, if it has joined the cluster of another.
	Host string `json:"host,omitempty"`
	// Ports is the first of the block of ports that the cluster owns.
	Ports int `json:"ports,omitempty"`
	// LastNode and LastNodelet are the highest numbers that any have had.
	LastNode    int `json:"lastNode"`
	LastNodelet int `json:"lastNodelet"`
	// Flags adds to or replaces the flags of a role's processes, or of one by name.
	Flags map[string]map[string]string `json:"flags,omitempty"`
	// Restored is the revision at which the last restore began the store.
	Restored int64 `json:"restored,omitempty"`
	// Kubeconfigs are the user's files that the cluster has been merged into.
	Kubeconfigs []string  `json:"kubeconfigs,omitempty"`
	Processes   []Process `json:"processes"`
}

// Process is one of a cluster's processes. Its addresses are HOST:PORT.
type Process struct {
	Name  string   `json:"name"`
	Role  api.Role `json:"role"`
	Admin string   `json:"admin"`
	// REST is where an apiserver or the gateway takes Kubernetes requests.
	REST string `json:"rest,omitempty"`
	// Published is REST as seen from outside Docker.
	Published string `json:"published,omitempty"`
	GRPC      string `json:"grpc,omitempty"`
	Peer      string `json:"peer,omitempty"`
	// Host is the IP address of the joined host that it runs on. It is empty for the first host.
	Host string `json:"host,omitempty"`
	// Joined is set on an apiserver that was added to the running cluster.
	Joined bool `json:"joined,omitempty"`
	// Dashboard is where the gateway serves it, and PublishedDashboard the same from outside Docker.
	Dashboard          string `json:"dashboard,omitempty"`
	PublishedDashboard string `json:"publishedDashboard,omitempty"`
	// Nodes are those that a nodelet hosts, as config.ParseNodes reads them.
	Nodes string `json:"nodes,omitempty"`
}

// addresses returns the addresses that a process of this role listens on.
func (p *Process) addresses() []*string {
	switch p.Role {
	case api.RoleAPIServer:
		return []*string{&p.REST, &p.GRPC, &p.Peer, &p.Admin}
	case api.RoleGateway:
		return []*string{&p.REST, &p.Admin, &p.Dashboard}
	}
	return []*string{&p.Admin}
}

// NodeNames lists the nodes that the process hosts.
func (p Process) NodeNames() []string {
	names, _ := config.ParseNodes(p.Nodes)
	return names
}

// Role returns the processes of one role.
func (s *Spec) Role(role api.Role) []Process {
	return slices.DeleteFunc(slices.Clone(s.Processes), func(p Process) bool { return p.Role != role })
}

// Process returns the process with that name.
func (s *Spec) Process(name string) (Process, bool) {
	if i := slices.IndexFunc(s.Processes, func(p Process) bool { return p.Name == name }); i >= 0 {
		return s.Processes[i], true
	}
	return Process{}, false
}

// Front is where clients go: the gateway, or the first apiserver if there is none.
func (s *Spec) Front() Process {
	return append(s.Role(api.RoleGateway), s.Role(api.RoleAPIServer)...)[0]
}

// SetFlag sets one of Flags.
func (s *Spec) SetFlag(processOrRole, flag, value string) {
	if s.Flags == nil {
		s.Flags = map[string]map[string]string{}
	}
	if s.Flags[processOrRole] == nil {
		s.Flags[processOrRole] = map[string]string{}
	}
	s.Flags[processOrRole][flag] = value
}

// NodeNames lists all the cluster's nodes.
func (s *Spec) NodeNames() []string { return nodesOf(s.Processes) }

func nodesOf(processes []Process) (names []string) {
	for _, p := range processes {
		names = append(names, p.NodeNames()...)
	}
	return names
}

// Options describe the cluster that Up is to create. A zero field means the default
// for a new cluster, and whatever it already has for an existing one.
type Options struct {
	Nodes   int
	Members int
	// Replicas is how many schedulers there are, and how many controller-managers.
	Replicas int
	Runtime  string
	Timings  string
	// Listen is an IP address of this host, at which apiservers and nodelets listen instead of loopback.
	Listen string
	// Config is the content of a cluster file.
	Config []byte
	// Without leaves out every process of these roles.
	Without []api.Role
	// Flags becomes Spec.Flags.
	Flags map[string]map[string]string
}

func (o Options) check() error {
	if o.Listen != "" {
		if cmp.Or(o.Runtime, RuntimeFake) != RuntimeFake {
			return fmt.Errorf("--listen needs fake nodes: the network of --runtime %s does not reach other hosts", o.Runtime)
		}
		if err := checkListen(o.Listen); err != nil {
			return err
		}
	}
	for _, role := range o.Without {
		if role == api.RoleAPIServer || !slices.Contains(Roles, role) {
			return fmt.Errorf("%q is not a role that a cluster can do without", role)
		}
	}
	switch {
	case o.Nodes < 0 || o.Nodes > config.MaxNodes:
		return fmt.Errorf("--nodes must be from 1 to %d, not %d", config.MaxNodes, o.Nodes)
	case !slices.Contains([]int{0, 1, 3, 5, 7}, o.Members):
		return fmt.Errorf("--members must be 1, 3, 5 or 7, not %d: an even number survives no more failures than the odd one below it", o.Members)
	case o.Runtime != "" && !slices.Contains(Runtimes, o.Runtime):
		return fmt.Errorf("unknown runtime %q: choose %s", o.Runtime, strings.Join(Runtimes, " or "))
	case o.Timings != "":
		return new(timings.Profile).Set(o.Timings)
	}
	return nil
}

// plan lays out a new cluster, without addresses.
func plan(o Options) *Spec {
	spec := &Spec{
		Format: specFormat, ID: strings.ToLower(rand.Text()), Flags: o.Flags, Listen: o.Listen,
		Timings: cmp.Or(o.Timings, timings.Lab.Name), Runtime: cmp.Or(o.Runtime, RuntimeFake),
	}
	replicate := func(role api.Role, count int) {
		for i := range count {
			spec.Processes = append(spec.Processes, Process{Name: numbered(string(role), i+1), Role: role})
		}
	}
	replicate(api.RoleAPIServer, cmp.Or(o.Members, DefaultMembers))
	replicate(api.RoleScheduler, cmp.Or(o.Replicas, defaultReplicas))
	replicate(api.RoleControllerManager, cmp.Or(o.Replicas, defaultReplicas))
	spec.Processes = append(spec.Processes, packNodes(1, 1, cmp.Or(o.Nodes, DefaultNodes))...)
	spec.Processes = append(spec.Processes, Process{Name: string(api.RoleGateway), Role: api.RoleGateway})
	spec.Processes = slices.DeleteFunc(spec.Processes, func(p Process) bool { return slices.Contains(o.Without, p.Role) })
	spec.LastNode, spec.LastNodelet = len(spec.NodeNames()), len(spec.Role(api.RoleNodelet))
	return spec
}

// packNodes shares count nodes out among nodelets. Both are numbered on from the given first.
func packNodes(firstNodelet, firstNode, count int) []Process {
	nodelets := make([]Process, count)
	if count > maxUnpacked {
		nodelets = nodelets[:packedNodelets]
	}
	for i := range nodelets {
		var names []string
		for n := i * count / len(nodelets); n < (i+1)*count/len(nodelets); n++ {
			names = append(names, numbered("node", firstNode+n))
		}
		nodelets[i] = Process{Name: numbered(string(api.RoleNodelet), firstNodelet+i), Role: api.RoleNodelet, Nodes: config.FormatNodes(names)}
	}
	return nodelets
}

func numbered(prefix string, n int) string { return prefix + "-" + strconv.Itoa(n) }

// numberOf is the inverse of numbered. It is zero for a name with no number.
func numberOf(name string) int {
	n, _ := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
	return n
}

func namesOf(processes []Process) []string {
	names := make([]string, len(processes))
	for i, p := range processes {
		names[i] = p.Name
	}
	return names
}
