// Package config reads the cluster file that `skiff up --config` takes:
//
//	defaults:                  # for every node
//	  cpu: 8
//	  memory: 32Gi
//	nodes:                     # applied in order, over the defaults
//	  - name: node-2..node-3
//	    pods: 20
//	    resources: {example.com/gpu: 2}
//	    labels: {disk: ssd}
//	    taints: ["dedicated=gpu:NoSchedule"]
//	    images: [nginx:1.27, {name: "model:1", size: 4Gi}]
//	failingImages: [example.test/broken:1]
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// maxFileSize is the largest cluster file that is read.
const maxFileSize = 8 << 20

var zones = [...]string{"zone-a", "zone-b", "zone-c"}

// Cluster is a cluster file. The zero value describes nodes with all the defaults.
type Cluster struct {
	// FailingImages cannot be pulled on any fake node. They are as the user wrote them.
	FailingImages []string

	defaults Node
	// overrides holds, for each node, the entries that name it, in the file's order.
	overrides map[string][]*Node
}

// Node is what one node has.
type Node struct {
	// Capacity has cpu, memory, pods and any extended resources.
	Capacity corev1.ResourceList
	Labels   map[string]string
	Taints   []corev1.Taint
	// Images are on the node from the start.
	Images []Image
}

// Image is an image in a node's cache.
type Image struct {
	// Name is as the user wrote it.
	Name string
	// Size is in bytes, and DefaultImageSize unless the file says.
	Size int64
}

// DefaultImageSize is large enough to count in the scheduler's image locality score.
const DefaultImageSize = 500 << 20

// Load reads the cluster file at path. An empty path gives the defaults.
func Load(path string) (*Cluster, error) {
	if path == "" {
		return &Cluster{}, nil
	}
	content, err := Read(path)
	if err != nil {
		return nil, err
	}
	cluster, err := Parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cluster, nil
}

// Read returns the bytes of the cluster file at path, which may be a pipe.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the cluster file: %w", err)
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the cluster file: %w", err)
	}
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s: a cluster file may have at most %d MiB", path, maxFileSize>>20)
	}
	return content, nil
}

// Parse reads a cluster file's content. It refuses fields that it does not know.
func Parse(content []byte) (*Cluster, error) {
	file, err := DecodeYAML[clusterFile](content)
	if err != nil {
		return nil, err
	}
	return file.check()
}

// DecodeYAML reads the one document of a file that a person wrote, or nil if it is empty.
func DecodeYAML[T any](content []byte) (*T, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	var only *T
	for {
		var document *T
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, plainError(err)
		case document != nil && only != nil:
			return nil, errors.New("there is more than one YAML document: put all the settings in one")
		case document != nil:
			only = document
		}
	}
}

// Named lists the nodes that have an entry of their own.
func (c *Cluster) Named() []string { return slices.Sorted(maps.Keys(c.overrides)) }

// Node returns all that the named node has. The result is the caller's to change.
func (c *Cluster) Node(name string) Node {
	_, number := splitNumber(name)
	node := Node{
		Capacity: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(32, resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(128<<30, resource.BinarySI),
			corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
		},
		Labels: map[string]string{
			corev1.LabelHostname:     name,
			corev1.LabelOSStable:     "linux",
			corev1.LabelArchStable:   runtime.GOARCH,
			corev1.LabelTopologyZone: zones[max(number-1, 0)%len(zones)],
		},
	}
	node.overlay(&c.defaults)
	for _, override := range c.overrides[name] {
		node.overlay(override)
	}
	return node
}

// Sized returns only the part of the named node's capacity that the file gives.
func (c *Cluster) Sized(name string) corev1.ResourceList {
	node := Node{Capacity: corev1.ResourceList{}, Labels: map[string]string{}}
	node.overlay(&c.defaults)
	for _, override := range c.overrides[name] {
		node.overlay(override)
	}
	return node.Capacity
}

// overlay adds what top has to n. Where both have a thing, top's stays.
func (n *Node) overlay(top *Node) {
	maps.Copy(n.Capacity, top.Capacity)
	maps.Copy(n.Labels, top.Labels)
	for _, taint := range top.Taints {
		n.Taints = append(slices.DeleteFunc(n.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }), taint)
	}
	for _, image := range top.Images {
		n.Images = append(slices.DeleteFunc(n.Images, func(i Image) bool { return i.Name == image.Name }), image)
	}
}
