package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/config"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) nodeCommand() *cobra.Command {
	return family("node", "Add nodes to a running cluster, or remove them", a.nodeAddCommand(), a.nodeRemoveCommand())
}

func (a *app) nodeAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add",
		Short: "Add nodes, and wait until they are Ready",
		Long:  "New nodes take the next unused numbers, and the defaults of the cluster's --config file.",
		Args:  cobra.NoArgs,
	}
	count := cmd.Flags().Int("count", 1, "how many nodes to add")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) error {
		nodes, err := cluster.AddNodes(ctx, *count)
		if err == nil {
			fmt.Fprintf(a.out, "Added %s.\n", config.FormatNodes(nodes))
		}
		return err
	})
	return cmd
}

func (a *app) nodeRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove NODE...",
		Short: "Take nodes' machines away for good",
		Long: `Remove ends the nodes at once, with their pods, which controllers then replace elsewhere.
To move the pods gently first, use kubectl drain.`,
		Example: "  skiff node remove node-2\n  skiff node remove node-10..node-20",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, args []string) error {
			nodes, err := config.ParseNodes(strings.Join(args, ","))
			if err != nil {
				return err
			}
			if err := cluster.RemoveNodes(ctx, nodes...); err != nil {
				return err
			}
			if !cluster.AwaitNodesGone(ctx, nodes...) {
				fmt.Fprintln(a.errOut, "The Node objects remain until a controller-manager leads and can delete them.")
			}
			fmt.Fprintf(a.out, "Removed %s.\n", config.FormatNodes(nodes))
			return nil
		}),
	}
}
