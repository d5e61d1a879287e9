package skifftest

import (
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/pki"
)

type (
	// Status is what `skiff status -o json` prints.
	Status = launcher.Status
	// ProcessStatus is one process in a Status.
	ProcessStatus = launcher.ProcessStatus
	// Process is a process's name and role, and its addresses as HOST:PORT: Admin, REST and GRPC.
	Process = launcher.Process
)

// Config is for the administrator, through the gateway, with no client-side rate limit.
// In a cluster without a gateway it is for the first apiserver.
func (c *Cluster) Config() *rest.Config {
	c.t.Helper()
	return c.ConfigFor(c.spec().Front().Name)
}

// ConfigFor is Config for one apiserver, such as "apiserver-2" or "apiserver/leader".
func (c *Cluster) ConfigFor(target string) *rest.Config {
	c.t.Helper()
	p := c.Process(target)
	if p.REST == "" {
		c.t.Fatalf("skifftest: %s does not serve the Kubernetes API", p.Name)
	}
	return &rest.Config{Host: "https://" + p.REST, QPS: -1, TLSClientConfig: c.tls(c.CredentialsDir(pki.Admin))}
}

// ConfigAs is Config with a new certificate for any user and groups.
func (c *Cluster) ConfigAs(user string, groups ...string) *rest.Config {
	c.t.Helper()
	config := c.Config()
	config.TLSClientConfig = c.tls(c.IssueUser(user, groups...))
	return config
}

func (c *Cluster) tls(dir string) rest.TLSClientConfig {
	c.t.Helper()
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(dir, name))
		c.must(err)
		return content
	}
	return rest.TLSClientConfig{CAData: read(pki.CAFile), CertData: read(pki.CertFile), KeyData: read(pki.KeyFile)}
}

// KubeconfigPath is the administrator's kubeconfig, for kubectl, Helm and the like.
func (c *Cluster) KubeconfigPath() string { return c.cluster.KubeconfigPath() }

// CredentialsDir is the folder with ca.crt, tls.crt and tls.key of the named process, or of "admin".
func (c *Cluster) CredentialsDir(name string) string { return c.cluster.CredentialsDir(name) }

// IssueUser returns a new folder like CredentialsDir's, for any user and groups.
func (c *Cluster) IssueUser(user string, groups ...string) string {
	c.t.Helper()
	issuer, err := pki.Provision(c.cluster.PKIDir())
	c.must(err)
	dir := c.t.TempDir()
	c.must(issuer.User(dir, user, groups...))
	return dir
}

// DataDir is where the named apiserver or nodelet keeps its data.
func (c *Cluster) DataDir(name string) string { return c.cluster.DataDir(name) }

// GRPCAddresses lists the apiservers' gRPC addresses, from apiserver-1 on.
func (c *Cluster) GRPCAddresses() (addresses []string) {
	c.t.Helper()
	for _, member := range c.spec().Role(api.RoleAPIServer) {
		addresses = append(addresses, member.GRPC)
	}
	return addresses
}

// Status asks every process what it believes. It needs no quorum.
func (c *Cluster) Status() Status {
	c.t.Helper()
	status, err := c.cluster.Status(c.t.Context())
	c.must(err)
	return status
}

// Process returns the one process that a target names.
func (c *Cluster) Process(target string) Process {
	c.t.Helper()
	names := c.resolve("", target)
	if len(names) != 1 {
		c.t.Fatalf("skifftest: %s is %d processes, not one", target, len(names))
	}
	p, _ := c.spec().Process(names[0])
	return p
}

// Leader returns the name of a role's leader. It waits for an election that is under way.
func (c *Cluster) Leader(role string) string {
	c.t.Helper()
	return c.Process(role + "/leader").Name
}

// Log returns all that a process has logged.
func (c *Cluster) Log(target string) string {
	c.t.Helper()
	log, err := os.ReadFile(c.cluster.LogPath(c.Process(target).Name))
	c.must(err)
	return string(log)
}

// Metrics returns a process's Prometheus metrics, as text.
func (c *Cluster) Metrics(target string) string {
	c.t.Helper()
	return c.CallAdmin(target, "GET", "/metrics")
}

// CallAdmin makes a request to a process's admin port as the administrator, and returns the answer.
func (c *Cluster) CallAdmin(target, method, path string) string {
	c.t.Helper()
	admin, err := c.cluster.Admin(c.Process(target))
	c.must(err)
	answer, err := admin.Call(c.t.Context(), method, path, nil)
	c.must(err)
	return string(answer)
}

func (c *Cluster) spec() *launcher.Spec {
	c.t.Helper()
	spec, err := c.cluster.Spec()
	c.must(err)
	return spec
}
