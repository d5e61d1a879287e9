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
)

// LogRequest asks for the log of the container that Options names.
type LogRequest struct {
	Pod     types.UID
	Options corev1.PodLogOptions
}
