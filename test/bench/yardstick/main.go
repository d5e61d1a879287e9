// Yardstick measures skiff and upstream Kubernetes on the same work, through
// the Kubernetes REST API alone. See docs/performance.md.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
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
	asJSON    = flag.Bool("json", false, "print the figures as JSON")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var err error
	switch flag.Arg(0) {
	case "fake-kubelets":
		err = runFakeKubelets(ctx, flag.Arg(1), *nodes)
	case "serve-peer":
		err = servePeer(ctx)
	case "breadth":
		err = breadth(ctx, flag.Args()[1:])
	case "":
		err = fmt.Errorf("usage: yardstick [flags] serve-peer | breadth [GROUP...] | %s", strings.Join(scenarioNames(), " | "))
	default:
		err = compare(ctx, flag.Args())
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
func compare(ctx context.Context, names []string) error {
	systems := strings.Split(*against, ",")
	var order []string
	figures := map[string]map[string]float64{}
	for _, name := range names {
		s, ok := scenarios[name]
		if !ok {
			return fmt.Errorf("no scenario %q; there are: %s", name, strings.Join(scenarioNames(), ", "))
		}
		size := 3
		if s.nodes != nil {
			size = *s.nodes
		}
		for _, system := range systems {
			err := withCluster(ctx, system, size, func(r *run) error {
				r.report = func(figure string, value float64) {
					log.Printf("%s: %s = %.6g", system, figure, value)
					if !slices.Contains(order, figure) {
						order = append(order, figure)
						figures[figure] = map[string]float64{}
					}
					figures[figure][system] = value
				}
				return s.measure(r)
			})
			if err != nil {
				return fmt.Errorf("%s on %s: %w", name, system, err)
			}
		}
	}
	if *asJSON {
		return json.NewEncoder(os.Stdout).Encode(figures)
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "figure\t%s\tskiff's lead\n", strings.Join(systems, "\t"))
	for _, figure := range order {
		fmt.Fprint(w, figure)
		for _, system := range systems {
			fmt.Fprintf(w, "\t%.1f", figures[figure][system])
		}
		fmt.Fprintf(w, "\t%s\n", lead(figure, figures[figure]))
	}
	return w.Flush()
}

func lead(figure string, by map[string]float64) string {
	peer, skiff := by["peer"], by["skiff"]
	switch {
	case peer == 0 || skiff == 0:
		return "-"
	case strings.HasSuffix(figure, "_per_s"):
		return fmt.Sprintf("%.1fx", skiff/peer)
	}
	return fmt.Sprintf("%.1fx", peer/skiff)
}
