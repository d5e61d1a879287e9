// Package nodelet runs the pods that are bound to its nodes, and tells the cluster how
// they and the nodes are doing.
//
// One goroutine owns one cache of all the nodes' pods, and takes turns between three
// queues: nodes (nodes.go), running pods (pods.go) and reporting on them (report.go).
// Running is kept apart from reporting because a report waits for the control plane,
// and a crashed container must not.
//
// Two promises rest on this package:
//
//   - single: nothing is started before the cache holds a snapshot, which only an
//     apiserver with a quorum gives, and whatever a snapshot lacks is stopped. A pod is
//     reported finished, or deleted, only when all of it has stopped.
//     TestPodsThatVanishedWhileTheNodeletWasAwayStop guards this.
//   - steady: only the cluster's word stops a pod, never its silence, and a restarted
//     nodelet takes back what runs. TestRestartedNodeletAdoptsItsPods guards this.
package nodelet

import (
	"context"
	"os"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/config"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// source is what the nodelet's Events and writes are signed with.
const source = "nodelet"

// Config says which nodes a nodelet hosts, and with what.
type Config struct {
	Process *daemon.Process
	Client  *client.Client
	Cluster *config.Cluster
	Nodes   []string
	// Address is the admin port as the apiservers reach it.
	Address string
	// DataDir is where a journal is kept, if one is wanted.
	DataDir string
}

// Nodelet hosts some nodes.
type Nodelet struct {
	config  Config
	ctx     context.Context
	backoff lifecycle.Backoff
	runtime lifecycle.Runtime

	runner                         *controller.Runner
	nodeQueue, podQueue, reporting *controller.Queue

	// These belong to the runner's goroutine.
	nodes map[string]*node
	pods  map[types.UID]*pod
	// leaving holds, by name, the pods that are gone from the cluster but still stopping.
	leaving map[api.Key][]*pod
	table   client.Table[*corev1.Pod]
	// journal is nil unless one is being kept.
	journal *os.File

	// unregistered counts the nodes that have yet to be seen Ready under this process.
	unregistered atomic.Int64
	beating      atomic.Bool
}

// New returns a nodelet that works until ctx ends, once it is Run.
func New(ctx context.Context, config Config) *Nodelet {
	timings := config.Process.Timings
	n := &Nodelet{
		config: config, ctx: ctx, backoff: lifecycle.Backoff{First: timings.Backoff, Longest: timings.MaxBackoff},
		runner: controller.NewRunner(client.NewCache(config.Client)),
		nodes:  make(map[string]*node, len(config.Nodes)), pods: map[types.UID]*pod{}, leaving: map[api.Key][]*pod{},
	}
	for _, name := range config.Nodes {
		n.nodes[name] = &node{name: name}
	}
	n.unregistered.Store(int64(len(config.Nodes)))
	n.nodeQueue = n.runner.Add("nodelet-nodes", n.syncNode)
	n.podQueue = n.runner.Add(source, n.syncPod)
	n.reporting = n.runner.Add("nodelet-status", n.reportPod)

	ours := client.Filter{Nodes: config.Nodes}
	n.table = client.WatchSome(n.runner.Cache, api.Pods, ours)
	controller.On(n.nodeQueue, client.WatchSome(n.runner.Cache, api.Nodes, ours), n.nodeChanged)
	controller.On(n.podQueue, n.table, n.podChanged)
	n.runner.OnStart(func(context.Context) {
		n.adoptStrays()
		n.syncAllNodes()
	})
	return n
}

// Run runs pods on runtime.
func (n *Nodelet) Run(runtime lifecycle.Runtime) error {
	n.runtime = runtime
	process, cluster, cache := n.config.Process, n.config.Client, n.runner.Cache
	n.serve()
	n.keepJournal()
	process.Report(cluster.Report, cache.Report, n.report)
	cache.Start(n.ctx)
	go n.beat()
	if err := n.chooseRanges(); err != nil {
		return err
	}
	if err := cache.Reach(n.ctx, 0); err != nil {
		return err
	}
	n.runner.Run(n.ctx, client.NewWriter(n.ctx, cluster, process.Name))
	return nil
}

// MachineChanged tells the nodelet, from any goroutine, that its runtime describes a machine differently.
func (n *Nodelet) MachineChanged() { n.runner.Post(n.ctx, n.syncAllNodes) }

func (n *Nodelet) report(status *daemon.Status) {
	switch {
	case status.NotReady != "":
	case !n.beating.Load():
		status.NotReady = "sending its first heartbeat"
	case n.unregistered.Load() > 0:
		status.NotReady = "registering its nodes"
	}
}
