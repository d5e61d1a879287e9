package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/skifftest"
)

func TestNodeWhoseRangeIsTakenGetsAnother(t *testing.T) {
	e := start(t, skifftest.Options{Members: 1, Replicas: 1, Nodes: 1})
	nodes := e.client.CoreV1().Nodes()
	rival := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "rival"}, Spec: corev1.NodeSpec{PodCIDR: "10.244.1.0/24"}}
	if _, err := nodes.Create(e.ctx, rival, metav1.CreateOptions{}); !apierrors.IsConflict(err) {
		t.Fatalf("asking for the range of node-1 gave %v", err)
	}
	e.Freeze("nodelet-1")
	e.kubectl("delete", "node", "node-1")
	_, err := nodes.Create(e.ctx, rival, metav1.CreateOptions{})
	must(t, err)
	e.Thaw("nodelet-1")
	eventually(t, "node-1 to register with another range", func() error {
		node, err := nodes.Get(e.ctx, "node-1", metav1.GetOptions{})
		if err == nil && (node.Spec.PodCIDR == "" || node.Spec.PodCIDR == rival.Spec.PodCIDR) {
			return fmt.Errorf("it has %q", node.Spec.PodCIDR)
		}
		return err
	})
}
