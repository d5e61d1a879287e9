package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

// inGateway begins the Compose arguments that run skiff where the administrator's credentials are.
var inGateway = []string{"exec", "-T", "gateway", "skiff"}

// orInCompose gives a command the flag --compose, with which it does inCompose instead.
func (a *app) orInCompose(cmd *cobra.Command, inCompose func(*cobra.Command, []string) error) *cobra.Command {
	compose := cmd.Flags().Bool("compose", false, "work on the cluster that Docker Compose runs from this folder")
	local := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *compose {
			return inCompose(cmd, args)
		}
		return local(cmd, args)
	}
	return cmd
}

func (a *app) dockerCompose(ctx context.Context, out io.Writer, args ...string) error {
	docker := exec.CommandContext(ctx, "docker", append([]string{"compose"}, args...)...)
	docker.Stdout, docker.Stderr = out, a.errOut
	err := docker.Run()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		return exitCode(1)
	}
	return err
}

// runInGateway runs the same command in the gateway's container.
func (a *app) runInGateway(cmd *cobra.Command, targets []string) error {
	args := append(slices.Clone(inGateway), cmd.Name())
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "compose" {
			args = append(args, "--"+flag.Name+"="+strings.Trim(flag.Value.String(), "[]"))
		}
	})
	var out strings.Builder
	err := a.dockerCompose(cmd.Context(), &out, slices.Concat(args, []string{"--"}, targets)...)
	// The command that it suggests is to be typed here, not there.
	fmt.Fprint(a.out, strings.Replace(out.String(), "skiff heal ", a.program+" heal --compose ", 1))
	return err
}

// injectInCompose has Compose do to containers what a fault does to processes. Only a
// target that is not a service's name needs the gateway's container to be running.
func (a *app) injectInCompose(ctx context.Context, f fault, targets []string) error {
	if slices.ContainsFunc(targets, func(target string) bool { return strings.Contains(target, "/") || strings.HasPrefix(target, "node-") }) {
		var names strings.Builder
		if err := a.dockerCompose(ctx, &names, slices.Concat(inGateway, []string{"resolve", "--fallen=" + string(f.mends), "--"}, targets)...); err != nil {
			return err
		}
		targets = strings.Fields(names.String())
	}
	return a.dockerCompose(ctx, a.out, append([]string{f.compose, "--"}, targets...)...)
}

func (a *app) resolveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resolve TARGET...", Short: "Print the processes that targets name", Args: needsTarget, Hidden: true}
	fallen := cmd.Flags().String("fallen", "", "take ROLE/leader for the role's process in this state")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, targets []string) error {
		names, err := cluster.ResolveFallen(ctx, launcher.State(*fallen), targets...)
		if err == nil {
			fmt.Fprintln(a.out, strings.Join(names, " "))
		}
		return err
	})
	return cmd
}
