package api

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// Usage is never stored: an apiserver asks the nodelets for it.
var (
	PodMetrics  = Define[metricsv1beta1.PodMetrics](metricsv1beta1.SchemeGroupVersion, "PodMetrics", "pods", Namespaced)
	NodeMetrics = Define[metricsv1beta1.NodeMetrics](metricsv1beta1.SchemeGroupVersion, "NodeMetrics", "nodes", ClusterWide)
)

// What apiservers ask at a nodelet's admin port. Each is a POST with a JSON body, and a
// refusal is plain text.
const (
	// NodeletLog takes a LogRequest, and streams the log.
	NodeletLog = "/log"
	// NodeletPodUsage takes a list of Keys, and returns a PodMetricsList as protobuf.
	NodeletPodUsage = "/usage/pods"
	// NodeletNodeUsage takes a list of Keys, and returns a NodeMetricsList as protobuf.
	NodeletNodeUsage = "/usage/nodes"
	// NodeletStream takes a StreamRequest, and upgrades the connection to the runtime's stream.
	// An upgrade has no body and keeps its client's method, so the JSON is in the query, as "request".
	NodeletStream = "/stream"
)

// LogRequest asks for the log of the container that Options names.
type LogRequest struct {
	Pod     types.UID
	Options corev1.PodLogOptions
}

// StreamKind is a subresource of pods that is a two-way stream.
type StreamKind string

// The kinds of stream.
const (
	StreamExec        StreamKind = "exec"
	StreamAttach      StreamKind = "attach"
	StreamPortForward StreamKind = "portforward"
)

// StreamRequest asks for a stream to a pod.
type StreamRequest struct {
	Pod  types.UID
	Kind StreamKind
	// Options are for exec and attach. Attach has no command.
	Options corev1.PodExecOptions
	// Ports are for a port-forward over WebSocket. Over SPDY the client names them later.
	Ports []int32
}
