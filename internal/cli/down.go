package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop a cluster, keeping its data",
		Args:  cobra.NoArgs,
		RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) error {
			if err := cluster.Down(ctx); err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Cluster %q is stopped. `%s` resumes it.\n", cluster.Name, a.suggest("up"))
			return nil
		}),
	}
}
