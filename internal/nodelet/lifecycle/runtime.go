package lifecycle

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Runtime runs the pods of one nodelet. Its methods, like a Sandbox's, are called on the
// goroutine that owns the Pods, and must not block.
type Runtime interface {
	// Survivors lists the pods of which something was found when the runtime started.
	// Each has its identity and its containers' names, and no more.
	Survivors() []*corev1.Pod
	// Open takes hold of a pod. p holds what its status recalls, which Open corrects by
	// what really runs.
	Open(p *Pod, now time.Time) Sandbox
	// Machine describes a node. The result is shared, and never changed.
	Machine(node string) *Machine
}

// Machine is what a runtime knows about a node.
type Machine struct {
	// IP is its address. If empty, it is the first of its pod range.
	IP       string
	Capacity corev1.ResourceList
	Info     corev1.NodeSystemInfo
	Images   []corev1.ContainerImage
	// Down says why it cannot run pods, if it cannot.
	Down string
	// MemoryPressure is set while it is short of memory.
	MemoryPressure bool
}

// Sandbox is a Runtime's hold on one pod.
type Sandbox interface {
	// Observe reports to the Pod what has happened by now. It returns when it next
	// expects something to happen that it will not announce through Later, or zero.
	Observe(now time.Time) time.Time
	// Do begins a step. Its outcome is reported to the Pod, before Do returns or Later.
	// A stop is never given up: it is tried until it has worked.
	Do(step Step, now time.Time)
	// Close removes all trace of a pod that has stopped and is gone from the cluster.
	Close()

	// Usage is what running container i was last seen to use, if it has been measured.
	Usage(i int) (Usage, bool)
	// Log returns the output of a run of container i.
	Log(i int, run Run) Log
}

// UsageWindow is the time over which CPU use is averaged.
const UsageWindow = 2 * time.Second

// Usage is what a container uses.
type Usage struct {
	NanoCores, MemoryBytes int64
}

// Log passes a run's output to emit, oldest first, on any goroutine. It stops at the
// present end, or if it is to follow, when the run or ctx has ended.
type Log func(ctx context.Context, follow bool, emit func(Line) error) error

// Line is a piece of output. Its text ends in a newline unless the line goes on in the next.
// The Line without text says that the reader has caught up with the writer, and every
// Log ends with one. Text is good only until emit returns.
type Line struct {
	At   time.Time
	Text []byte
}
