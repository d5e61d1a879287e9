package daemon

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/daemon/netfault"
)

// Status is what a process believes about itself. It needs no quorum to tell.
type Status struct {
	Name string   `json:"name"`
	Role api.Role `json:"role"`
	PID  int      `json:"pid"`
	// Started is when this run of the process began.
	Started time.Time `json:"started"`
	// NotReady says what the process is waiting for. It is empty once it is ready.
	NotReady string `json:"notReady,omitempty"`
	// Leader is set on the holder of a role's lease, and on the Raft leader.
	Leader bool `json:"leader"`
	// Term is the lease's term, or on an apiserver the Raft term.
	Term uint64 `json:"term,omitempty"`
	// Follows names the process that this one takes for the leader.
	Follows string `json:"follows,omitempty"`
	// APIServer is the address of the apiserver that a component is using.
	APIServer string `json:"apiserver,omitempty"`
	// RaftIndex is how far an apiserver has applied the Raft log.
	RaftIndex uint64 `json:"raftIndex,omitempty"`
	// FencedWrites counts the writes that an apiserver has refused for their fence, in this run.
	FencedWrites uint64 `json:"fencedWrites,omitempty"`
	// Faults are those injected into its network.
	Faults netfault.Faults `json:"faults,omitzero"`
}

var started = time.Now()

type admin struct {
	mux http.ServeMux

	mu        sync.Mutex
	reporters []func(*Status)
	onFaults  []func(netfault.Faults)
}

// Report adds functions that each fill in their part of the status. They are called
// concurrently and must not block. Until the first call, the process is not ready.
func (p *Process) Report(reporters ...func(*Status)) {
	p.admin.mu.Lock()
	defer p.admin.mu.Unlock()
	p.admin.reporters = append(p.admin.reporters, reporters...)
}

// Status returns what the process believes now.
func (p *Process) Status() Status {
	p.admin.mu.Lock()
	reporters := p.admin.reporters
	p.admin.mu.Unlock()
	status := Status{Name: p.Name, Role: p.Role, PID: os.Getpid(), Started: started, Faults: netfault.Present()}
	if len(reporters) == 0 {
		status.NotReady = "starting"
	}
	for _, report := range reporters {
		report(&status)
	}
	return status
}

// Handle serves pattern on the admin port, to the administrator and to the given roles.
func (p *Process) Handle(pattern string, handler http.Handler, roles ...api.Role) {
	groups := []string{api.GroupMasters}
	for _, role := range roles {
		groups = append(groups, role.Group())
	}
	admitted := func(group string) bool { return slices.Contains(groups, group) }
	p.admin.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		switch chains := r.TLS.VerifiedChains; {
		case len(chains) == 0:
			http.Error(w, "a client certificate is required", http.StatusUnauthorized)
		case !slices.ContainsFunc(chains[0][0].Subject.Organization, admitted):
			http.Error(w, "this certificate may not use "+pattern, http.StatusForbidden)
		case slices.Contains(chains[0][0].Subject.Organization, api.GroupMasters) || netfault.Await(r.Context().Done(), ""):
			handler.ServeHTTP(w, r)
		}
	})
}

// ServeHealth answers /healthz: the process runs.
func ServeHealth(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }

// ServeReady answers /readyz: the process can do its job, or says why not.
func (p *Process) ServeReady(w http.ResponseWriter, r *http.Request) {
	if why := p.Status().NotReady; why != "" {
		http.Error(w, "not ready: "+why, http.StatusServiceUnavailable)
		return
	}
	ServeHealth(w, r)
}

func (p *Process) serveStatus(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(p.Status())
}

func (p *Process) serveAdmin() (stop func(), err error) {
	p.admin.mux.HandleFunc("GET /healthz", ServeHealth)
	p.admin.mux.HandleFunc("GET /readyz", p.ServeReady)
	p.Handle("GET /statusz", http.HandlerFunc(p.serveStatus), api.RoleGateway, api.RoleAPIServer, api.RoleControllerManager)
	p.Handle("PUT /faults", http.HandlerFunc(p.serveFaults))
	p.Handle("GET /metrics", promhttp.Handler())
	p.Handle("GET /debug/pprof/", http.HandlerFunc(pprof.Index))
	p.Handle("GET /debug/pprof/profile", http.HandlerFunc(pprof.Profile))

	listener, err := net.Listen("tcp", p.adminAddr)
	if err != nil {
		return nil, fmt.Errorf("serve the admin port: %w", err)
	}
	server := &http.Server{
		Handler:           &p.admin.mux,
		TLSConfig:         p.Credentials.ServerTLS(tls.VerifyClientCertIfGiven),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return func() { _ = server.Close() }, nil
}
