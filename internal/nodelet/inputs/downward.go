package inputs

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Facts are what a pod may be told about itself.
type Facts struct {
	Pod           *corev1.Pod
	PodIP, HostIP string
	// Allocatable is the node's, and stands in for a limit that is not set.
	Allocatable corev1.ResourceList
}

func (f Facts) field(path string) (string, error) {
	pod := f.Pod
	if base, key, subscripted := strings.Cut(strings.TrimSuffix(path, "']"), "['"); subscripted {
		switch base {
		case "metadata.labels":
			return pod.Labels[key], nil
		case "metadata.annotations":
			return pod.Annotations[key], nil
		}
	}
	switch path {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "metadata.labels":
		return listing(pod.Labels), nil
	case "metadata.annotations":
		return listing(pod.Annotations), nil
	case "spec.nodeName", "spec.host":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	case "status.podIP", "status.podIPs":
		return f.PodIP, nil
	case "status.hostIP", "status.hostIPs":
		return f.HostIP, nil
	}
	return "", fmt.Errorf("unsupported fieldPath %q", path)
}

func listing(values map[string]string) string {
	lines := make([]string, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, key+"="+strconv.Quote(values[key]))
	}
	return strings.Join(lines, "\n")
}

// resource returns a request or limit in units of the selector's divisor, rounded up.
// container is the one meant if the selector names none.
func (f Facts) resource(container *corev1.Container, selector *corev1.ResourceFieldSelector) (string, error) {
	if name := selector.ContainerName; name != "" {
		all := slices.Concat(f.Pod.Spec.InitContainers, f.Pod.Spec.Containers)
		i := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == name })
		if i < 0 {
			return "", fmt.Errorf("resourceFieldRef: the pod has no container %q", name)
		}
		container = &all[i]
	}
	list, text, _ := strings.Cut(selector.Resource, ".")
	name := corev1.ResourceName(text)
	amount := container.Resources.Requests[name]
	if list == "limits" {
		if amount = container.Resources.Limits[name]; amount.IsZero() {
			amount = f.Allocatable[name]
		}
	}
	have, unit := amount.Value(), max(selector.Divisor.Value(), 1)
	if name == corev1.ResourceCPU && !selector.Divisor.IsZero() {
		have, unit = amount.MilliValue(), selector.Divisor.MilliValue()
	}
	return strconv.FormatInt((have+unit-1)/unit, 10), nil
}
