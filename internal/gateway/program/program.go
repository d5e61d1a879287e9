// Package program is the process that `skiff gateway` becomes: the gateway and the dashboard.
//
// It lives in the apiserver's executable. The skiff executable carries kubectl, which sets
// up every API group before main runs, and would make a process that only copies bytes the
// largest of an idle cluster. The apiserver's pages are in memory anyway.
package program

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"syscall"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/dashboard"
	"github.com/skiff-k8s/skiff/internal/gateway"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

// logLevelVariable marks an apiserver executable that is to be the gateway.
const logLevelVariable = "SKIFF_GATEWAY_LOG_LEVEL"

// Exec replaces the running skiff with a cluster's gateway. It returns only if that fails.
func Exec(cluster *launcher.Cluster, logLevel string) error {
	if _, _, err := find(cluster); err != nil {
		return err
	}
	skiff, err := cluster.Program(api.RoleGateway)
	if err != nil {
		return err
	}
	apiserver, err := cluster.Program(api.RoleAPIServer)
	if err != nil {
		return err
	}
	return syscall.Exec(apiserver, []string{skiff, "gateway", "--name", cluster.Name}, append(os.Environ(), logLevelVariable+"="+logLevel))
}

// RunIfAsked runs the gateway and exits, if this process came from Exec.
func RunIfAsked() {
	logLevel, asked := os.LookupEnv(logLevelVariable)
	if !asked {
		return
	}
	// The dashboard starts apiservers, which must not inherit the mark.
	_ = os.Unsetenv(logLevelVariable)
	// Where a process can choose its name, `pkill apiserver` then spares this one.
	_ = os.WriteFile("/proc/self/comm", []byte("skiff"), 0)
	code, err := run(os.Args[0], os.Args[len(os.Args)-1], logLevel)
	if err != nil {
		fmt.Fprintln(os.Stderr, "skiff:", err)
	}
	os.Exit(code)
}

func find(cluster *launcher.Cluster) (*launcher.Spec, launcher.Process, error) {
	spec, err := cluster.Spec()
	if err != nil {
		return nil, launcher.Process{}, err
	}
	self, ok := spec.Process(string(api.RoleGateway))
	if !ok {
		return nil, self, errors.New("this cluster was made without a gateway")
	}
	return spec, self, nil
}

func run(skiff, clusterName, logLevel string) (exitCode int, err error) {
	home, err := launcher.DefaultHome()
	if err != nil {
		return 1, err
	}
	cluster, err := home.Cluster(clusterName)
	if err != nil {
		return 1, err
	}
	defer cluster.Close()
	cluster.Skiff = skiff
	spec, self, err := find(cluster)
	if err != nil {
		return 1, err
	}
	daemon.UseHalfTheCores()
	process := daemon.New(api.RoleGateway, "")
	return process.Main([]string{
		"--name", self.Name, "--pki", cluster.CredentialsDir(self.Name), "--admin-address", spec.ListenAddress(self.Admin),
		"--timings", spec.Timings, "--log-level", logLevel,
	}, func(ctx context.Context) error { return serve(ctx, process, cluster, spec, self) }), nil
}

func serve(ctx context.Context, process *daemon.Process, cluster *launcher.Cluster, spec *launcher.Spec, self launcher.Process) error {
	if err := startDashboard(ctx, cluster, spec, self); err != nil {
		return fmt.Errorf("serve the dashboard: %w", err)
	}
	listener, err := net.Listen("tcp", spec.ListenAddress(self.REST))
	if err != nil {
		return fmt.Errorf("serve the gateway: %w", err)
	}
	slog.Info("passing connections to the apiservers", "address", listener.Addr())
	g := gateway.New(targets(process, spec), process.Timings.Pulse)
	g.Follow(func() []gateway.APIServer {
		if latest, err := cluster.Spec(); err == nil {
			return targets(process, latest)
		}
		return nil
	})
	process.Report(g.Report)
	return g.Serve(ctx, listener)
}

func targets(process *daemon.Process, spec *launcher.Spec) (apiservers []gateway.APIServer) {
	for _, member := range spec.Role(api.RoleAPIServer) {
		admin := daemon.NewClient(process.Credentials, member.Name, member.Admin)
		apiservers = append(apiservers, gateway.APIServer{Name: member.Name, Address: member.REST, Status: admin.Status})
	}
	return apiservers
}

// startDashboard serves the gateway's dashboard until ctx ends.
func startDashboard(ctx context.Context, cluster *launcher.Cluster, spec *launcher.Spec, self launcher.Process) error {
	if self.Dashboard == "" {
		return nil
	}
	token, err := cluster.DashboardToken()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", spec.ListenAddress(self.Dashboard))
	if err != nil {
		return err
	}
	// Under Compose the log is all that the user sees. Elsewhere it keeps no secret.
	url := "http://" + self.Dashboard
	if spec.Compose {
		if url, err = cluster.DashboardURL(); err != nil {
			return err
		}
	}
	slog.Info("serving the dashboard", "url", url)
	go func() {
		if err := dashboard.New(cluster, token).Serve(ctx, listener); err != nil {
			slog.Error("the dashboard has stopped", "error", err)
		}
	}()
	return nil
}
