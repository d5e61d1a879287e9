package api

import (
	"bytes"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/randfill"
)

func TestSharedPodsDecodeAsPlainOnesDo(t *testing.T) {
	for seed := range int64(200) {
		var pod corev1.Pod
		randfill.NewWithSeed(seed).NilChance(0.6).NumElements(0, 2).MaxDepth(8).Fill(&pod)
		var replicas [2]corev1.Pod
		for i, node := range []string{"", "node-1"} {
			pod.Spec.NodeName = node
			body, _ := pod.Marshal()
			var plain corev1.Pod
			if plain.Unmarshal(body) != nil || UnmarshalShared(&replicas[i], body) != nil {
				t.Fatalf("seed %d: cannot decode", seed)
			}
			got, _ := replicas[i].Marshal()
			if want, _ := plain.Marshal(); !bytes.Equal(got, want) {
				t.Fatalf("seed %d: got %v, want %v", seed, &replicas[i], &plain)
			}
		}
		if a, b := replicas[0].Spec.Containers, replicas[1].Spec.Containers; len(a) > 0 && pod.Spec.Size() < largestShared && &a[0] != &b[0] {
			t.Fatalf("seed %d: two replicas do not share their spec", seed)
		}
		if a, b := replicas[0].OwnerReferences, replicas[1].OwnerReferences; len(a) > 0 && (&a[0] != &b[0] || cap(a) > len(a)) {
			t.Fatalf("seed %d: two replicas do not share their owners, or appending to one's would reach the other", seed)
		}
	}
}
