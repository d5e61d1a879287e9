package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) provisionCommand() *cobra.Command {
	var options launcher.Options
	cmd := &cobra.Command{
		Use:    "provision",
		Short:  "Make the credentials of the cluster in docker-compose.yaml, unless it has them",
		Args:   cobra.NoArgs,
		Hidden: true,
	}
	cmd.Flags().StringVar(&options.Timings, "timings", "", "the timings that the processes are given")
	published := cmd.Flags().StringToString("publish", nil, "PROCESS=HOST:PORT, where the host reaches a process's REST port, or the dashboard")
	cmd.RunE = a.onCluster(func(_ context.Context, cluster *launcher.Cluster, _ []string) error {
		if err := cluster.ProvisionCompose(options, *published); err != nil {
			return err
		}
		fmt.Fprint(a.out, `The credentials are ready. Next, in another terminal:
  docker compose exec gateway skiff status
  docker compose exec gateway skiff kubectl get nodes
`)
		return nil
	})
	return cmd
}
