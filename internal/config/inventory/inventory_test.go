package inventory

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyAMachineThatExistedIsGone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inventory.json")
	for _, step := range []struct{ machines, gone string }{
		{"node-1 node-2 node-3", ""},
		{"node-1 node-3", "node-2"},
		{"node-1 node-4", "node-2 node-3"},
		{"node-1 node-2", "node-3 node-4"},
		{"", "node-3 node-4 node-1 node-2"},
	} {
		if err := Update(path, nil, strings.Fields(step.machines)); err != nil {
			t.Fatal(err)
		}
		inventory, err := Read(path)
		if err != nil {
			t.Fatal(err)
		}
		if gone, err := inventory.Gone(); strings.Join(gone, " ") != step.gone || err != nil {
			t.Errorf("with %q: gone are %q (%v), want %q", step.machines, gone, err, step.gone)
		}
	}
}
