package volumes

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
)

func TestPathsStayInsideTheVolume(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "volume")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"../out", "a/../../out", filepath.Join(top, "out"), "..data", "..data/x", ".", ""} {
		if writeFiles(dir, inputs.Files{name: {Mode: 0o644}}, nil) == nil {
			t.Errorf("%q was written", name)
		}
		if name != "..data" && name != "..data/x" && name != "." && pinSubPath(dir, name, filepath.Join(top, "pin")) == nil {
			t.Errorf("the subPath %q was accepted", name)
		}
	}
	if entries, _ := os.ReadDir(top); len(entries) != 1 {
		t.Errorf("beside the volume there is now %v", entries)
	}
}

func TestProjectedFilesAreReplacedWhole(t *testing.T) {
	dir := t.TempDir()
	for _, files := range []inputs.Files{
		{"a": {Content: []byte("1"), Mode: 0o400}, "b/c": {Content: []byte("2"), Mode: 0o644}},
		{"b": {Content: []byte("3"), Mode: 0o600}},
		{},
	} {
		if err := writeFiles(dir, files, nil); err != nil {
			t.Fatal(err)
		}
		for name, want := range files {
			content, err := os.ReadFile(filepath.Join(dir, name))
			if info, _ := os.Stat(filepath.Join(dir, name)); err != nil || string(content) != string(want.Content) || info.Mode() != want.Mode {
				t.Errorf("%s has %q (%v), want %v", name, content, err, want)
			}
		}
		if entries, _ := os.ReadDir(dir); len(entries) != len(files)+2 {
			t.Errorf("for %d files, the link and one version, there is %v", len(files), entries)
		}
	}
}
