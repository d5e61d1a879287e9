package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/launcher/box"
	"github.com/skiff-k8s/skiff/internal/launcher/lan"
	"github.com/skiff-k8s/skiff/internal/pki"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// inherited takes over what the launcher leaves open for the first process of new namespaces.
func inherited() (ready func(), host lan.Host) {
	syscall.CloseOnExec(launcher.ReadyFD)
	syscall.CloseOnExec(launcher.HostNetworkFD)
	pipe := os.NewFile(launcher.ReadyFD, "ready")
	return func() { _, _ = pipe.WriteString("\n") }, lan.Host{File: os.NewFile(launcher.HostNetworkFD, "host")}
}

func (a *app) boxCommand() *cobra.Command {
	return &cobra.Command{
		Use: "box NODE", Short: "Be a real node's first process; `up` starts it", Args: cobra.ExactArgs(1), Hidden: true,
		RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, args []string) error {
			spec, err := cluster.Spec()
			if err != nil {
				return err
			}
			ready, host := inherited()
			_ = host.Close()
			return cluster.Box(spec, args[0]).Run(ctx, ready)
		}),
	}
}

func (a *app) networkCommand() *cobra.Command {
	return &cobra.Command{
		Use: "network", Short: "Be the real nodes' network; `up` starts it", Args: cobra.NoArgs, Hidden: true,
		RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) error {
			spec, err := cluster.Spec()
			if err != nil {
				return err
			}
			config := client.Config{FollowMembers: true}
			if config.Credentials, err = pki.Load(cluster.CredentialsDir(launcher.Network)); err != nil {
				return err
			}
			if err := config.Timings.Set(spec.Timings); err != nil {
				return err
			}
			return runNetwork(ctx, cluster, spec, config)
		}),
	}
}

func runNetwork(ctx context.Context, cluster *launcher.Cluster, spec *launcher.Spec, config client.Config) error {
	ready, host := inherited()
	network := spec.LAN()
	if err := network.Open(ctx, host); err != nil {
		return err
	}
	brought := map[string]bool{}
	bring := func(spec *launcher.Spec) (err error) {
		for _, member := range spec.Role(api.RoleAPIServer) {
			for _, address := range []string{member.REST, member.GRPC} {
				if !brought[address] {
					brought[address], err = true, errors.Join(err, network.Bring(host, address))
				}
			}
		}
		return err
	}
	for _, member := range spec.Role(api.RoleAPIServer) {
		config.APIServers = append(config.APIServers, network.Brought(member.GRPC))
	}
	if err := bring(spec); err != nil {
		return err
	}
	apiservers, err := client.Dial(ctx, config)
	if err != nil {
		return err
	}
	ready()
	go network.Balance(ctx, host, apiservers)
	for timings.Sleep(ctx, time.Second) { // Members may be added.
		if spec, err := cluster.Spec(); err == nil {
			if err := bring(spec); err != nil {
				slog.Error("nodes cannot reach a new apiserver", "error", err)
			}
		}
	}
	return nil
}

func (a *app) containedCommand() *cobra.Command {
	return &cobra.Command{
		Use: "contained FOLDER -- NODELET...", Short: "Make this container a real node, for docker-compose.yaml", Args: cobra.MinimumNArgs(2), Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return box.RunContained(cmd.Context(), args[0], args[1:])
		},
	}
}
