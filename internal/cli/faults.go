package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

const targetHelp = `A TARGET is a process (scheduler-2), a role's leader (scheduler/leader; for
apiserver/leader, the Raft leader), all of a role (apiserver/all), or a node with a
nodelet of its own (node-2). Of a real node, node-2 is the whole machine with its pods,
and nodelet-2 and containerd-2 are one process each.`

// fault is a command that does something to processes.
type fault struct {
	verb, short string
	// did words the outcome, and undo is the verb that reverses it.
	did, undo string
	// mends is the state that this command brings a process out of, if it undoes a fault.
	mends launcher.State
	// result is the state that the command leaves a process in.
	result launcher.State
	// compose is the Docker Compose command that does the same.
	compose string
	apply   func(cluster *launcher.Cluster, ctx context.Context, names ...string) error
}

func (a *app) killCommand() *cobra.Command {
	return a.faultCommand(fault{
		verb: "kill", short: "Crash a process with SIGKILL; it stays dead until it is started",
		did: "Killed", undo: "start", result: launcher.Stopped, compose: "kill", apply: (*launcher.Cluster).Kill,
	})
}

func (a *app) stopCommand() *cobra.Command {
	return a.faultCommand(fault{
		verb: "stop", short: "Stop a process with SIGTERM, which lets a leader hand over",
		did: "Stopped", undo: "start", result: launcher.Stopped, compose: "stop", apply: (*launcher.Cluster).Stop,
	})
}

func (a *app) freezeCommand() *cobra.Command {
	return a.faultCommand(fault{
		verb: "freeze", short: "Suspend a process, leaving its connections open and silent",
		did: "Froze", undo: "thaw", result: launcher.Frozen, compose: "pause", apply: (*launcher.Cluster).Freeze,
	})
}

func (a *app) thawCommand() *cobra.Command {
	return a.faultCommand(fault{
		verb: "thaw", short: "Wake a frozen process",
		did: "Thawed", mends: launcher.Frozen, result: launcher.Running, compose: "unpause", apply: (*launcher.Cluster).Thaw,
	})
}

func (a *app) startCommand() *cobra.Command {
	return a.faultCommand(fault{
		verb: "start", short: "Start a process that has stopped",
		did: "Started", mends: launcher.Stopped, result: launcher.Running, compose: "start",
		apply: func(cluster *launcher.Cluster, ctx context.Context, names ...string) error {
			statuses, err := cluster.Start(ctx, names...)
			for _, p := range statuses {
				if err == nil && !p.Ready {
					fmt.Fprintf(a.errOut, "%s is up, but not ready: %s\n", p.Name, p.NotReady)
				}
			}
			return err
		},
	})
}

func (a *app) restartCommand() *cobra.Command {
	return a.faultCommand(fault{
		verb: "restart", short: "Stop processes with SIGTERM and start them again, one at a time", did: "Restarted", compose: "restart",
		apply: func(cluster *launcher.Cluster, ctx context.Context, names ...string) (err error) {
			for _, name := range names {
				if err = cluster.Stop(ctx, name); err == nil {
					_, err = cluster.Start(ctx, name)
				}
				if err != nil {
					break
				}
			}
			return err
		},
	})
}

func (a *app) faultCommand(f fault) *cobra.Command {
	help := f.short + ".\n\n" + targetHelp
	if f.mends != "" {
		help += " Here ROLE/leader means the role's " + string(f.mends) + " process."
	}
	return a.orInCompose(&cobra.Command{
		Use: f.verb + " TARGET...", Short: f.short, Long: help,
		Example:           "  skiff " + f.verb + " scheduler/leader\n  skiff " + f.verb + " apiserver-1 apiserver-2",
		Args:              needsTarget,
		ValidArgsFunction: a.completeTarget,
		RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, targets []string) error {
			return a.inject(ctx, cluster, f, targets)
		}),
	}, func(cmd *cobra.Command, targets []string) error { return a.injectInCompose(cmd.Context(), f, targets) })
}

func (a *app) inject(ctx context.Context, cluster *launcher.Cluster, f fault, targets []string) error {
	names, err := cluster.ResolveFallen(ctx, f.mends, targets...)
	if err != nil {
		return err
	}
	if err := onHost(cluster, f.compose, names); err != nil {
		return err
	}
	var changed, unchanged []string
	for _, name := range names {
		if cluster.State(name) == f.result {
			unchanged = append(unchanged, name)
		} else {
			changed = append(changed, name)
		}
	}
	if err := f.apply(cluster, ctx, names...); err != nil {
		return err
	}
	for _, name := range unchanged {
		fmt.Fprintf(a.out, "%s was already %s.\n", name, f.result)
	}
	if len(changed) > 0 {
		line := f.did + " " + strings.Join(changed, ", ") + "."
		if f.undo != "" {
			line += " To undo it: " + a.suggest(f.undo+" "+strings.Join(changed, " "))
		}
		fmt.Fprintln(a.out, line)
	}
	return nil
}

// onHost fails for a Compose cluster, giving the command that does the job there, and for processes of another host.
func onHost(cluster *launcher.Cluster, verb string, names []string) error {
	spec, err := cluster.Spec()
	if err != nil {
		return err
	}
	if spec.Compose {
		return fmt.Errorf("one container cannot reach into another. On the host, run: docker compose %s %s", verb, strings.Join(names, " "))
	}
	return spec.RequireLocal(names...)
}

func needsTarget(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%s needs a TARGET, such as scheduler-2 or apiserver/leader", cmd.Name())
	}
	return nil
}

func (a *app) completeTarget(*cobra.Command, []string, string) (targets []string, _ cobra.ShellCompDirective) {
	if cluster, err := a.cluster(); err == nil {
		if spec, err := cluster.Spec(); err == nil {
			targets = spec.Targets()
		}
	}
	return targets, cobra.ShellCompDirectiveNoFileComp
}
