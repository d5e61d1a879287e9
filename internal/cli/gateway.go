package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/gateway"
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
		spec, err := cluster.Spec()
		if err != nil {
			return err
		}
		self, ok := spec.Process(string(api.RoleGateway))
		if !ok {
			return errors.New("this cluster was made without a gateway")
		}
		process := daemon.New(api.RoleGateway, cmd.Long)
		return exitCode(process.Main([]string{
			"--name", self.Name, "--pki", cluster.CredentialsDir(self.Name), "--admin-address", spec.ListenAddress(self.Admin),
			"--timings", spec.Timings, "--log-level", *logLevel,
		}, func(ctx context.Context) error { return runGateway(ctx, process, cluster, spec, self) }))
	})
	return cmd
}

func gatewayTargets(process *daemon.Process, spec *launcher.Spec) (apiservers []gateway.APIServer) {
	for _, member := range spec.Role(api.RoleAPIServer) {
		admin := daemon.NewClient(process.Credentials, member.Name, member.Admin)
		apiservers = append(apiservers, gateway.APIServer{Name: member.Name, Address: member.REST, Status: admin.Status})
	}
	return apiservers
}

func runGateway(ctx context.Context, process *daemon.Process, cluster *launcher.Cluster, spec *launcher.Spec, self launcher.Process) error {
	if err := startDashboard(ctx, cluster, spec, self); err != nil {
		return fmt.Errorf("serve the dashboard: %w", err)
	}
	listener, err := net.Listen("tcp", spec.ListenAddress(self.REST))
	if err != nil {
		return fmt.Errorf("serve the gateway: %w", err)
	}
	slog.Info("passing connections to the apiservers", "address", listener.Addr())
	g := gateway.New(gatewayTargets(process, spec), process.Timings.Pulse)
	g.Follow(func() []gateway.APIServer {
		latest, err := cluster.Spec()
		if err != nil {
			return nil
		}
		return gatewayTargets(process, latest)
	})
	process.Report(g.Report)
	return g.Serve(ctx, listener)
}
