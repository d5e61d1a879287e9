package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/launcher/kubeconfig"
)

func (a *app) deleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete",
		Short: "Remove a cluster: its processes, its data and its kubeconfig entries",
		Args:  cobra.NoArgs,
		RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) error {
			switch err := cluster.Delete(ctx, kubeconfig.UserFiles()...); {
			case errors.Is(err, launcher.ErrNoCluster): // Scripts clean up without looking first.
				fmt.Fprintf(a.out, "There is no cluster %q.\n", cluster.Name)
			case err != nil:
				return err
			default:
				fmt.Fprintf(a.out, "Cluster %q is deleted.\n", cluster.Name)
			}
			return nil
		}),
	}
}
