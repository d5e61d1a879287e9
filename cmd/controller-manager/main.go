// The controller-manager runs every controller, on whichever replica leads.
package main

import (
	"context"
	"os"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/aggregation"
	"github.com/skiff-k8s/skiff/internal/controller/autoscaler"
	"github.com/skiff-k8s/skiff/internal/controller/cloud"
	"github.com/skiff-k8s/skiff/internal/controller/cronjob"
	"github.com/skiff-k8s/skiff/internal/controller/daemonset"
	"github.com/skiff-k8s/skiff/internal/controller/deployment"
	"github.com/skiff-k8s/skiff/internal/controller/disruption"
	"github.com/skiff-k8s/skiff/internal/controller/endpoints"
	"github.com/skiff-k8s/skiff/internal/controller/garbage"
	"github.com/skiff-k8s/skiff/internal/controller/job"
	"github.com/skiff-k8s/skiff/internal/controller/namespace"
	"github.com/skiff-k8s/skiff/internal/controller/nodehealth"
	"github.com/skiff-k8s/skiff/internal/controller/podgc"
	"github.com/skiff-k8s/skiff/internal/controller/processes"
	"github.com/skiff-k8s/skiff/internal/controller/replicaset"
	"github.com/skiff-k8s/skiff/internal/controller/rootca"
	"github.com/skiff-k8s/skiff/internal/controller/serviceaccount"
	"github.com/skiff-k8s/skiff/internal/controller/statefulset"
	"github.com/skiff-k8s/skiff/internal/controller/storage"
	"github.com/skiff-k8s/skiff/internal/controller/system"
	"github.com/skiff-k8s/skiff/internal/controller/tokensecret"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/election"
)

func main() {
	daemon.UseHalfTheCores()
	process := daemon.New(api.RoleControllerManager,
		"controller-manager moves workloads toward their specs. One replica leads; the others stand by with warm caches.")
	apiservers := process.APIServersFlag()
	finishedLimit := process.Flags.Int("finished-pod-limit", podgc.DefaultFinishedLimit, "how many finished pods to keep; 0 keeps all")
	inventory := process.Flags.String("inventory", "", "file that lists the cluster's processes and machines")
	os.Exit(process.Main(os.Args[1:], func(ctx context.Context) error {
		cluster, err := client.ForProcess(ctx, process, *apiservers)
		if err != nil {
			return err
		}
		runner := controller.NewRunner(client.NewCache(cluster))
		deployment.Register(runner)
		replicaset.Register(runner)
		garbage.Register(runner)
		namespace.Register(runner)
		serviceaccount.Register(runner)
		rootca.Register(runner, process.Credentials.AuthorityPEM)
		tokensecret.Register(runner, process.Credentials.AuthorityPEM)
		aggregation.Register(runner)
		disruption.Register(runner)
		autoscaler.Register(runner, cluster, process.Timings)
		statefulset.Register(runner)
		daemonset.Register(runner, process.Timings)
		job.Register(runner, process.Timings)
		cronjob.Register(runner)
		nodehealth.Register(runner, process.Timings)
		podgc.Register(runner, process.Timings, *finishedLimit)
		endpoints.Register(runner)
		storage.Register(runner)
		system.Register(runner)
		cloud.Register(runner, cloud.Local{Inventory: *inventory})
		processes.Register(runner, process.Credentials, *inventory)

		election.Run(ctx, process, cluster, runner.Cache, func(ctx context.Context, tenure election.Tenure) {
			runner.Run(ctx, tenure.Writer)
		})
		return nil
	}))
}
