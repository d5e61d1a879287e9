package cloud

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const askInterval = 500 * time.Millisecond

// machines deletes the Nodes of machines that are gone.
//
// An answer may be out of date when it arrives: a new machine may have taken the name
// and registered. So one answer only makes a Node a suspect. It is deleted if the next
// answer, which was asked for after that very Node existed, names it too.
type machines struct {
	nodes client.Table[*corev1.Node]
	queue *controller.Queue
	// suspects and condemned belong to one tenure.
	suspects, condemned map[string]types.UID
}

func registerMachines(r *controller.Runner, provider Provider) {
	m := &machines{nodes: client.Watch(r.Cache, api.Nodes)}
	m.queue = r.Add("cloud-node-controller", m.reconcile)
	r.OnStart(func(ctx context.Context) {
		m.suspects, m.condemned = nil, nil
		go m.keepAsking(ctx, r, provider)
	})
}

func (m *machines) keepAsking(ctx context.Context, r *controller.Runner, provider Provider) {
	for failing := false; timings.Sleep(ctx, askInterval); {
		gone, err := provider.GoneMachines(ctx)
		if err != nil && !failing {
			slog.Warn("cannot tell which machines are gone", "error", err)
		}
		if failing = err != nil; failing {
			gone = nil
		}
		noted := make(chan struct{})
		r.Post(ctx, func() { m.note(gone); close(noted) })
		select {
		case <-noted:
		case <-ctx.Done():
		}
	}
}

func (m *machines) note(gone []string) {
	before := m.suspects
	m.suspects, m.condemned = map[string]types.UID{}, map[string]types.UID{}
	for _, name := range gone {
		node := m.nodes.Get(api.Key{Name: name})
		if node == nil {
			continue
		}
		if m.suspects[name] = node.UID; before[name] == node.UID {
			m.condemned[name] = node.UID
			m.queue.Add(api.KeyOf(node))
		}
	}
}

func (m *machines) reconcile(pass *controller.Pass) {
	if node := m.nodes.Get(pass.Key); node != nil && node.UID == m.condemned[node.Name] && node.DeletionTimestamp == nil {
		message := fmt.Sprintf("Deleting node %s because its machine no longer exists", node.Name)
		pass.Write(client.Delete(api.Nodes.Name, node, nil), client.Normal(api.Nodes.Resource, node, "DeletingNode", message))
	}
}
