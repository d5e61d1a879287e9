// Package cloud holds the controllers that depend on where a cluster runs: one gives
// LoadBalancer Services an address, and one removes the Node of a machine that is gone.
package cloud

import (
	"context"
	"net/netip"

	"github.com/skiff-k8s/skiff/internal/config/inventory"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// Provider is what the controllers need to know about the infrastructure.
type Provider interface {
	// BalancerRange is where load balancers get their IPv4 addresses. It must not block.
	BalancerRange() netip.Prefix
	// GoneMachines names the nodes whose machines no longer exist. Their pods will be
	// started elsewhere, StatefulSets' too, so it must name none that is merely out of reach.
	GoneMachines(ctx context.Context) ([]string, error)
}

// Register adds both controllers.
func Register(r *controller.Runner, provider Provider) {
	registerBalancers(r, provider.BalancerRange())
	registerMachines(r, provider)
}

// Local is the provider for a cluster on one computer.
type Local struct {
	// Inventory is the path of the launcher's inventory. With none, no machine is known to be gone.
	Inventory string
}

// BalancerRange is on loopback, so that serving an address needs no change to the computer's routes.
func (Local) BalancerRange() netip.Prefix { return netip.MustParsePrefix("127.96.0.0/16") }

func (l Local) GoneMachines(context.Context) ([]string, error) {
	if l.Inventory == "" {
		return nil, nil
	}
	listed, err := inventory.Read(l.Inventory)
	if err != nil {
		return nil, err
	}
	return listed.Gone()
}
