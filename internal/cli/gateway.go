package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/gateway/program"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) gatewayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Run the cluster's gateway in the foreground; `up` does so in the background",
		Long: `The gateway gives outside clients one address for all the apiservers. It passes TCP through
to a healthy one, and cuts the connections to one that hangs, so that clients move.`,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{ownSignals: "true"},
	}
	logLevel := cmd.Flags().String("log-level", "info", "debug, info, warn or error")
	cmd.RunE = a.onCluster(func(_ context.Context, cluster *launcher.Cluster, _ []string) error {
		return program.Exec(cluster, *logLevel)
	})
	return cmd
}
