package integration

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/skifftest"
)

func TestDaemonSetRollsWithinItsLimits(t *testing.T) {
	for name, c := range map[string]struct {
		strategy              string
		fewestReady, mostPods int
	}{
		"unavailable": {`{"maxUnavailable":1}`, 2, 3},
		"surge":       {`{"maxUnavailable":0,"maxSurge":1}`, 3, 4},
	} {
		t.Run(name, func(t *testing.T) {
			w := workloads{shared(t)}
			w.kubectl("apply", "-f", "../../examples/daemonset.yaml")
			w.patchSpec("ds/agent", `{"updateStrategy":{"rollingUpdate":`+c.strategy+`}}`)
			w.rolledOut("ds/agent")
			w.kubectl("set", "image", "ds/agent", "agent=nginx:1.28")
			w.await("pods", listedImages, "nginx:1.28 nginx:1.28 nginx:1.28")
			w.kubectl("rollout", "undo", "ds/agent")
			w.await("pods", listedImages, "nginx:1.27 nginx:1.27 nginx:1.27")
			if out := w.kubectl("rollout", "undo", "ds/agent", "--to-revision=3"); !strings.Contains(out, "skipped rollback") {
				t.Errorf("kubectl does not know the present revision: %s", out)
			}
			began := false
			w.replayPods(func(pods map[string]*corev1.Pod) {
				ready := 0
				for _, pod := range pods {
					if podfacts.Active(pod) && podfacts.Ready(pod) {
						ready++
					}
				}
				if began = began || ready == 3; began && (ready < c.fewestReady || len(pods) > c.mostPods) {
					t.Fatalf("%d of %d pods were ready", ready, len(pods))
				}
			})
		})
	}
}

func TestDaemonSetFollowsTaintsAndReplacesFailedPods(t *testing.T) {
	w := workloads{start(t, skifftest.Options{Members: 1, Replicas: 1})}
	const counts = "{.status.desiredNumberScheduled} {.status.numberReady} {.status.numberMisscheduled}"
	w.kubectl("cordon", "node-3")
	w.put("DaemonSet", "agent", "updateStrategy: {type: OnDelete}", "", "")
	w.await("ds/agent", counts, "3 3 0")
	w.kubectl("taint", "node", "node-1", "full:NoSchedule")
	w.await("ds/agent", counts, "2 2 1")
	w.kubectl("taint", "node", "node-2", "broken:NoExecute")
	w.await("pods --sort-by=.spec.nodeName", "{.items[*].spec.nodeName}", "node-1 node-3")
	w.kubectl("set", "image", "ds/agent", "main=app:2")
	w.kubectl("taint", "node", "--all", "--overwrite", "broken:NoSchedule")
	w.kubectl("taint", "node", "--all", "broken-")
	w.await("pods --sort-by=.spec.nodeName", listedImages, "app:1 app:2 app:1")

	// A pod past its deadline fails. Four failures on one node are at least 1+2+4 s apart in all.
	pods, began := w.client.CoreV1().Pods(w.ns), time.Now()
	failed := map[string]bool{}
	eventually(t, "five pods on node-2", func() error {
		list, err := pods.List(w.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=node-2"})
		must(t, err)
		for _, pod := range list.Items {
			pod.Spec.ActiveDeadlineSeconds, failed[pod.Name] = new(int64(1)), true
			_, _ = pods.Update(w.ctx, &pod, metav1.UpdateOptions{}) // A conflict is retried by the next round.
		}
		return wantCount("pods", len(failed), 5)
	})
	if took := time.Since(began); took < 7*time.Second {
		t.Errorf("four failed pods were replaced within %s", took)
	}
	w.awaitReason("FailedDaemonPod")
}
