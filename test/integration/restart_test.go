package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/skifftest"
)

func TestLoneMemberRestarts(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{Members: 1, Without: []string{"scheduler", "controller-manager", "nodelet", "gateway"}})
	// etcd compacts the Raft log as it replays it, once that has a hundred entries.
	const writes = 120
	configMaps := e.client.CoreV1().ConfigMaps(e.ns)
	for i := range writes {
		_, err := configMaps.Create(e.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", i)}}, metav1.CreateOptions{})
		must(t, err)
	}
	for range 10 {
		e.Start(e.Stop("apiserver-1"))
	}
	list, err := configMaps.List(e.ctx, metav1.ListOptions{})
	must(t, err)
	must(t, wantCount("ConfigMaps", len(list.Items), writes))
}
