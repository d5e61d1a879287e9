// Package journal is a nodelet's own record of what it ran, so that promises about running
// pods can be checked without believing what it reports to the cluster.
//
// It is kept only while its file exists: whoever wants one makes the file, and asks the
// nodelet to look for it.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Event is what an entry tells of.
type Event string

const (
	// Opened begins a journal, or goes on with it after a restart. All that still runs is Found after it.
	Opened Event = "opened"
	// Found is a sandbox that was running already.
	Found Event = "found"
	// Started is a sandbox that has come up.
	Started Event = "started"
	// Stopped is a sandbox of which nothing is left.
	Stopped Event = "stopped"
)

// Entry is one line of a journal.
type Entry struct {
	At    time.Time `json:"at"`
	Event Event     `json:"event"`
	Node  string    `json:"node,omitempty"`
	Pod   api.Key   `json:"pod,omitzero"`
	UID   types.UID `json:"uid,omitempty"`
	// IP is empty for a pod on its host's network.
	IP string `json:"ip,omitempty"`
}

// Path is where the nodelet with that data folder keeps its journal.
func Path(dataDir string) string { return filepath.Join(dataDir, "journal") }

// Open returns the journal to append to, or nil if none is wanted.
func Open(dataDir string) (*os.File, error) {
	if dataDir == "" {
		return nil, nil
	}
	file, err := os.OpenFile(Path(dataDir), os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return file, err
}

// Read returns the whole entries of a journal, which may be growing.
func Read(dataDir string) (entries []Entry, err error) {
	content, err := os.ReadFile(Path(dataDir))
	for line := range bytes.Lines(content[:bytes.LastIndexByte(content, '\n')+1]) {
		var entry Entry
		if err := json.Unmarshal(line, &entry); err != nil {
			return nil, fmt.Errorf("%s: %w", Path(dataDir), err)
		}
		entries = append(entries, entry)
	}
	return entries, err
}
