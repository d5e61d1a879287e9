package nodelet

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/journal"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// keepJournal starts the journal if one is wanted, and looks again at each POST /journal.
func (n *Nodelet) keepJournal() {
	n.reopenJournal()
	n.config.Process.Handle("POST /journal", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		done := make(chan struct{})
		n.runner.Post(r.Context(), func() { n.reopenJournal(); close(done) })
		select {
		case <-done:
		case <-r.Context().Done():
		}
	}))
}

func (n *Nodelet) reopenJournal() {
	_ = n.journal.Close() // It may be nil.
	var err error
	if n.journal, err = journal.Open(n.config.DataDir); err != nil {
		slog.Warn("cannot keep the journal", "error", err)
	}
	if n.journal != nil {
		n.record(journal.Entry{Event: journal.Opened})
		for _, p := range n.pods {
			p.journalled = false
			n.noteSandbox(p, journal.Found)
		}
	}
}

// noteSandbox records that a pod's sandbox has gone, or as begun that it is up.
func (n *Nodelet) noteSandbox(p *pod, begun journal.Event) {
	if n.journal == nil {
		return
	}
	entry := journal.Entry{Node: p.Object.Spec.NodeName, Pod: api.KeyOf(p.Object), UID: p.Object.UID}
	switch phase := p.Sandbox.Phase; {
	case phase == lifecycle.SandboxUp && !p.journalled:
		if entry.Event = begun; !p.Object.Spec.HostNetwork {
			entry.IP = p.Sandbox.IP
		}
	case phase == lifecycle.SandboxAbsent && p.journalled:
		entry.Event = journal.Stopped
	default:
		return
	}
	p.journalled = !p.journalled
	n.record(entry)
}

func (n *Nodelet) record(entry journal.Entry) {
	entry.At = time.Now()
	if err := json.NewEncoder(n.journal).Encode(entry); err != nil {
		slog.Warn("cannot write the journal", "error", err)
	}
}
