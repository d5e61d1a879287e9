// Package processes shows the control plane's own processes as pods in kube-system.
//
// The leader asks each process for its status once a second, and writes only when the
// answer changes. The pods are mirrors: deleting one does nothing to its process. They
// have no node and name a scheduler that does not exist, so nothing else acts on them.
package processes

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/config/inventory"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/pki"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const (
	probeInterval = time.Second
	// inventoryInterval is how often the list of processes is read again.
	inventoryInterval = 5 * time.Second
)

type mirrors struct {
	runner      *controller.Runner
	credentials *pki.Credentials
	pods        client.Table[*corev1.Pod]
	queue       *controller.Queue
	// watched is nil until the inventory has been read. It belongs to one tenure.
	watched map[string]*watch
}

// watch is one process that is being probed.
type watch struct {
	inventory.Process
	stop context.CancelFunc
	// seen is nil until the first probe ends.
	seen *sighting
}

// Register adds the controller, if there is an inventory to say which processes exist.
func Register(r *controller.Runner, credentials *pki.Credentials, inventoryPath string) {
	if inventoryPath == "" {
		return
	}
	m := &mirrors{runner: r, credentials: credentials, pods: client.Watch(r.Cache, api.Pods)}
	m.queue = r.Add("process-controller", m.reconcile)
	r.OnStart(func(ctx context.Context) {
		m.watched = nil
		go m.followInventory(ctx, inventoryPath)
	})
	controller.On(m.queue, m.pods, func(old, pod *corev1.Pod) {
		if pod = cmp.Or(pod, old); isMirror(pod) {
			m.queue.Add(api.KeyOf(pod))
		}
	})
}

func (m *mirrors) followInventory(ctx context.Context, path string) {
	for alive := true; alive; alive = timings.Sleep(ctx, inventoryInterval) {
		if listed, err := inventory.Read(path); err != nil {
			slog.Debug("cannot list the processes", "error", err) // package cloud warns of it
		} else {
			m.runner.Post(ctx, func() { m.watchOnly(ctx, listed.Processes) })
		}
	}
}

// watchOnly starts and stops probes so that they match a list.
func (m *mirrors) watchOnly(ctx context.Context, listed []inventory.Process) {
	before := m.watched
	m.watched = make(map[string]*watch, len(listed))
	for _, process := range listed {
		if m.watched[process.Name] != nil {
			continue
		}
		w := before[process.Name]
		if w == nil || w.Process != process {
			w = m.startWatch(ctx, process)
		}
		m.watched[process.Name] = w
	}
	if before != nil && maps.Equal(before, m.watched) {
		return
	}
	for name, w := range before {
		if m.watched[name] != w {
			w.stop()
		}
	}
	for pod := range m.pods.In(metav1.NamespaceSystem) {
		if isMirror(pod) {
			m.queue.Add(api.KeyOf(pod))
		}
	}
}

func (m *mirrors) startWatch(ctx context.Context, process inventory.Process) *watch {
	ctx, stop := context.WithCancel(ctx)
	w := &watch{Process: process, stop: stop}
	go func() {
		admin := daemon.NewClient(m.credentials, process.Name, process.Address)
		defer admin.Close()
		var last sighting
		for alive := true; alive; alive = timings.Sleep(ctx, timings.UntilBeat(time.Now(), probeInterval)) {
			if seen := probe(ctx, admin, process.Address); seen != last {
				last = seen
				m.runner.Post(ctx, func() {
					w.seen = &seen
					m.queue.Add(api.Key{Namespace: metav1.NamespaceSystem, Name: process.Name})
				})
			}
		}
	}()
	return w
}

func (m *mirrors) reconcile(pass *controller.Pass) {
	switch pod, w := m.pods.Get(pass.Key), m.watched[pass.Key.Name]; {
	case m.watched == nil || pod != nil && (!isMirror(pod) || pod.DeletionTimestamp != nil):
	case w == nil:
		if pod != nil {
			pass.Write(client.Delete(api.Pods.Name, pod, nil))
		}
	case w.seen == nil:
	case pod == nil:
		pass.Write(client.Create(api.Pods, newMirror(w.Process)))
	default:
		if status := mirrorStatus(pod, *w.seen, pass.Now); !equality.Semantic.DeepEqual(status, pod.Status) {
			pass.Write(owned.SetPodStatus(pod, status))
		}
	}
}
