// Package cri is the runtime whose pods are real: it drives containerd, or anything else
// that speaks the Container Runtime Interface.
//
// Every call to containerd is made on a goroutine of its own, from values copied off the
// Pod, and its outcome goes back through Pod.Later. containerd announces nothing, so one
// goroutine polls it for exits (poll.go) and another for usage (machine.go).
//
// The nodelet keeps no record of its own. Whatever it makes in containerd is labelled with
// its pod, so a restarted one finds it all there (adopt.go), and each start first removes
// whatever an interrupted one left.
package cri

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
	"github.com/skiff-k8s/skiff/internal/nodelet/volumes"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const (
	// callPatience bounds a call that should take moments, so that a hung containerd holds nothing for ever.
	callPatience = 2 * time.Minute
	maxMessage   = 64 << 20
)

// Config describes one real node.
type Config struct {
	// Socket is containerd's. The nodelet must share its network and mount namespaces.
	Socket string
	// DataDir holds the pods' volumes and logs.
	DataDir string
	Node    string
	// Address is a HOST:PORT whose host is the node's address.
	Address string
	// Capacity replaces what is measured, resource by resource.
	Capacity corev1.ResourceList
	Timings  timings.Profile
	Source   inputs.Source
	Listener Listener
}

// Listener is told about the machine, on any goroutine.
type Listener interface {
	// MachineChanged says that Runtime.Machine has a new answer.
	MachineChanged()
	// MemoryShort is called for each measurement that finds too little memory left.
	MemoryShort(node string)
}

// Runtime is a lifecycle.Runtime for one node.
type Runtime struct {
	// Pods and Images are containerd's two services.
	Pods   runtimev1.RuntimeServiceClient
	Images runtimev1.ImageServiceClient

	config Config
	ctx    context.Context
	// name, such as "containerd", starts a container's ID in a pod's status.
	name         string
	cgroupParent string
	local        volumes.Local
	machine      atomic.Pointer[lifecycle.Machine]
	// found is what was there at the start, until its pod is opened.
	found map[types.UID]*survivor

	mu sync.Mutex
	// watched are the sandboxes and containers that are believed to run, by ID.
	watched map[string]*watch
}

// Start waits for containerd, finds out what runs there, and follows it until ctx ends.
func Start(ctx context.Context, config Config) (_ *Runtime, err error) {
	if config.DataDir, err = realDir(config.DataDir); err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	socket, err := filepath.Abs(config.Socket)
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, MaxDelay: pollInterval}, MinConnectTimeout: 5 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	r := &Runtime{
		Pods: runtimev1.NewRuntimeServiceClient(conn), Images: runtimev1.NewImageServiceClient(conn),
		config: config, ctx: ctx, local: volumes.Local(filepath.Join(config.DataDir, "volumes")), watched: map[string]*watch{},
	}
	machine, err := r.describeHost()
	if err != nil {
		return nil, err
	}
	if !r.persist(ctx, "reach containerd at "+socket, func(ctx context.Context) error { return r.greet(ctx, machine) }) {
		return nil, context.Cause(ctx)
	}
	r.machine.Store(machine)
	go r.poll()
	go r.followMachine()
	go r.reclaimVolumes()
	return r, nil
}

// realDir makes a folder, and returns its path as the table of mounts would show it.
func realDir(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (r *Runtime) greet(ctx context.Context, machine *lifecycle.Machine) error {
	version, err := r.Pods.Version(ctx, &runtimev1.VersionRequest{})
	if err != nil {
		return err
	}
	r.name, machine.Info.ContainerRuntimeVersion = version.RuntimeName, version.RuntimeName+"://"+version.RuntimeVersion
	// A runtime too old to say which cgroup driver it uses is taken to use cgroupfs.
	settings, _ := r.Pods.RuntimeConfig(ctx, &runtimev1.RuntimeConfigRequest{})
	if r.cgroupParent = "/skiff"; settings.GetLinux() != nil && settings.Linux.CgroupDriver == runtimev1.CgroupDriver_SYSTEMD {
		r.cgroupParent = "/skiff.slice"
	}
	if err := r.ask(ctx, machine); err != nil {
		return err
	}
	r.found, err = r.survey(ctx)
	return err
}

// Machine describes the node.
func (r *Runtime) Machine(string) *lifecycle.Machine { return r.machine.Load() }

func (r *Runtime) podDir(uid types.UID) string {
	return filepath.Join(r.config.DataDir, "pods", string(uid))
}

// refreshInterval is how often projected volumes follow their sources.
func (r *Runtime) refreshInterval() time.Duration { return 4 * r.config.Timings.NodeHeartbeat }

func (r *Runtime) reclaimVolumes() {
	for timings.Sleep(r.ctx, r.refreshInterval()) {
		if err := r.local.Reclaim(r.ctx, r.config.Source, r.config.Node); err != nil && r.ctx.Err() == nil {
			slog.Warn("cannot reclaim volumes", "error", err)
		}
	}
}

// persist calls try until it succeeds, and reports whether it did before ctx ended.
// To find nothing there is success.
func (r *Runtime) persist(ctx context.Context, what string, try func(context.Context) error) bool {
	for failures := 0; ; failures++ {
		attempt, cancel := context.WithTimeout(ctx, callPatience)
		err := try(attempt)
		cancel()
		if err == nil || isNotFound(err) {
			return true
		}
		if !timings.Sleep(ctx, min(10*time.Millisecond<<min(failures, 8), time.Second)) {
			return false
		}
		if failures%30 == 6 {
			slog.Warn("cannot "+what+"; trying on", "error", plain(err))
		}
	}
}

func isNotFound(err error) bool { return status.Code(err) == codes.NotFound }

// plain drops gRPC's wrapping, which says nothing to a user.
func plain(err error) error { return errors.New(status.Convert(err).Message()) }
