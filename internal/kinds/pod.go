package kinds

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

// Pod is the kind of api.Pods.
var Pod = define(api.Pods, Rules[*corev1.Pod]{
	ShortNames: []string{"po"}, Categories: inAll, ReturnDeleted: true,
	Default:        func(pod *corev1.Pod) { podspec.DefaultPod(&pod.Spec) },
	Prepare:        preparePod,
	Admit:          admitPod,
	Validate:       checked(validatePod),
	Warnings:       warned(func(root *check.Field, pod *corev1.Pod) { podspec.Warn(root, pod.Annotations, &pod.Spec) }),
	CopyStatus:     copyPodStatus,
	ValidateStatus: checked(validatePodStatus),
	SpecChanged:    podSpecChanged,
	Subresources:   []Subresource[*corev1.Pod]{{Name: "binding", Body: api.Bindings.Resource, Verbs: []string{"create"}, Apply: bindPod}},
	BeginDelete:    podGrace,
	Node:           func(pod *corev1.Pod) string { return pod.Spec.NodeName },
	Fields: map[string]func(*corev1.Pod) string{
		"spec.nodeName":            func(pod *corev1.Pod) string { return pod.Spec.NodeName },
		"spec.restartPolicy":       func(pod *corev1.Pod) string { return string(pod.Spec.RestartPolicy) },
		"spec.schedulerName":       func(pod *corev1.Pod) string { return pod.Spec.SchedulerName },
		"spec.serviceAccountName":  func(pod *corev1.Pod) string { return pod.Spec.ServiceAccountName },
		"spec.hostNetwork":         func(pod *corev1.Pod) string { return strconv.FormatBool(pod.Spec.HostNetwork) },
		"status.phase":             func(pod *corev1.Pod) string { return string(pod.Status.Phase) },
		"status.podIP":             func(pod *corev1.Pod) string { return pod.Status.PodIP },
		"status.nominatedNodeName": func(pod *corev1.Pod) string { return pod.Status.NominatedNodeName },
	},
	Columns: podColumns(),
})

func preparePod(pod, old *corev1.Pod) {
	if old != nil {
		return
	}
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qosClass(&pod.Spec)}
	if len(pod.Spec.SchedulingGates) > 0 {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(),
			Reason: corev1.PodReasonSchedulingGated, Message: "Scheduling is blocked due to non-empty scheduling gates",
		}}
	}
	podspec.MergeLabelKeys(pod)
}

// qosClass is Guaranteed if every container has CPU and memory limits that equal its
// requests, BestEffort if none asks for either, and Burstable otherwise. Resources
// of the pod as a whole stand for those of its containers.
func qosClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	asks, exact := false, true
	weigh := func(resources *corev1.ResourceRequirements) {
		for _, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := resources.Requests[name], resources.Limits[name]
			asks = asks || request.Sign() > 0 || limit.Sign() > 0
			exact = exact && limit.Sign() > 0 && request.Cmp(limit) == 0
		}
	}
	if shared := spec.Resources; shared != nil && len(shared.Requests) > 0 {
		weigh(shared)
	} else {
		for container := range podspec.Containers(spec) {
			weigh(&container.Resources)
		}
	}
	switch {
	case !asks:
		return corev1.PodQOSBestEffort
	case exact:
		return corev1.PodQOSGuaranteed
	default:
		return corev1.PodQOSBurstable
	}
}

func validatePod(root *check.Field, pod, old *corev1.Pod) {
	spec := root.Child("spec")
	podspec.Validate(spec, &pod.Spec)
	if cost, given := pod.Annotations[corev1.PodDeletionCost]; given {
		if _, err := strconv.ParseInt(cost, 10, 32); err != nil {
			root.Child("metadata").Child("annotations").Key(corev1.PodDeletionCost).Invalid(cost, "must be a 32-bit integer")
		}
	}
	if old != nil {
		podspec.ValidateUpdate(spec, &pod.Spec, &old.Spec)
		return
	}
	if pod.Spec.NodeName != "" && len(pod.Spec.SchedulingGates) > 0 {
		spec.Child("nodeName").Forbidden("cannot be set while there are schedulingGates")
	}
}

// podSpecChanged looks only at what an update may change. Binding is no new generation.
func podSpecChanged(pod, old *corev1.Pod) bool {
	now, was := &pod.Spec, &old.Spec
	if len(was.SchedulingGates) > 0 {
		return !check.Same(now, was)
	}
	sameImage := func(a, b corev1.Container) bool { return a.Image == b.Image }
	return !slices.EqualFunc(now.Containers, was.Containers, sameImage) ||
		!slices.EqualFunc(now.InitContainers, was.InitContainers, sameImage) ||
		!ptr.Equal(now.ActiveDeadlineSeconds, was.ActiveDeadlineSeconds) ||
		!slices.EqualFunc(now.Tolerations, was.Tolerations, func(a, b corev1.Toleration) bool {
			return a.MatchToleration(&b) && ptr.Equal(a.TolerationSeconds, b.TolerationSeconds)
		})
}

func copyPodStatus(to, from *corev1.Pod) {
	class := to.Status.QOSClass
	to.Status = from.Status
	status := &to.Status
	fill.Zero(&status.QOSClass, class)
	// The single address wins, since older clients know no other.
	if len(status.PodIPs) > 0 {
		fill.Zero(&status.PodIP, status.PodIPs[0].IP)
	}
	if status.PodIP != "" && (len(status.PodIPs) == 0 || status.PodIPs[0].IP != status.PodIP) {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
}

func validatePodStatus(root *check.Field, pod, old *corev1.Pod) {
	status := root.Child("status")
	if pod.Status.PodIP != "" {
		status.Child("podIP").IP(pod.Status.PodIP)
	}
	for i, address := range pod.Status.PodIPs {
		status.Child("podIPs").Index(i).IP(address.IP)
	}
	for i := range pod.Status.Conditions {
		status.Child("conditions").Index(i).Child("type").Is(string(pod.Status.Conditions[i].Type), check.LabelKey)
	}
	status.Child("nominatedNodeName").OptionalIs(pod.Status.NominatedNodeName, check.DNSSubdomain)
	check.AtLeast(status.Child("observedGeneration"), &pod.Status.ObservedGeneration, 0)
	if pod.Status.QOSClass != "" {
		immutable(status.Child("qosClass"), pod.Status.QOSClass, old.Status.QOSClass)
	}
}

// bindPod gives a pod its node, once. The store commits the change only if the pod is
// still as it was read here, so of two bindings one always meets the Conflict.
func bindPod(pod *corev1.Pod, body api.Object) error {
	binding := api.As[*corev1.Binding](body)
	var problems field.ErrorList
	target := check.Root(&problems).Child("target")
	target.Child("name").RequiredIs(binding.Target.Name, check.DNSSubdomain)
	if binding.Target.Kind != "" {
		check.OneOf(target.Child("kind"), binding.Target.Kind, "Node")
	}
	if len(problems) > 0 {
		return Invalid(api.Bindings.Resource, pod.Name, problems)
	}
	if err := whyUnbindable(pod, binding); err != nil {
		resource := api.Pods.GroupResource()
		resource.Resource += "/binding"
		return apierrors.NewConflict(resource, pod.Name, err)
	}

	pod.Spec.NodeName = binding.Target.Name
	pod.Status.NominatedNodeName = ""
	scheduled := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, ObservedGeneration: pod.Generation}
	podfacts.SetCondition(&pod.Status, scheduled, time.Now())
	return nil
}

func whyUnbindable(pod *corev1.Pod, binding *corev1.Binding) error {
	switch {
	case binding.UID != "" && binding.UID != pod.UID:
		return errors.New("the binding is for an earlier pod of this name")
	case pod.DeletionTimestamp != nil:
		return fmt.Errorf("pod %s is being deleted, cannot be assigned to a host", pod.Name)
	case pod.Spec.NodeName != "":
		return fmt.Errorf("pod %s is already assigned to node %q", pod.Name, pod.Spec.NodeName)
	case len(pod.Spec.SchedulingGates) > 0:
		return fmt.Errorf("pod %s still has scheduling gates", pod.Name)
	}
	return nil
}

// podGrace gives a pod time to stop, unless nothing of it can be running.
func podGrace(pod *corev1.Pod, requested *int64) (int64, error) {
	if pod.Spec.NodeName == "" || podfacts.Finished(pod) {
		return 0, nil
	}
	grace := ptr.Deref(requested, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
	if grace < 0 {
		return 1, nil
	}
	// Much more would overflow a time.Duration, and so end at once.
	return min(grace, math.MaxInt32), nil
}
