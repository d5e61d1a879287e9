package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) memberCommand() *cobra.Command {
	return family("member", "Add, remove or replace an apiserver, with its member of the store",
		&cobra.Command{
			Use:   "add",
			Short: "Add an apiserver, and wait until it votes",
			Long:  "The new member joins as a learner, and gets its vote once it has caught up.",
			Args:  cobra.NoArgs,
			RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) error {
				name, err := cluster.AddMember(ctx)
				if err == nil {
					a.reportMembers(ctx, cluster, "Added "+name)
				}
				return err
			}),
		},
		a.memberChange("remove", "Take an apiserver and its data away for good", "Removed", (*launcher.Cluster).RemoveMember),
		a.memberChange("replace", "Start an apiserver afresh, with a copy of the others' data", "Replaced", (*launcher.Cluster).ReplaceMember),
	)
}

func (a *app) memberChange(verb, short, done string, change func(*launcher.Cluster, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " APISERVER", Short: short, Example: "  skiff member " + verb + " apiserver-2", Args: cobra.ExactArgs(1),
		RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, args []string) error {
			names, err := cluster.Resolve(ctx, args[0])
			if err != nil {
				return err
			}
			if len(names) != 1 {
				return fmt.Errorf("%s is %d processes: members change one at a time", args[0], len(names))
			}
			if err = change(cluster, ctx, names[0]); err == nil {
				a.reportMembers(ctx, cluster, done+" "+names[0])
			}
			return err
		}),
	}
}

func (a *app) reportMembers(ctx context.Context, cluster *launcher.Cluster, done string) {
	fmt.Fprintf(a.out, "%s.\n", done)
	status, err := cluster.Status(ctx)
	if err != nil {
		return
	}
	q := status.Quorum
	fmt.Fprintf(a.out, "The store has %s, with %d ready, and tolerates %s.\n", launcher.Count(q.Members, "member"), q.Ready, launcher.Count(q.Tolerates, "failure"))
	if q.Members%2 == 0 {
		fmt.Fprintln(a.errOut, "An even number of members survives no more failures than the odd one below it: add or remove one more.")
	}
}

func (a *app) snapshotCommand() *cobra.Command {
	return family("snapshot", "Save the store to a file, or restore it from one", a.snapshotSaveCommand(), a.snapshotRestoreCommand())
}

func (a *app) snapshotSaveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save FILE",
		Short: "Save all objects, Secrets included, while the cluster runs",
		Args:  cobra.ExactArgs(1),
	}
	from := cmd.Flags().String("from", "", "take what this apiserver has, which needs no quorum but may lack the last writes")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, args []string) error {
		header, err := cluster.SaveSnapshot(ctx, args[0], *from)
		if err == nil {
			fmt.Fprintf(a.out, "Saved revision %d to %s.\n", header.Revision, args[0])
		}
		return err
	})
	return cmd
}

func (a *app) snapshotRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Take the cluster back to a snapshot, with or without a quorum",
		Long: `Restore undoes every change since the snapshot. It restarts the apiservers and starts whatever
has stopped. Other processes and clients run on, and list again.`,
		Args: cobra.ExactArgs(1),
	}
	foreign := cmd.Flags().Bool("foreign", false, "accept a snapshot of another cluster")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, args []string) error {
		steps := &progress{out: a.errOut}
		defer steps.stop()
		header, err := cluster.Restore(ctx, args[0], *foreign, launcher.Launch{Progress: steps.step})
		if err == nil {
			fmt.Fprintf(a.out, "Cluster %q is as it was at %s.\nThe data that it had is in %s.\n",
				cluster.Name, header.Taken.Local().Format(time.DateTime), cluster.BeforeRestoreDir())
		}
		return err
	})
	return cmd
}
