package launcher

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/pki"
)

var errCompose = errors.New("this cluster's processes belong to Docker Compose: use `docker compose` on the host")

var errComposeIsFixed = errors.New("under Docker Compose, skiff cannot change members or nodes, or restore a snapshot: " +
	"that takes a cluster from `skiff up`, into which `skiff snapshot restore --foreign` can bring this one's objects")

// The ports inside every container, as docker-compose.yaml has them.
const composeREST, composeGRPC, composePeer, composeAdmin, composeDashboard = "6443", "6444", "2380", "8443", "8080"

// ComposeOwnAdmin is a process's admin port, as seen from its own container.
const ComposeOwnAdmin = "127.0.0.1:" + composeAdmin

// composeRealNodelets run only in the profile containerd, and so are not in the Spec.
var composeRealNodelets = []pki.Process{{Name: "nodelet-4", Role: api.RoleNodelet}, {Name: "nodelet-5", Role: api.RoleNodelet}}

// ProvisionCompose writes the Spec, credentials and kubeconfig of the cluster that
// docker-compose.yaml runs, where each process is reached by its name. published maps
// processes, and "dashboard", to their addresses on the host. Credentials that exist are kept.
func (c *Cluster) ProvisionCompose(options Options, published map[string]string) error {
	if err := options.check(); err != nil {
		return err
	}
	if present, err := c.Spec(); err == nil && !present.Compose {
		return fmt.Errorf("cluster %q exists, and was not made for Docker Compose", c.Name)
	}
	spec := plan(options)
	spec.Compose, spec.ID = true, "compose"
	for i := range spec.Processes {
		p := &spec.Processes[i]
		ports := map[*string]string{&p.REST: composeREST, &p.GRPC: composeGRPC, &p.Peer: composePeer, &p.Admin: composeAdmin, &p.Dashboard: composeDashboard}
		for _, address := range p.addresses() {
			*address = net.JoinHostPort(p.Name, ports[address])
		}
		if p.Published = published[p.Name]; p.Dashboard != "" {
			p.PublishedDashboard = published["dashboard"]
		}
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	_, err := pki.Provision(c.PKIDir(), composeRealNodelets...)
	if err := errors.Join(err, c.provision(spec), c.save(spec)); err != nil {
		return err
	}
	return c.mergeKubeconfig(spec, c.KubeconfigPath())
}

// ListenAddress is where to listen in order to be reached at address. A container's
// name stands for an address that may change, so there it is every interface.
func (s *Spec) ListenAddress(address string) string {
	if _, port, err := net.SplitHostPort(address); err == nil && s.Compose {
		return net.JoinHostPort("0.0.0.0", port)
	}
	return address
}
