package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print the administrator's kubeconfig",
		Long: `Kubeconfig prints a kubeconfig with the credentials in it. Its current context, skiff-NAME,
goes through the gateway. The contexts skiff-NAME.apiserver-N each go to one apiserver.`,
		Args: cobra.NoArgs,
		RunE: a.onCluster(func(_ context.Context, cluster *launcher.Cluster, _ []string) error {
			entries, err := cluster.Kubeconfig()
			if err != nil {
				return err
			}
			content, err := entries.Marshal()
			if err != nil {
				return err
			}
			_, err = a.out.Write(content)
			return err
		}),
	}
}
