package api

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The replicas of a workload differ in little but their names and nodes. What they have
// in common is most of each pod, so decoding it once makes a cache of pods much cheaper,
// in time and in memory.
var (
	specs      = memo[corev1.PodSpec, *corev1.PodSpec]{}
	kinships   = memo[metav1.ObjectMeta, *metav1.ObjectMeta]{}
	conditions = memo[corev1.PodStatus, *corev1.PodStatus]{}
)

// rooms hold the fields of a pod while they are sorted out.
var rooms = sync.Pool{New: func() any { return new([2][2048]byte) }}

// Field numbers in a pod's encoding.
const (
	metadataField, specField, statusField = 1, 2, 3
	labelsField, ownersField              = 11, 13 // with the annotations between them
	nodeNameField                         = 10
	conditionsField                       = 2
)

// UnmarshalShared is obj.Unmarshal for an empty object whose maps, slices and pointers
// nobody will write through, so that it may share them with other objects.
func UnmarshalShared(obj Object, body []byte) error {
	pod, isPod := obj.(*corev1.Pod)
	if !isPod {
		return obj.Unmarshal(body)
	}
	rest := body
	var parts [statusField + 1][]byte
	for want := protowire.Number(metadataField); want <= statusField; want++ {
		number, wireType, tagLength := protowire.ConsumeTag(rest)
		if number != want || wireType != protowire.BytesType {
			return pod.Unmarshal(body)
		}
		value, length := protowire.ConsumeBytes(rest[tagLength:])
		if length < 0 {
			return pod.Unmarshal(body)
		}
		parts[want], rest = value, rest[tagLength+length:]
	}
	if len(rest) > 0 {
		return pod.Unmarshal(body)
	}

	room := rooms.Get().(*[2][2048]byte)
	defer rooms.Put(room)
	pickedRoom, othersRoom := &room[0], &room[1]
	kinship, own := sortOut(parts[metadataField], labelsField, ownersField, pickedRoom[:0], othersRoom[:0])
	if err := kinships.decode(&pod.ObjectMeta, kinship, own); err != nil {
		return err
	}
	node, spec := sortOut(parts[specField], nodeNameField, nodeNameField, pickedRoom[:0], othersRoom[:0])
	if err := specs.decode(&pod.Spec, spec, node); err != nil {
		return err
	}
	shared, own := sortOut(parts[statusField], conditionsField, conditionsField, pickedRoom[:0], othersRoom[:0])
	err := conditions.decode(&pod.Status, shared, own)
	// With no room to spare, appending to these copies them.
	pod.OwnerReferences, pod.Status.Conditions = slices.Clip(pod.OwnerReferences), slices.Clip(pod.Status.Conditions)
	return err
}

// sortOut appends a message's fields with numbers from first to last to picked, and the rest to others.
func sortOut(message []byte, first, last protowire.Number, picked, others []byte) (_, _ []byte) {
	for len(message) > 0 {
		number, _, length := protowire.ConsumeField(message)
		if length < 0 {
			return picked, append(others, message...) // for the decoder to refuse
		}
		if first <= number && number <= last {
			picked = append(picked, message[:length]...)
		} else {
			others = append(others, message[:length]...)
		}
		message = message[length:]
	}
	return picked, others
}

const (
	// perGeneration encodings of up to largestShared bytes are remembered, and as many older ones.
	perGeneration = 512
	largestShared = 16 << 10
)

// memo remembers what recent encodings decoded to.
type memo[T any, P interface {
	*T
	Unmarshal([]byte) error
}] struct {
	mu            sync.Mutex
	recent, older map[string]P
}

// decode fills into from two encodings that have no field in common, the first of which may be known.
func (m *memo[T, P]) decode(into P, shared, own []byte) error {
	known, err := m.get(shared)
	if err != nil {
		return err
	}
	*into = *known
	return into.Unmarshal(own)
}

func (m *memo[T, P]) get(encoded []byte) (P, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	known := m.recent[string(encoded)]
	if known != nil {
		return known, nil
	}
	if known = m.older[string(encoded)]; known == nil {
		known = new(T)
		if err := known.Unmarshal(encoded); err != nil || len(encoded) > largestShared {
			return known, err
		}
	}
	if m.recent == nil || len(m.recent) >= perGeneration {
		m.recent, m.older = map[string]P{}, m.recent
	}
	m.recent[string(encoded)] = known
	return known, nil
}
