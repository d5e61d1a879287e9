// Package launcher runs a cluster's processes on one machine.
//
// There is no supervisor, and nothing is remembered in memory. Each call reads the
// cluster's folder and asks the operating system, so any number of commands and tests
// can work on one cluster at once. The folder holds:
//
//	cluster.json   the Spec: which processes there are, and their addresses
//	inventory/     what the controller-manager is told of the Spec
//	config.yaml    the user's --config file, if any
//	kubeconfig     the administrator's
//	dashboard-token
//	pki/NAME/      each process's credentials
//	data/NAME/     etcd's files, and a nodelet's
//	logs/NAME.log  all that a process has printed
//	run/NAME.json  which operating-system process it last was
package launcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/skiff-k8s/skiff/internal/atomicfile"
	"github.com/skiff-k8s/skiff/internal/daemon"
)

// DefaultName is the cluster that a command means unless it is told another.
const DefaultName = "skiff"

// ErrNoCluster is returned for a cluster that was never created, or has been deleted.
var ErrNoCluster = errors.New("no such cluster")

// Home is the folder under which clusters keep their state.
type Home string

// DefaultHome is $SKIFF_HOME, or else skiff's part of the user's XDG state folder.
func DefaultHome() (Home, error) {
	if dir := os.Getenv("SKIFF_HOME"); dir != "" {
		dir, err := filepath.Abs(dir)
		return Home(dir), err
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return Home(filepath.Join(dir, "skiff")), nil
	}
	dir, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("set SKIFF_HOME to a folder for the clusters' state: %w", err)
	}
	return Home(filepath.Join(dir, ".local", "state", "skiff")), nil
}

func (h Home) clustersDir() string { return filepath.Join(string(h), "clusters") }

// Cluster returns a handle on the named cluster, which need not exist yet.
func (h Home) Cluster(name string) (*Cluster, error) {
	if !regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$`).MatchString(name) {
		return nil, fmt.Errorf("%q is not a cluster name: use up to 40 lower-case letters, digits and inner dashes", name)
	}
	return &Cluster{Name: name, Home: h, Dir: filepath.Join(h.clustersDir(), name)}, nil
}

// Clusters returns the clusters that exist, in order of name.
func (h Home) Clusters() ([]*Cluster, error) {
	entries, err := os.ReadDir(h.clustersDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var clusters []*Cluster
	for _, entry := range entries {
		if cluster, err := h.Cluster(entry.Name()); err == nil && cluster.Exists() {
			clusters = append(clusters, cluster)
		}
	}
	return clusters, nil
}

// Cluster is a handle on one cluster's folder. It is safe for concurrent use.
type Cluster struct {
	Name string
	Home Home
	Dir  string
	// Programs is the folder with the five programs. If it is empty, they are looked
	// for beside skiff, then on PATH.
	Programs string
	// Skiff is the path of skiff, if that is not the running program.
	Skiff string

	mu      sync.Mutex
	clients map[string]*daemon.Client
	// claim keeps other launchers off the ports of a cluster that this handle created.
	claim io.Closer
}

func (c *Cluster) specPath() string   { return filepath.Join(c.Dir, "cluster.json") }
func (c *Cluster) configPath() string { return filepath.Join(c.Dir, "config.yaml") }

// KubeconfigPath is a kubeconfig with this cluster alone.
func (c *Cluster) KubeconfigPath() string { return filepath.Join(c.Dir, "kubeconfig") }

// PKIDir is the folder that pki.Provision fills.
func (c *Cluster) PKIDir() string { return filepath.Join(c.Dir, "pki") }

// CredentialsDir holds the credentials of the named process, or of pki.Admin.
func (c *Cluster) CredentialsDir(name string) string { return filepath.Join(c.PKIDir(), name) }

// DataDir is where the named process keeps its data.
func (c *Cluster) DataDir(name string) string { return filepath.Join(c.Dir, "data", name) }

// Exists reports whether the cluster has been created.
func (c *Cluster) Exists() bool {
	_, err := os.Stat(c.specPath())
	return err == nil
}

func (c *Cluster) missing() error { return fmt.Errorf("%w: %q", ErrNoCluster, c.Name) }

// Spec reads what the cluster consists of now.
func (c *Cluster) Spec() (*Spec, error) {
	content, err := os.ReadFile(c.specPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, c.missing()
	} else if err != nil {
		return nil, err
	}
	spec := &Spec{}
	if err := json.Unmarshal(content, spec); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", c.specPath(), err)
	}
	if spec.Format != specFormat {
		return nil, fmt.Errorf("%s has format %d, and this skiff reads format %d", c.specPath(), spec.Format, specFormat)
	}
	return spec, nil
}

func (c *Cluster) save(spec *Spec) error {
	content, err := json.MarshalIndent(spec, "", "  ")
	if err != nil {
		return err
	}
	if err := atomicfile.Write(c.specPath(), append(content, '\n'), 0o600); err != nil {
		return err
	}
	return c.saveInventory(spec)
}

// Edit changes the Spec. Running processes keep the flags that they were started with.
func (c *Cluster) Edit(ctx context.Context, change func(*Spec) error) error {
	return c.locked(ctx, func(spec *Spec) error {
		if err := change(spec); err != nil {
			return err
		}
		return c.save(spec)
	})
}

// locked calls do with the Spec, while no other call starts processes or changes it.
func (c *Cluster) locked(ctx context.Context, do func(*Spec) error) error {
	unlock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	spec, err := c.Spec()
	if err != nil {
		return err
	}
	if spec.Compose {
		return errCompose
	}
	return do(spec)
}

// lock takes the cluster's lock. It is an flock on the folder itself, so it ends with
// its holder and leaves nothing behind.
func (c *Cluster) lock(ctx context.Context) (unlock func(), err error) {
	dir, err := os.Open(c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, c.missing()
	} else if err != nil {
		return nil, err
	}
	unlock = func() {
		// Closing alone would not do: a child between fork and exec shares the lock.
		_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_UN)
		_ = dir.Close()
	}
	err = poll(ctx, func() (bool, error) {
		err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		unlock()
		return nil, fmt.Errorf("wait for another command on cluster %q: %w", c.Name, err)
	}
	held, _ := dir.Stat()
	if present, _ := os.Stat(c.Dir); !os.SameFile(held, present) {
		unlock() // The last holder deleted the folder.
		return c.lock(ctx)
	}
	return unlock, nil
}

// Close releases the handle's connections and its claim on ports. The cluster runs on.
func (c *Cluster) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, client := range c.clients {
		client.Close()
	}
	if c.claim != nil {
		_ = c.claim.Close()
	}
	c.clients, c.claim = nil, nil
}

// poll calls done until it says so, or fails. It looks often at first, when the wait
// is what the user feels, and less often as the wait grows long.
func poll(ctx context.Context, done func() (bool, error)) error {
	for began := time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(2*time.Millisecond+time.Since(began)/50, 100*time.Millisecond)):
		}
	}
}
