package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"

	"github.com/skiff-k8s/skiff/internal/daemon/netfault"
)

// OnFaults has apply called whenever the process's faults are set, and once now. It is for
// links that package netfault does not carry.
func (p *Process) OnFaults(apply func(netfault.Faults)) {
	p.admin.mu.Lock()
	defer p.admin.mu.Unlock()
	p.admin.onFaults = append(p.admin.onFaults, apply)
	apply(netfault.Present())
}

// serveFaults answers PUT /faults, which replaces the process's faults.
func (p *Process) serveFaults(w http.ResponseWriter, r *http.Request) {
	var faults netfault.Faults
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&faults); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	slog.Warn("injected network faults set", "faults", faults.String())
	p.admin.mu.Lock()
	defer p.admin.mu.Unlock()
	netfault.Set(faults)
	for _, apply := range p.admin.onFaults {
		apply(faults)
	}
}

// SetFaults replaces the process's faults.
func (c *Client) SetFaults(ctx context.Context, faults netfault.Faults) error {
	body, err := json.Marshal(faults)
	if err == nil {
		_, err = c.Call(ctx, http.MethodPut, "/faults", bytes.NewReader(body))
	}
	return err
}
