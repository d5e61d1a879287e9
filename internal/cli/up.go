package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/config"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/launcher/kubeconfig"
)

func (a *app) upCommand() *cobra.Command {
	var options launcher.Options
	var launch launcher.Launch
	var configPath string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Create a cluster, or resume one",
		Long: `Up creates the cluster, or starts whatever is not running of one that exists. It returns
once leaders are elected and nodes are Ready, and the processes run on without it.

It merges the context skiff-NAME into your kubeconfig, and selects it.`,
		Example: `  skiff up
  skiff up --name big --nodes 1000
  skiff up --name five --members 5 --timings kubernetes`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&options.Nodes, "nodes", 0, fmt.Sprintf("how many nodes (default %d)", launcher.DefaultNodes))
	flags.IntVar(&options.Members, "members", 0, fmt.Sprintf("how many apiservers, each with an etcd member: 1, 3, 5 or 7 (default %d)", launcher.DefaultMembers))
	flags.StringVar(&options.Runtime, "runtime", "", "what runs pods: "+strings.Join(launcher.Runtimes, " or ")+" (default fake)")
	flags.StringVar(&options.Timings, "timings", "", "lab, to see failures noticed in seconds, or kubernetes, for upstream's timers (default lab)")
	flags.StringVar(&configPath, "config", "", "a YAML file with the nodes' sizes, labels, taints and images")
	flags.StringVar(&options.Listen, "listen", "", "an IP address of this host, so that others can join (default loopback only)")
	flags.DurationVar(&launch.Timeout, "timeout", launcher.DefaultTimeout, "how long to wait for the cluster")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) (err error) {
		for _, name := range []string{"nodes", "members", "timeout"} {
			if value := flags.Lookup(name).Value.String(); flags.Changed(name) && strings.ContainsAny(value[:1], "0-") {
				return fmt.Errorf("--%s must be more than zero, not %s", name, value)
			}
		}
		if flags.Changed("config") {
			if options.Config, err = config.Read(configPath); err != nil {
				return err
			}
		}
		if launch.Kubeconfig, err = kubeconfig.Choose(kubeconfig.UserFiles()); err != nil {
			return err
		}
		return a.up(ctx, cluster, options, launch)
	})
	return cmd
}

func (a *app) up(ctx context.Context, cluster *launcher.Cluster, options launcher.Options, launch launcher.Launch) error {
	began := time.Now()
	steps := &progress{out: a.errOut}
	defer steps.stop()
	launch.Progress = steps.step
	if err := cluster.Up(ctx, options, launch); err != nil {
		return err
	}
	fmt.Fprintf(a.out, "Cluster %q is ready, after %.2f s.\n", cluster.Name, time.Since(began).Seconds())
	if _, err := os.Stat(cluster.KubeconfigPath()); err != nil {
		return nil // A host that has joined has none.
	}
	if launch.Kubeconfig != "" {
		fmt.Fprintf(a.out, "Context %s is selected in %s.\n", kubeconfig.Context(cluster.Name), launch.Kubeconfig)
	}
	if url, err := cluster.DashboardURL(); err == nil {
		fmt.Fprintf(a.out, "The dashboard is at %s\n", url)
	}
	fmt.Fprintf(a.out, "\nNext:\n  %s\n  %s\n", a.suggest("kubectl get nodes"), a.suggest("status"))
	return nil
}
