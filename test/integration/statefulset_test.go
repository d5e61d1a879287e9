package integration

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/skifftest"
)

func TestStatefulSetExampleRollsOutInPartsAndBack(t *testing.T) {
	w := workloads{shared(t)}
	w.kubectl("apply", "-f", "../../examples/statefulset.yaml")
	w.rolledOut("sts/db")
	w.await("pvc", "{.items[*].status.phase}", "Bound Bound Bound")

	w.patchSpec("sts/db", `{"updateStrategy":{"rollingUpdate":{"partition":2}}}`)
	w.kubectl("set", "image", "sts/db", "db=postgres:18")
	w.rolledOut("sts/db")
	w.kubectl("delete", "pod", "db-0", "--wait=false")
	w.await("sts/db", "{.status.readyReplicas} {.status.currentReplicas} {.status.updatedReplicas}", "3 2 1")
	w.await("pods", listedImages, "postgres:17 postgres:17 postgres:18")

	w.patchSpec("sts/db", `{"updateStrategy":{"rollingUpdate":{"partition":0}}}`)
	w.await("pods", listedImages, "postgres:18 postgres:18 postgres:18")
	w.kubectl("rollout", "undo", "sts/db")
	w.await("pods", listedImages, "postgres:17 postgres:17 postgres:17")
	w.await("controllerrevisions --sort-by=.revision", "{.items[*].revision}", "2 3")
	w.patchSpec("sts/db", `{"revisionHistoryLimit":0}`)
	w.await("controllerrevisions", "{.items[*].revision}", "3")

	// A set that is deleted without its pods, and made again, takes them over undisturbed.
	w.rolledOut("sts/db")
	before := w.read("pods", listedUIDs)
	w.kubectl("delete", "sts/db", "--cascade=orphan")
	w.kubectl("apply", "-f", "../../examples/statefulset.yaml")
	w.rolledOut("sts/db")
	if after := w.read("pods", listedUIDs); after != before {
		t.Errorf("the pods were %s and are %s", before, after)
	}
}

func TestStatefulSetAppliesItsRetentionPolicy(t *testing.T) {
	w := workloads{shared(t)}
	w.kubectl("apply", "-f", "../../examples/statefulset.yaml")
	w.rolledOut("sts/db")
	w.patchSpec("sts/db", `{"replicas":2}`)
	w.await("pods", listedNames, "db-0 db-1")
	w.patchSpec("sts/db", `{"replicas":1,"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Delete","whenDeleted":"Delete"}}`)
	w.await("pvc", listedNames, "data-db-0 data-db-2")
	w.await("pvc/data-db-0", "{.metadata.ownerReferences[*].kind}", "StatefulSet")
	w.kubectl("delete", "sts/db")
	w.await("pvc", listedNames, "data-db-2")
}

func TestParallelStatefulSetUpdatesOnDelete(t *testing.T) {
	w := workloads{shared(t)}
	w.put("StatefulSet", "web", "replicas: 3, podManagementPolicy: Parallel, ordinals: {start: 5}, minReadySeconds: 2, updateStrategy: {type: OnDelete}",
		"skiff.dev/start-time: 1s", "")
	w.await("sts/web", "{.status.availableReplicas}", "3")
	w.await("pods", listedNames, "web-5 web-6 web-7")
	w.replayPods(func(pods map[string]*corev1.Pod) {
		if first := pods["web-5"]; first != nil && podfacts.Ready(first) && len(pods) < 3 {
			t.Error("the later pods waited for the first")
		}
	})
	w.kubectl("set", "image", "sts/web", "main=app:2")
	w.kubectl("delete", "pod/web-6", "--wait=false")
	w.await("sts/web", "{.status.availableReplicas} {.status.updatedReplicas}", "3 1")
	w.await("pods", listedImages, "app:1 app:2 app:1")

	w.kubectl("label", "pod/web-7", "app=other", "--overwrite")
	w.await("pod/web-7", "{.metadata.ownerReferences}", "")
	w.kubectl("label", "pod/web-7", "app=web", "--overwrite")
	w.await("pod/web-7", "{.metadata.ownerReferences[*].name}", "web")
	if history := w.kubectl("rollout", "history", "sts/web", "--revision=1"); !strings.Contains(history, "app:1") {
		t.Errorf("the first revision is %s", history)
	}
}

// A cut-off apiserver still believes that web-0 is on its old node. If it said so to that
// node's nodelet, the nodelet would start a second copy.
func TestStatefulIdentityNeverRunsTwice(t *testing.T) {
	w := workloads{start(t, skifftest.Options{Replicas: 1})}
	w.put("StatefulSet", "web", "replicas: 1", "", "")
	w.rolledOut("sts/web")
	old := w.read("pod/web-0", "{.spec.nodeName}")
	w.kubectl("cordon", old)
	w.IsolateRaft("apiserver-1")
	nodelet := w.Kill(old)

	majority := clientset(t, w.ConfigFor("apiserver-2")).CoreV1().Pods(w.ns)
	eventually(t, "web-0 to move", func() error {
		pod, err := majority.Get(w.ctx, "web-0", metav1.GetOptions{})
		if err == nil && pod.Spec.NodeName == old {
			err = majority.Delete(w.ctx, "web-0", *metav1.NewDeleteOptions(0))
		} else if err == nil && podfacts.Ready(pod) {
			return nil
		}
		return errors.Join(errors.New("it has not"), err)
	})
	if _, err := clientset(t, w.ConfigFor("apiserver-1")).CoreV1().Pods(w.ns).List(w.ctx, metav1.ListOptions{ResourceVersion: "0"}); err == nil {
		t.Fatal("the cut-off apiserver listed its pods")
	}

	w.SetFlag(nodelet, "apiservers", w.GRPCAddresses()[0])
	w.SetFlag(nodelet, "log-level", "debug")
	logged := len(w.Log(nodelet))
	restart := w.Command("start", nodelet) // It returns only once the nodelet is ready.
	must(t, restart.Start())
	defer restart.Wait() //nolint:errcheck // The node's condition is checked below.
	eventually(t, "the nodelet to start", func() error { return wantCount("new log", min(len(w.Log(nodelet))-logged, 1), 1) })
	throughout(t, 2*time.Second, "the nodelet should learn nothing", func() error {
		if status := w.CallAdmin(nodelet, "GET", "/statusz"); !strings.Contains(status, "no apiserver with a quorum") && !strings.Contains(status, "filling its cache") {
			return errors.New(status)
		}
		return nil
	})

	w.Heal("apiserver-1")
	eventually(t, "the nodelet to be ready", func() error {
		return wantCount("announcements", min(strings.Count(w.Log(nodelet)[logged:], "nodes are ready"), 1), 1)
	})
	if log := w.Log(nodelet)[logged:]; strings.Contains(log, "web-0") {
		t.Errorf("the old nodelet had a copy to stop:\n%s", log)
	}
}
