package api

import (
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
)

// The field numbers of Pod.Spec and of PodSpec.NodeName.
const specField, nodeNameField = 2, 10

const (
	// specsPerGeneration specs of up to largestSharedSpec bytes are remembered, and as many older ones.
	specsPerGeneration = 512
	largestSharedSpec  = 16 << 10
)

// podSpecs remembers recent specs by their encoding. The replicas of a workload have the
// same spec but for their node, and it is most of each pod: decoding it once halves what
// a cache of pods costs, in time and in memory.
var podSpecs = struct {
	sync.Mutex
	recent, older map[string]*corev1.PodSpec
}{recent: map[string]*corev1.PodSpec{}}

// UnmarshalShared is obj.Unmarshal for an empty object whose maps, slices and pointers
// nobody will write through, so that it may share them with other objects.
func UnmarshalShared(obj Object, body []byte) error {
	pod, isPod := obj.(*corev1.Pod)
	if !isPod {
		return obj.Unmarshal(body)
	}
	before, spec, after, ok := cutField(body, specField)
	if !ok || len(spec) > largestSharedSpec || hasField(after, specField) {
		return pod.Unmarshal(body)
	}
	head, node, tail, ok := cutField(spec, nodeNameField)
	if !ok || hasField(tail, nodeNameField) {
		return pod.Unmarshal(body)
	}
	shared, err := sharedSpec(append(append(make([]byte, 0, 2048), head...), tail...))
	if err != nil {
		return err
	}
	pod.Spec = *shared
	pod.Spec.NodeName = string(node)
	if err := pod.Unmarshal(before); err != nil {
		return err
	}
	return pod.Unmarshal(after)
}

func sharedSpec(encoded []byte) (*corev1.PodSpec, error) {
	podSpecs.Lock()
	defer podSpecs.Unlock()
	spec := podSpecs.recent[string(encoded)]
	if spec != nil {
		return spec, nil
	}
	key := string(encoded)
	if spec = podSpecs.older[key]; spec == nil {
		spec = &corev1.PodSpec{}
		if err := spec.Unmarshal([]byte(key)); err != nil {
			return nil, err
		}
	}
	if len(podSpecs.recent) >= specsPerGeneration {
		podSpecs.recent, podSpecs.older = map[string]*corev1.PodSpec{}, podSpecs.recent
	}
	podSpecs.recent[key] = spec
	return spec, nil
}

// cutField splits a message around the first length-prefixed field with a number.
func cutField(message []byte, number protowire.Number) (before, value, after []byte, found bool) {
	for at := 0; at < len(message); {
		n, wireType, length := protowire.ConsumeField(message[at:])
		if length < 0 {
			break
		}
		if n == number && wireType == protowire.BytesType {
			_, _, tagLength := protowire.ConsumeTag(message[at:])
			value, _ = protowire.ConsumeBytes(message[at+tagLength:])
			return message[:at], value, message[at+length:], true
		}
		at += length
	}
	return nil, nil, nil, false
}

func hasField(message []byte, number protowire.Number) bool {
	_, _, _, found := cutField(message, number)
	return found
}
