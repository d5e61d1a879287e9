// The nodelet runs the pods of one real node, or of any number of fake ones.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/config"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/nodelet"
	"github.com/skiff-k8s/skiff/internal/nodelet/cri"
	"github.com/skiff-k8s/skiff/internal/nodelet/fake"
	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
)

type options struct {
	apiservers                 *[]string
	nodes, configFile, address string
	runtime, dataDir, socket   string
	network                    networkOptions
}

func main() {
	process := daemon.New(api.RoleNodelet, "nodelet registers nodes, runs the pods that are bound to them, and reports on both.")
	o, flags := &options{apiservers: process.APIServersFlag()}, process.Flags
	flags.StringVar(&o.nodes, "nodes", "", "the nodes to host, such as node-1,node-7 or node-1..node-500 (required)")
	flags.StringVar(&o.configFile, "config", "", "cluster file with the nodes' sizes, labels, taints and images")
	flags.StringVar(&o.address, "advertise-address", "", "HOST:PORT of the admin port as apiservers reach it, for logs and metrics")
	flags.StringVar(&o.runtime, "runtime", "fake", "fake or containerd")
	flags.StringVar(&o.dataDir, "data-dir", "", "folder for real pods' volumes and logs")
	flags.StringVar(&o.socket, "containerd-socket", "/run/containerd/containerd.sock", "containerd's socket")
	o.network.declare(flags)
	os.Exit(process.Main(os.Args[1:], func(ctx context.Context) error { return run(ctx, process, o) }))
}

func run(ctx context.Context, process *daemon.Process, o *options) error {
	if o.nodes == "" {
		return errors.New("--nodes is required")
	}
	if o.runtime == "containerd" && runtime.GOOS != "linux" {
		return errors.New("--runtime containerd needs Linux")
	}
	nodes, err := config.ParseNodes(o.nodes)
	if err != nil {
		return fmt.Errorf("--nodes: %w", err)
	}
	clusterFile, err := config.Load(o.configFile)
	if err != nil {
		return err
	}
	cluster, err := client.ForProcess(ctx, process, *o.apiservers)
	if err != nil {
		return err
	}
	n := nodelet.New(ctx, nodelet.Config{Process: process, Client: cluster, Cluster: clusterFile, Nodes: nodes, Address: o.address, DataDir: o.dataDir})
	source := inputs.Cluster{Client: cluster}
	switch o.runtime {
	case "fake":
		daemon.UseHalfTheCores()
		return n.Run(fake.New(ctx, clusterFile, source))
	case "containerd":
		if len(nodes) != 1 || o.dataDir == "" {
			return errors.New("--runtime containerd needs a --data-dir, and exactly one node in --nodes")
		}
		reportNetwork, err := o.network.start(ctx, cluster, nodes[0])
		if err != nil {
			return err
		}
		containerd, err := cri.Start(ctx, cri.Config{
			Socket: o.socket, DataDir: o.dataDir, Node: nodes[0], Address: o.address, Capacity: clusterFile.Sized(nodes[0]),
			Timings: process.Timings, Source: source, Listener: n,
		})
		if err != nil {
			return err
		}
		process.Report(reportNetwork)
		return n.Run(containerd)
	default:
		return fmt.Errorf("unknown runtime %q: choose fake or containerd", o.runtime)
	}
}
