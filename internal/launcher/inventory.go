package launcher

import (
	"os"
	"path/filepath"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/config/inventory"
)

// inventoryPath has a folder to itself, which Compose shares with the controller-managers.
func (c *Cluster) inventoryPath() string { return filepath.Join(c.Dir, "inventory", "inventory.json") }

// saveInventory tells the controller-manager what the cluster consists of. A node that
// has left the Spec is thereby declared gone for good, so its nodelet must have let go of it.
func (c *Cluster) saveInventory(spec *Spec) error {
	var processes []inventory.Process
	for _, p := range spec.Processes {
		if p.Role != api.RoleNodelet {
			processes = append(processes, inventory.Process{Name: p.Name, Role: p.Role, Address: p.Admin})
		}
	}
	if err := os.MkdirAll(filepath.Dir(c.inventoryPath()), 0o700); err != nil {
		return err
	}
	return inventory.Update(c.inventoryPath(), processes, spec.NodeNames())
}
