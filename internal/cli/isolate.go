package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) isolateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "isolate TARGET...",
		Short: "Cut a process's links silently, or delay them",
		Long: `Cut a process's links silently, or delay them. Nothing is refused or reset: what is
sent just does not arrive, until the process is healed or stops.

` + targetHelp,
		Example: `  skiff isolate scheduler/leader
  skiff isolate apiserver/leader --raft
  skiff isolate apiserver-1 apiserver-2 --from apiserver-3
  skiff isolate controller-manager/leader --delay 300ms`,
		Args:              needsTarget,
		ValidArgsFunction: a.completeTarget,
	}
	raft := cmd.Flags().Bool("raft", false, "cut only an apiserver's links to the other members")
	from := cmd.Flags().StringSlice("from", nil, "cut only the links to these `TARGETS`")
	delay := cmd.Flags().Duration("delay", 0, "cut nothing, but delay a component's link by this much each way")
	lag := cmd.Flags().Duration("delay-watch", 0, "cut nothing, but delay a component's watch, so that its cache is behind")
	cmd.MarkFlagsMutuallyExclusive("raft", "from", "delay", "delay-watch")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, targets []string) error {
		names, err := cluster.Resolve(ctx, targets...)
		if err != nil {
			return err
		}
		did, holders := "Isolated "+strings.Join(names, ", "), names
		switch given := cmd.Flags().Changed; {
		case *raft:
			did, err = did+" from Raft", cluster.IsolateRaft(ctx, names...)
		case given("from"):
			var others []string
			if others, err = cluster.Resolve(ctx, *from...); err == nil {
				did += " from " + strings.Join(others, ", ")
				holders, err = cluster.CutLinks(ctx, names, others)
			}
		case given("delay"):
			did, err = "Delayed the link of "+strings.Join(names, ", "), cluster.Delay(ctx, *delay, names...)
		case given("delay-watch"):
			did, err = "Delayed the watch of "+strings.Join(names, ", "), cluster.DelayWatch(ctx, *lag, names...)
		default:
			err = cluster.Isolate(ctx, names...)
		}
		if err == nil {
			fmt.Fprintf(a.out, "%s. To undo it: %s\n", did, a.suggest("heal "+strings.Join(holders, " ")))
		}
		return err
	})
	return a.orInCompose(cmd, a.runInGateway)
}

func (a *app) healCommand() *cobra.Command {
	return a.orInCompose(&cobra.Command{
		Use:   "heal [TARGET...]",
		Short: "End a process's cuts and delays, or those of all",
		Long: "End a process's cuts and delays. With no TARGET, end those of every process.\n\n" +
			targetHelp + " Here ROLE/leader means the role's isolated process.",
		ValidArgsFunction: a.completeTarget,
		RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, targets []string) error {
			names, err := cluster.ResolveFallen(ctx, launcher.Isolated, targets...)
			if err == nil && len(targets) == 0 {
				var status launcher.Status
				status, err = cluster.Status(ctx)
				names = status.Faulty()
			}
			if err == nil {
				err = cluster.Heal(ctx, names...)
			}
			if err != nil {
				return err
			}
			if len(names) == 0 {
				fmt.Fprintln(a.out, "No running process has a cut or a delay.")
			} else {
				fmt.Fprintf(a.out, "Healed %s.\n", strings.Join(names, ", "))
			}
			return nil
		}),
	}, a.runInGateway)
}
