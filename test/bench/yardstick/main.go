// Yardstick measures skiff and upstream Kubernetes on the same work, through
// the Kubernetes REST API alone. See docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

var (
	against   = flag.String("against", "peer,skiff", "systems to measure, in turn")
	nodes     = flag.Int("nodes", 100, "fake nodes")
	pods      = flag.Int("pods", 3000, "pods in the burst and spread scenarios")
	perOwner  = flag.Int("per-deployment", 30, "replicas of each Deployment")
	skiffBin  = flag.String("skiff", "bin/skiff", "the skiff launcher")
	peerBin   = flag.String("peer-bin", os.Getenv("PEER_BIN"), "folder holding etcd and the kube-* programs; for breadth, kubectl and helm too")
	peerLease = flag.Duration("peer-lease", 15*time.Second, "the peer's leader lease; 15s is its default")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var all results
	var err error
	switch flag.Arg(0) {
	case "fake-kubelets":
		err = runFakeKubelets(ctx, flag.Arg(1), *nodes)
	case "serve-peer":
		err = servePeer(ctx)
	case "breadth":
		err = breadth(ctx, flag.Args()[1:], &all)
	case "report":
		err = all.load(flag.Args()[1:])
	case "":
		err = fmt.Errorf("usage: yardstick [flags] serve-peer | report FILE... | breadth [GROUP...] | %s", strings.Join(scenarioNames(), " | "))
	default:
		err = compare(ctx, flag.Args(), &all)
	}
	if len(all) > 0 {
		err = errors.Join(err, all.publish(os.Stdout))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func servePeer(ctx context.Context) error {
	return withCluster(ctx, "peer", *nodes, func(r *run) error {
		fmt.Println("export KUBECONFIG=" + r.kubeconfig)
		<-ctx.Done()
		return nil
	})
}

// compare gives each scenario a fresh cluster of each system.
func compare(ctx context.Context, names []string, all *results) error {
	for _, name := range names {
		if _, ok := scenarios[name]; !ok {
			return fmt.Errorf("no scenario %q; there are: %s", name, strings.Join(scenarioNames(), ", "))
		}
	}
	for _, name := range names {
		s, size := scenarios[name], 3
		if s.nodes != nil {
			size = *s.nodes
		}
		for system := range strings.SplitSeq(*against, ",") {
			err := withCluster(ctx, system, size, func(r *run) error {
				r.report = func(figure string, value float64) { all.add(result{Figure: figure, System: system, Value: value}) }
				return s.measure(r)
			})
			if err != nil {
				return fmt.Errorf("%s on %s: %w", name, system, err)
			}
		}
	}
	return nil
}
