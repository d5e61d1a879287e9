// The apiserver embeds one member of the store, and serves it over gRPC and REST.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver"
	"github.com/skiff-k8s/skiff/internal/apiserver/rest"
	"github.com/skiff-k8s/skiff/internal/apiserver/rpc"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/daemon/netfault"
	gateway "github.com/skiff-k8s/skiff/internal/gateway/program"
	"github.com/skiff-k8s/skiff/internal/store"
)

// drainTimeout is how long requests under way may take to finish when the process stops.
const drainTimeout = 500 * time.Millisecond

type options struct {
	store      store.Config
	rest, grpc string
	snapshot   string
	revision   int64
}

func main() {
	gateway.RunIfAsked()
	process := daemon.New(api.RoleAPIServer,
		"apiserver serves the Kubernetes REST API and skiff's gRPC API from its own member of an etcd cluster.")
	var o options
	process.Flags.StringVar(&o.store.DataDir, "data-dir", "", "folder for this member's data (required)")
	process.Flags.StringVar(&o.rest, "rest-address", "127.0.0.1:6443", "where to serve the REST API")
	process.Flags.StringVar(&o.grpc, "grpc-address", "127.0.0.1:6444", "where to serve gRPC")
	process.Flags.StringVar(&o.store.PeerAddress, "peer-address", "127.0.0.1:6445", "where to listen for the other members")
	process.Flags.StringToStringVar(&o.store.Members, "members", nil, "NAME=HOST:PORT of each founding member's peer address, this one's included (required)")
	process.Flags.StringVar(&o.store.ClusterID, "cluster-id", "skiff", "a name that all members of this cluster, and no others, share")
	process.Flags.BoolVar(&o.store.Join, "join", false, "join a running cluster that has made room for this member; --members then lists all")
	process.Flags.BoolVar(&o.store.HasRun, "has-run", false, "this member has run before: refuse to start if its data is gone")
	process.Flags.Int64Var(&o.store.Quota, "quota-bytes", store.DefaultQuota, "refuse new objects once the objects take this much")
	process.Flags.Int64Var(&o.store.DiskReserve, "disk-reserve-bytes", store.DefaultDiskReserve, "refuse new objects unless the disk has this much free for each member, and room to copy their data")
	process.Flags.StringVar(&o.snapshot, "restore", "", "fill the empty --data-dir from this snapshot, and exit")
	process.Flags.Int64Var(&o.revision, "restore-revision", 0, "with --restore: the first revision, beyond any that clients have seen, and the same on all members")
	os.Exit(process.Main(os.Args[1:], func(ctx context.Context) error { return run(ctx, process, o) }))
}

func run(ctx context.Context, process *daemon.Process, o options) error {
	if o.store.DataDir == "" || len(o.store.Members) == 0 {
		return errors.New("--data-dir and --members are required")
	}
	if o.store.Quota <= 0 || o.store.DiskReserve <= 0 {
		return errors.New("--quota-bytes and --disk-reserve-bytes must be more than zero")
	}
	o.store.Name, o.store.PKIDir, o.store.Timings = process.Name, process.Credentials.Dir, process.Timings
	if o.snapshot != "" {
		return store.Restore(o.store, o.snapshot, o.revision)
	}
	restListener, err := netfault.Listen(o.rest)
	if err != nil {
		return fmt.Errorf("serve REST: %w", err)
	}
	grpcListener, err := netfault.Listen(o.grpc)
	if err != nil {
		return fmt.Errorf("serve gRPC: %w", err)
	}
	// Components reach this apiserver on the host by which the other members know it.
	host, _, _ := net.SplitHostPort(o.store.Members[process.Name])
	_, port, _ := net.SplitHostPort(grpcListener.Addr().String())
	o.store.ClientAddress = net.JoinHostPort(host, port)
	st, err := store.Open(o.store)
	if err != nil {
		return err
	}
	defer st.Close()

	server := apiserver.New(process, st)
	server.HoldIdentity(restListener.Addr())
	process.Report(server.Report)
	grpcDoor := rpc.New(server, process)
	restDoor := &http.Server{
		Handler:           rest.New(server, process),
		TLSConfig:         process.Credentials.ServerTLS(tls.VerifyClientCertIfGiven),
		ReadHeaderTimeout: 30 * time.Second,
		ReadTimeout:       time.Minute, // of the request alone: a watch or an exec outlasts it
		IdleTimeout:       90 * time.Second,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(grpcDoor.Serve(grpcListener)) }()
	go func() { stop(restDoor.ServeTLS(restListener, "", "")) }()
	go func() { <-st.Failed(); stop(st.Err()) }()
	server.Run(ctx)

	st.HandOver()
	draining, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	_ = restDoor.Shutdown(draining)
	grpcDoor.Stop()
	return context.Cause(ctx)
}
