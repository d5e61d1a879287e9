// Package fake is the runtime whose containers are only entries in memory. They follow
// the script in their pod's annotations (docs/fake-pods.md).
//
// A fake container's state is a function of when it started and of the time, so an idle
// pod costs no goroutine and no timer, and its status is all that a restarted nodelet
// needs to take it back.
package fake

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/config"
	"github.com/skiff-k8s/skiff/internal/nodelet/images"
	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
	"github.com/skiff-k8s/skiff/internal/version"
)

// Runtime is a lifecycle.Runtime for any number of nodes.
type Runtime struct {
	ctx     context.Context
	cluster *config.Cluster
	source  inputs.Source
	// failing holds the full names of the images that cannot be pulled.
	failing map[string]bool
	nodes   map[string]*node
	// lastImage spares a burst of like pods from hashing the same name.
	lastImage, lastImageID string
}

type node struct {
	machine   lifecycle.Machine
	addresses addresses
}

// New returns a runtime whose nodes are as the cluster file says.
func New(ctx context.Context, cluster *config.Cluster, source inputs.Source) *Runtime {
	r := &Runtime{ctx: ctx, cluster: cluster, source: source, failing: map[string]bool{}, nodes: map[string]*node{}}
	for _, name := range cluster.FailingImages {
		r.failing[images.FullName(name)] = true
	}
	return r
}

// Survivors is empty: nothing of a fake pod outlives the process but its status.
func (r *Runtime) Survivors() []*corev1.Pod { return nil }

// Machine describes a node.
func (r *Runtime) Machine(name string) *lifecycle.Machine { return &r.node(name).machine }

func (r *Runtime) node(name string) *node {
	if r.nodes[name] == nil {
		configured := r.cluster.Node(name)
		machine := lifecycle.Machine{Capacity: configured.Capacity, Info: corev1.NodeSystemInfo{
			OperatingSystem: "linux", Architecture: runtime.GOARCH, OSImage: "skiff fake node", KernelVersion: "none",
			ContainerRuntimeVersion: api.FakeRuntime + version.Skiff,
		}}
		for _, image := range configured.Images {
			names := []string{images.FullName(image.Name)}
			if names[0] != image.Name {
				names = append(names, image.Name)
			}
			machine.Images = append(machine.Images, corev1.ContainerImage{Names: names, SizeBytes: image.Size})
		}
		r.nodes[name] = &node{machine: machine}
	}
	return r.nodes[name]
}

// Open takes a pod as its status recalls it.
func (r *Runtime) Open(p *lifecycle.Pod, _ time.Time) lifecycle.Sandbox {
	s := &sandbox{runtime: r, node: r.node(p.Object.Spec.NodeName), pod: p}
	if p.Sandbox.Phase != lifecycle.SandboxAbsent && !p.Object.Spec.HostNetwork {
		s.address = s.node.addresses.keep(p.Sandbox.IP)
	}
	return s
}

// has reports whether an image is on a node, and whether it can be pulled. Every image
// that the cluster file does not call failing is both.
func (r *Runtime) has(n *node, image string) (present, pullable bool) {
	if len(r.failing) == 0 {
		return true, true
	}
	name := images.FullName(image)
	if !r.failing[name] {
		return true, true
	}
	for _, cached := range n.machine.Images {
		present = present || cached.Names[0] == name
	}
	return present, false
}

func (r *Runtime) imageID(image string) string {
	if image != r.lastImage {
		digest := sha256.Sum256([]byte(image))
		r.lastImage, r.lastImageID = image, "sha256:"+hex.EncodeToString(digest[:])
	}
	return r.lastImageID
}
