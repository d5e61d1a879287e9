// Package inventory is the file by which whoever runs a cluster tells the
// controller-manager what it consists of.
package inventory

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/atomicfile"
	"github.com/skiff-k8s/skiff/internal/config"
)

// Inventory is the file's content. Lists of nodes are as config.ParseNodes reads them.
type Inventory struct {
	// Processes are those of the control plane.
	Processes []Process `json:"processes"`
	// Machines names the nodes whose machines exist, running or not.
	Machines string `json:"machines,omitempty"`
	// Removed names those whose machines are gone for good. A node in neither list is
	// someone else's, and nothing is known of it.
	Removed string `json:"removed,omitempty"`
}

// Process is one process, and the address of its admin port.
type Process struct {
	Name    string   `json:"name"`
	Role    api.Role `json:"role"`
	Address string   `json:"address"`
}

// Read reads an inventory, in JSON or YAML.
func Read(path string) (*Inventory, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var inventory Inventory
	if err := yaml.UnmarshalStrict(content, &inventory); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return &inventory, nil
}

// Gone returns the nodes whose machines are gone for good.
func (inv *Inventory) Gone() ([]string, error) {
	if inv.Removed == "" {
		return nil, nil
	}
	return without(inv.Machines, inv.Removed)
}

// Update records what a cluster consists of now. A machine that the file had, and that
// machines lacks, is recorded as gone for good: stop it first, for its pods will be
// started elsewhere.
func Update(path string, processes []Process, machines []string) error {
	before, err := Read(path)
	if err != nil {
		before = &Inventory{} // knowing of no earlier machine removes no Node
	}
	after := Inventory{Processes: processes, Machines: config.FormatNodes(machines)}
	removed, err := without(after.Machines, before.Removed, before.Machines)
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	after.Removed = config.FormatNodes(removed)
	content, _ := json.MarshalIndent(after, "", "  ") // strings always encode
	return atomicfile.Write(path, append(content, '\n'), 0o644)
}

// without returns, once each, the nodes of lists that are not in except.
func without(except string, lists ...string) (nodes []string, err error) {
	seen := sets.New[string]()
	for i, list := range slices.Concat([]string{except}, lists) {
		if list == "" {
			continue
		}
		names, err := config.ParseNodes(list)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if i > 0 && !seen.Has(name) {
				nodes = append(nodes, name)
			}
			seen.Insert(name)
		}
	}
	return nodes, nil
}
