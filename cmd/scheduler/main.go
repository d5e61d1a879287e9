// The scheduler gives pods their nodes, on whichever replica leads.
package main

import (
	"context"
	"os"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/election"
	"github.com/skiff-k8s/skiff/internal/scheduler"
)

func main() {
	daemon.UseHalfTheCores()
	process := daemon.New(api.RoleScheduler,
		"scheduler chooses a node for each pod. One replica leads; the others stand by with the same model of the cluster.")
	apiservers := process.APIServersFlag()
	os.Exit(process.Main(os.Args[1:], func(ctx context.Context) error {
		cluster, err := client.ForProcess(ctx, process, *apiservers)
		if err != nil {
			return err
		}
		cache := client.NewCache(cluster)
		pods := scheduler.New(cache)
		election.Run(ctx, process, cluster, cache, func(ctx context.Context, tenure election.Tenure) {
			pods.Lead(ctx, tenure.Writer)
		})
		return nil
	}))
}
