// Package lifecycle is the life of a pod on a node, written once for every runtime.
//
// A Pod holds what is known about one pod's sandbox and containers. Plan, a pure
// function of that and the time, says what to do next; Status, another, says what to
// tell the cluster. A Sandbox carries out the steps and reports what came of them by
// calling the Pod's methods. Advance is the thin loop that joins them.
//
// Nothing here blocks or locks. A Pod belongs to the nodelet's one goroutine, and a
// runtime whose calls take time makes them elsewhere and reports through Pod.Later.
package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Pod is all that a node knows about one pod.
type Pod struct {
	// Object is the pod as the cluster last showed it. It is shared, and never changed.
	Object *corev1.Pod
	// Node is the pod's node. It is nil only while that has never been registered.
	Node *corev1.Node
	// Later has change called on the goroutine that owns the Pod, and the pod advanced
	// afterwards. It is the only member that other goroutines may use.
	Later func(change func(now time.Time))

	// StartedAt is when the node took the pod on.
	StartedAt time.Time
	Sandbox   SandboxState
	// Containers are the init containers and then the others, in the order of the spec.
	Containers []Container
	// Ending is set once the pod must stop for good.
	Ending *Ending
	// Events have happened and are not yet told.
	Events []Event
}

// SandboxPhase is how far a pod's sandbox, which holds its address and volumes, has come.
type SandboxPhase uint8

// The phases of a sandbox.
const (
	// SandboxAbsent holds nothing. StartSandbox ends it.
	SandboxAbsent SandboxPhase = iota
	// SandboxChanging is being started or stopped. The runtime's report ends it.
	SandboxChanging
	// SandboxUp can run containers, until it is stopped or breaks.
	SandboxUp
	// SandboxBroken has died, but may still hold an address and containers. StopSandbox ends it.
	SandboxBroken
)

// SandboxState is what is known about a pod's sandbox.
type SandboxState struct {
	Phase SandboxPhase
	// Number counts the sandboxes that the pod has had, this one included.
	Number uint32
	// IP stays after the sandbox has stopped, as it does in a finished pod's status.
	IP      string
	Setback Setback
}

// Container is what is known about one container of the spec.
type Container struct {
	// Run is its latest run, and Previous the one before.
	Run, Previous Run
	// Starting is set from StartContainer until the runtime says how that went.
	Starting bool
	// StopBy is set once it has been told to stop, to when it will be killed.
	StopBy time.Time
	// Started and Ready are the verdicts of its startup and readiness probes.
	Started, Ready bool
	// Unhealthy is set when it has failed its liveness or startup probe, or its postStart hook.
	Unhealthy *Unhealthy
	// Setback is why it is waiting to be started.
	Setback Setback

	// shortRuns counts the runs in a row that ended soon after they began.
	shortRuns int
}

// Run is one execution of a container. The zero value is none.
type Run struct {
	ID string
	// Image is as the spec gave it.
	Image, ImageID string
	// Attempt counts the runs before it, and Sandbox is the Number of the one it is in.
	Attempt int32
	Sandbox uint32

	StartedAt, FinishedAt time.Time
	ExitCode              int32
	Reason, Message       string
}

// Exists reports whether there has been such a run.
func (r *Run) Exists() bool { return r.ID != "" }

// Running reports whether the run has begun and not ended.
func (r *Run) Running() bool { return r.Exists() && r.FinishedAt.IsZero() }

// Exited reports whether the run has ended.
func (r *Run) Exited() bool { return !r.FinishedAt.IsZero() }

// Unhealthy says why a container must be stopped.
type Unhealthy struct {
	// Check is what it failed, such as "liveness probe".
	Check string
	// Grace, if set, replaces the pod's terminationGracePeriodSeconds.
	Grace *int64
}

// Setback is a failure to start something, which is tried again after a pause.
type Setback struct {
	Reason, Message string
	At              time.Time
	// Count is how many there have been in a row.
	Count int
}

// Ending is a pod's way out.
type Ending struct {
	// By is when whatever still runs is killed.
	By time.Time
	// Reason, if set, makes the pod Failed however its containers exit.
	Reason, Message string
}

// Event is something to tell the user about a pod.
type Event struct {
	// Container is an index into Pod.Containers, or WholePod.
	Container       int
	Type            string
	Reason, Message string
}

// WholePod stands where no one container is meant.
const WholePod = -1

// The reasons that clients know a waiting or failed container or pod by.
const (
	ReasonCrashLoop     = "CrashLoopBackOff"
	ReasonPullFailed    = "ErrImagePull"
	ReasonPullBackOff   = "ImagePullBackOff"
	ReasonNeverPull     = "ErrImageNeverPull"
	ReasonBadConfig     = "CreateContainerConfigError"
	ReasonCreateFailed  = "CreateContainerError"
	ReasonMountFailed   = "FailedMount"
	ReasonSandboxFailed = "FailedCreatePodSandBox"
	ReasonOOMKilled     = "OOMKilled"
	ReasonEvicted       = "Evicted"
)

// ExitKilled is the exit code of a process that SIGKILL ended.
const ExitKilled = 137

// Spec returns the spec of the container at index i of p.Containers.
func (p *Pod) Spec(i int) *corev1.Container { return SpecOf(p.Object, i) }

// SpecOf is Pod.Spec for those who have only the object.
func SpecOf(pod *corev1.Pod, i int) *corev1.Container {
	if inits := pod.Spec.InitContainers; i < len(inits) {
		return &inits[i]
	}
	return &pod.Spec.Containers[i-len(pod.Spec.InitContainers)]
}

// Index returns the index of the named container, or -1.
func (p *Pod) Index(name string) int {
	for i := range p.Containers {
		if p.Spec(i).Name == name {
			return i
		}
	}
	return -1
}

// IsInit reports whether container i is listed among the init containers.
func (p *Pod) IsInit(i int) bool { return i < len(p.Object.Spec.InitContainers) }

// IsSidecar reports whether container i is an init container that runs beside the others.
func (p *Pod) IsSidecar(i int) bool {
	return p.IsInit(i) && ptr.Deref(p.Spec(i).RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// Stopped reports whether the pod has ended and nothing of it runs or ever will.
func (p *Pod) Stopped() bool {
	return p.Ending != nil && p.Sandbox.Phase == SandboxAbsent && !p.anyActive()
}

// HostIP is the address of the pod's node.
func (p *Pod) HostIP() string {
	if p.Node != nil {
		for _, address := range p.Node.Status.Addresses {
			if address.Type == corev1.NodeInternalIP {
				return address.Address
			}
		}
	}
	return p.Object.Status.HostIP
}

// Grace is how long the pod's containers get to stop, unless a deletion says otherwise.
func (p *Pod) Grace() time.Duration {
	return seconds(ptr.Deref(p.Object.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
}

func (c *Container) active() bool { return c.Starting || c.Run.Running() }

func (p *Pod) anyActive() bool {
	for i := range p.Containers {
		if p.Containers[i].active() {
			return true
		}
	}
	return false
}

// seconds stops at 68 years, well before a Duration would overflow.
func seconds(n int64) time.Duration { return time.Duration(min(n, 1<<31)) * time.Second }
