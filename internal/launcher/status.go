package launcher

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// statusPatience is how long Status waits for answers, so that it returns within a second.
const statusPatience = 700 * time.Millisecond

// Status is a cluster as its processes see it. Gathering it needs no quorum.
type Status struct {
	Name      string          `json:"name"`
	Timings   string          `json:"timings"`
	Runtime   string          `json:"runtime"`
	Nodes     int             `json:"nodes"`
	Quorum    Quorum          `json:"quorum"`
	Processes []ProcessStatus `json:"processes"`
}

// Quorum says whether the store can take writes, and by what margin.
type Quorum struct {
	Held    bool `json:"held"`
	Members int  `json:"members"`
	Needed  int  `json:"needed"`
	// Ready counts the members that are serving.
	Ready int `json:"ready"`
	// Tolerates is how many more of them may fail.
	Tolerates int `json:"tolerates"`
}

// ProcessStatus is what the operating system says of a process, and what it says of itself.
type ProcessStatus struct {
	daemon.Status
	State State `json:"state"`
	// Answered is false if the process told nothing.
	Answered bool `json:"answered"`
	Ready    bool `json:"ready"`
	// Endpoint is the URL of an apiserver or the gateway.
	Endpoint string `json:"endpoint,omitempty"`
	// Admin is the URL under which the process serves its health and metrics.
	Admin string `json:"admin"`
	GRPC  string `json:"grpc,omitempty"`
	Nodes string `json:"nodes,omitempty"`
}

// Down reports whether every process has stopped.
func (s Status) Down() bool {
	return !slices.ContainsFunc(s.Processes, func(p ProcessStatus) bool { return p.State != Stopped })
}

// Leader returns the leader of a role, if it has one.
func (s Status) Leader(role api.Role) (ProcessStatus, bool) { return leaderOf(s.Processes, role) }

func leaderOf(processes []ProcessStatus, role api.Role) (ProcessStatus, bool) {
	if i := slices.IndexFunc(processes, func(p ProcessStatus) bool { return p.Role == role && p.Leader }); i >= 0 {
		return processes[i], true
	}
	return ProcessStatus{}, false
}

// Status asks every process at once.
func (c *Cluster) Status(ctx context.Context) (Status, error) {
	spec, err := c.Spec()
	if err != nil {
		return Status{}, err
	}
	processes := c.survey(ctx, spec, spec.Processes, statusPatience)
	return Status{
		Name: c.Name, Timings: spec.Timings, Runtime: spec.Runtime, Nodes: len(spec.NodeNames()),
		Quorum: quorumOf(processes), Processes: append(processes, c.machineryStatus(spec)...),
	}, nil
}

func quorumOf(processes []ProcessStatus) (q Quorum) {
	for _, p := range processes {
		if p.Role == api.RoleAPIServer {
			q.Members++
			if p.Ready {
				q.Ready++
			}
		}
	}
	q.Needed = q.Members/2 + 1
	q.Held, q.Tolerates = q.Ready >= q.Needed, max(q.Ready-q.Needed, 0)
	return q
}

func (c *Cluster) survey(ctx context.Context, spec *Spec, processes []Process, patience time.Duration) []ProcessStatus {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	statuses := make([]ProcessStatus, len(processes))
	var wg sync.WaitGroup
	for i, p := range processes {
		wg.Go(func() { statuses[i] = c.ask(ctx, spec, p) })
	}
	wg.Wait()
	dropDeposed(statuses)
	return statuses
}

// dropDeposed leaves each role one leader at most. A deposed leader goes on claiming
// the title until it hears of its successor, whose term is higher.
func dropDeposed(processes []ProcessStatus) {
	for i := range processes {
		p := &processes[i]
		if p.Leader && slices.ContainsFunc(processes, func(other ProcessStatus) bool { return other.Role == p.Role && other.Leader && other.Term > p.Term }) {
			p.Leader = false
		}
	}
}

func (c *Cluster) ask(ctx context.Context, spec *Spec, p Process) ProcessStatus {
	status := ProcessStatus{State: Running, Admin: "https://" + p.Admin, GRPC: p.GRPC, Nodes: p.Nodes}
	status.Name, status.Role = p.Name, p.Role
	if p.REST != "" {
		status.Endpoint = "https://" + p.REST
	}
	if !spec.Compose && !spec.remote(p) {
		run := c.incarnation(p.Name)
		if status.State = run.state(); status.State != Stopped {
			status.PID = run.PID
		}
		if status.State != Running {
			return status
		}
	}
	if spec.joined() {
		return c.askOpenly(ctx, spec, p, status)
	}
	client, err := c.Admin(p)
	if err != nil {
		status.NotReady = err.Error()
		return status
	}
	told, err := client.Status(ctx)
	if err == nil {
		told.PID = cmp.Or(status.PID, told.PID) // In a box it knows itself by another.
		if spec.boxed() {
			told.APIServer = strings.Replace(told.APIServer, spec.LAN().Gateway().String(), "127.0.0.1", 1)
		}
		status.Status, status.Answered, status.Ready = told, true, told.NotReady == ""
		if told.Faults.Cuts() {
			status.State = Isolated
		}
		return status
	}
	status.NotReady = "does not answer"
	if spec.Compose || spec.remote(p) {
		status.State = containerState(ctx, p)
	} else if !errors.Is(err, context.DeadlineExceeded) {
		status.NotReady += ": " + err.Error()
	}
	return status
}

// Admin returns a client for a process's admin port, with the administrator's credentials.
func (c *Cluster) Admin(p Process) (*daemon.Client, error) { return c.client(p.Name, p.Admin) }

func (c *Cluster) client(name, address string) (*daemon.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := name + "@" + address
	if c.clients[key] == nil {
		credentials, err := pki.Load(c.CredentialsDir(pki.Admin))
		if err != nil {
			return nil, err
		}
		if c.clients == nil {
			c.clients = map[string]*daemon.Client{}
		}
		c.clients[key] = daemon.NewClient(credentials, name, address)
	}
	return c.clients[key], nil
}

// containerState tells why a container, or a process on another host, is silent: a paused one's kernel still accepts connections.
func containerState(ctx context.Context, p Process) State {
	dialer := net.Dialer{Timeout: 100 * time.Millisecond}
	conn, err := dialer.DialContext(context.WithoutCancel(ctx), "tcp", p.Admin)
	if err != nil {
		return Stopped
	}
	_ = conn.Close()
	return Frozen
}
