package storage

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
)

type modes = []corev1.PersistentVolumeAccessMode

func size(text string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(text)}
}

func testClaim(request string) *claim {
	c := &claim{Spec: corev1.PersistentVolumeClaimSpec{AccessModes: modes{corev1.ReadWriteOnce}}}
	c.UID, c.Spec.Resources.Requests = "uid", size(request)
	return c
}

func testNode(name string, ready corev1.ConditionStatus) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
}

func TestBestFit(t *testing.T) {
	var volumes []*volume
	add := func(name, capacity string) *volume {
		v := &volume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{Capacity: size(capacity), AccessModes: modes{corev1.ReadWriteOnce}}}
		volumes = append(volumes, v)
		return v
	}
	add("large", "8Gi").Labels = map[string]string{"disk": "ssd"}
	add("small", "1Gi")
	add("shared", "3Gi").Spec.AccessModes = modes{corev1.ReadWriteOnce, corev1.ReadWriteMany}
	add("block", "2Gi").Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	add("doomed", "2Gi").DeletionTimestamp = &metav1.Time{}
	local, _ := localVolume(testClaim("1"), &storagev1.StorageClass{}, testNode("a", "True"))
	add("on-a", "4Gi").Spec.NodeAffinity = local.Spec.NodeAffinity

	for _, test := range []struct {
		request string
		change  func(*corev1.PersistentVolumeClaimSpec)
		node    *corev1.Node
		want    string
	}{
		{request: "1024Mi", want: "small"},
		{request: "2Gi", want: "on-a"},
		{request: "2Gi", node: testNode("a", "True"), want: "on-a"},
		{request: "2Gi", node: testNode("b", "True"), want: "large"},
		{request: "9Gi"},
		{request: "1Gi", change: func(s *corev1.PersistentVolumeClaimSpec) { s.AccessModes = modes{corev1.ReadWriteMany} }, want: "shared"},
		{request: "1Gi", change: func(s *corev1.PersistentVolumeClaimSpec) { s.VolumeMode = new(corev1.PersistentVolumeBlock) }, want: "block"},
		{request: "1Gi", change: func(s *corev1.PersistentVolumeClaimSpec) {
			s.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"disk": "ssd"}}
		}, want: "large"},
	} {
		c, got := testClaim(test.request), ""
		if test.change != nil {
			test.change(&c.Spec)
		}
		if v := bestFit(c, slices.Values(volumes), test.node); v != nil {
			got = v.Name
		}
		if got != test.want {
			t.Errorf("%v: got %q, want %q", &c.Spec, got, test.want)
		}
	}
}

func TestLocalVolume(t *testing.T) {
	a, b, down := testNode("a", "True"), testNode("b", "True"), testNode("down", "Unknown")
	b.Labels[corev1.LabelHostname] = "a"
	v, err := localVolume(testClaim("1Gi"), &storagev1.StorageClass{}, b)
	if err != nil || !reaches(b, v) || reaches(a, v) || !heldBy(v, testClaim("1Gi")) || storagefacts.Misfit(v, testClaim("1Gi")) != "" {
		t.Errorf("got %v, %v", v, err)
	}

	elsewhere := &storagev1.StorageClass{AllowedTopologies: []corev1.TopologySelectorTerm{{
		MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelHostname, Values: []string{"down"}}},
	}}}
	if _, err := localVolume(testClaim("1Gi"), elsewhere, a); err == nil || !strings.Contains(err.Error(), "allowedTopologies") {
		t.Errorf("outside the allowed topologies: %v", err)
	}
	a.Spec.Taints = []corev1.Taint{{Key: "reserved"}}
	nodes := slices.Values([]*corev1.Node{a, b, down})
	if node := pickNode(testClaim("1Gi"), &storagev1.StorageClass{}, nodes); node != b {
		t.Errorf("picked %v, want the untainted node", node)
	}
	if node := pickNode(testClaim("1Gi"), elsewhere, nodes); node != nil {
		t.Errorf("picked %s, want none", node.Name)
	}
}
