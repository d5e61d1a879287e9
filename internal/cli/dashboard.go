package cli

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) dashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Open the live dashboard in a browser",
		Long:  "The address holds a token. Whoever has it can kill the cluster's processes.",
		Args:  cobra.NoArgs,
	}
	printOnly := cmd.Flags().Bool("print-url", false, "only print the address, with its token")
	cmd.RunE = a.onCluster(func(_ context.Context, cluster *launcher.Cluster, _ []string) error {
		url, err := cluster.DashboardURL()
		if err != nil {
			return err
		}
		fmt.Fprintln(a.out, url)
		spec, err := cluster.Spec()
		if err != nil || *printOnly || spec.Compose {
			return err
		}
		if state := cluster.State(string(api.RoleGateway)); state != launcher.Running {
			return fmt.Errorf("the gateway, which serves the dashboard, is %s: `%s` brings it back", state, a.suggest("up"))
		}
		opener := "xdg-open"
		if runtime.GOOS == "darwin" {
			opener = "open"
		}
		if err := exec.Command(opener, url).Start(); err != nil {
			fmt.Fprintf(a.errOut, "Open that address in a browser: %v\n", err)
		}
		return nil
	})
	return cmd
}
