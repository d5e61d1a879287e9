package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

const maxTokenLifetime = 24 * time.Hour

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Let another host join, and wait until it has",
		Long: `Token prints the command to run on the other host. The token admits one process, and lasts
only while this command runs. The cluster must have been created with --listen.`,
		Args: cobra.NoArgs,
	}
	role := cmd.Flags().String("role", string(api.RoleNodelet), "what the host will run: nodelet or apiserver")
	lifetime := cmd.Flags().Duration("ttl", 10*time.Minute, "how long the token lasts")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) error {
		if *lifetime <= 0 || *lifetime > maxTokenLifetime {
			return fmt.Errorf("--ttl must be more than zero and at most %s, not %s", maxTokenLifetime, *lifetime)
		}
		p, err := cluster.Invite(ctx, api.Role(*role), *lifetime, func(i launcher.Invitation) {
			fmt.Fprintf(a.errOut, "Within %s, run this on the other host, with its own address for IP:\n", *lifetime)
			fmt.Fprintf(a.out, "%s %s --token %s --ca %s --listen IP\n", a.suggest("join"), i.Address, i.Token, i.Pin)
		})
		if err != nil {
			return err
		}
		if done := p.Name + " has joined from " + p.Host; p.Role == api.RoleAPIServer {
			a.reportMembers(ctx, cluster, done)
		} else {
			fmt.Fprintf(a.out, "%s, with %s.\n", done, p.Nodes)
		}
		return nil
	})
	return cmd
}

func (a *app) joinCommand() *cobra.Command {
	var invitation launcher.Invitation
	cmd := &cobra.Command{
		Use:   "join HOST:PORT --token TOKEN --ca sha256:HASH --listen IP",
		Short: "Run a nodelet or an apiserver of another host's cluster",
		Long:  "`skiff token` on that host prints this command. It returns once the new process is ready.",
		Args:  cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&invitation.Token, "token", "", "the token")
	cmd.Flags().StringVar(&invitation.Pin, "ca", "", "the hash of the cluster's certificate authority")
	listen := cmd.Flags().String("listen", "", "the IP address by which the other hosts reach this one")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, args []string) error {
		if invitation.Address = args[0]; invitation.Token == "" || invitation.Pin == "" || *listen == "" {
			return errors.New("--token, --ca and --listen are all required")
		}
		p, err := cluster.Join(ctx, invitation, *listen)
		if err == nil {
			fmt.Fprintf(a.out, "Joined as %s. `%s` stops this host's part, and `%s` resumes it.\n", p.Name, a.suggest("down"), a.suggest("up"))
		}
		return err
	})
	return cmd
}

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run PROCESS",
		Short: "Run one stopped process in the foreground, as a systemd unit does",
		Args:  cobra.ExactArgs(1),
		RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, args []string) error {
			return cluster.Exec(ctx, args[0])
		}),
	}
}
