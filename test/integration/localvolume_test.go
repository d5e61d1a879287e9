package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/skifftest"
)

func TestDeletedLocalVolumeWaitsForItsNode(t *testing.T) {
	e := start(t, skifftest.Options{Members: 1, Replicas: 1, Nodes: 2})
	// The node looks real, and nothing runs it, so the test plays its nodelet.
	e.apply(`{apiVersion: v1, kind: Node, metadata: {name: real, annotations: {skiff.dev/nodelet: nodelet-2}}, status: {nodeInfo: {containerRuntimeVersion: "containerd://2"}}}`)
	for _, name := range []string{"orphaned", "retained", "wiped"} {
		e.apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, annotations: {volume.kubernetes.io/selected-node: real}},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`, name))
	}
	e.awaitJSONPath("pvc", "{.items[*].status.phase}", "Bound Bound Bound")
	volumeOf := func(claim string) string { return e.kubectl("get", "pvc", claim, "-o", "jsonpath={.spec.volumeName}") }
	orphaned, retained, wiped := volumeOf("orphaned"), volumeOf("retained"), volumeOf("wiped")
	release := func(nodelet string, also func(*corev1.PersistentVolume)) error {
		volumes := clientset(t, e.configOf(nodelet)).CoreV1().PersistentVolumes()
		v, err := volumes.Get(e.ctx, wiped, metav1.GetOptions{})
		must(t, err)
		v = storagefacts.Wiped(v)
		also(v)
		v.ResourceVersion = ""
		_, err = volumes.Update(e.ctx, v, metav1.UpdateOptions{})
		return err
	}
	nothing := func(*corev1.PersistentVolume) {}
	refused := func(what string, err error) {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	refused("releasing a volume in use", release("nodelet-2", nothing))

	e.kubectl("delete", "pvc", "--all")
	e.awaitJSONPath("pv", "{.items[*].metadata.finalizers[*]}", "skiff.dev/local-folder skiff.dev/local-folder skiff.dev/local-folder")
	refused("releasing another's volume", release("nodelet-1", nothing))
	refused("changing more", release("nodelet-2", func(v *corev1.PersistentVolume) { v.Labels = map[string]string{"a": "b"} }))
	must(t, release("nodelet-2", nothing))
	e.kubectl("patch", "pv", retained, "-p", `{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`)
	e.awaitJSONPath("pv", "{.items[*].metadata.name}", orphaned)
	e.kubectl("delete", "node", "real")
	e.awaitJSONPath("pv", "{.items[*].metadata.name}", "")
}
