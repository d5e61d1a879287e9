package dashboard

import (
	"slices"
	"unique"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// pod is its node, its owner as KIND/NAME, and its state. An array is short in JSON.
type pod [3]string

// The states of a pod.
const podReady, podStarting, podFailing, podTerminating, podDone = "r", "s", "f", "t", "d"

// fieldSet has protobuf numbers within each of a pod's three parts.
type fieldSet [4][]protowire.Number

// podRow reads shownFields, and of a pod that is not ready containerFields too. TestSkimmedPodHasTheSameRow checks them.
var (
	shownFields = fieldSet{
		1: {9, 12, 13}, // metadata: deletionTimestamp, annotations, ownerReferences
		2: {10},        // spec: nodeName
		3: {1, 2},      // status: phase, conditions
	}
	containerFields = fieldSet{3: {8, 10}} // status: containerStatuses, initContainerStatuses
)

// skimPod decodes into p only what podRow reads. The rest is most of a pod, and would be most of the gateway's work.
func skimPod(body []byte, p *corev1.Pod) error {
	*p = corev1.Pod{Status: corev1.PodStatus{Conditions: p.Status.Conditions[:0]}}
	if err := shownFields.decode(body, p); err != nil || podfacts.Ready(p) {
		return err
	}
	return containerFields.decode(body, p)
}

func (fields fieldSet) decode(body []byte, p *corev1.Pod) error {
	return eachField(body, func(part protowire.Number, _, content []byte) error {
		if int(part) >= len(fields) || fields[part] == nil {
			return nil
		}
		return eachField(content, func(number protowire.Number, field, _ []byte) error {
			switch {
			case !slices.Contains(fields[part], number):
				return nil
			case part == 1:
				return p.ObjectMeta.Unmarshal(field)
			case part == 2:
				return p.Spec.Unmarshal(field)
			}
			return p.Status.Unmarshal(field)
		})
	})
}

// eachField visits a message's length-prefixed fields, each whole and as its content.
func eachField(message []byte, visit func(number protowire.Number, field, content []byte) error) error {
	for len(message) > 0 {
		number, wireType, length := protowire.ConsumeField(message)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if wireType == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			if err := visit(number, message[:length], content); err != nil {
				return err
			}
		}
		message = message[length:]
	}
	return nil
}

// podRow is nil for the mirror of a control-plane process, which has a row of its own.
func podRow(p *corev1.Pod) *pod {
	if _, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]; mirror && p.Spec.NodeName == "" {
		return nil
	}
	owner, state := "", podStarting
	if ref := metav1.GetControllerOfNoCopy(p); ref != nil {
		owner = ref.Kind + "/" + ref.Name
	}
	switch {
	case p.DeletionTimestamp != nil:
		state = podTerminating
	case p.Status.Phase == corev1.PodSucceeded:
		state = podDone
	case podfacts.Ready(p):
		state = podReady
	case p.Status.Phase == corev1.PodFailed || slices.ContainsFunc(slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses), failing):
		state = podFailing
	}
	return &pod{unique.Make(p.Spec.NodeName).Value(), unique.Make(owner).Value(), state}
}

func failing(container corev1.ContainerStatus) bool {
	if ended := container.State.Terminated; ended != nil {
		return ended.ExitCode != 0
	}
	waiting := container.State.Waiting
	return waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
}
