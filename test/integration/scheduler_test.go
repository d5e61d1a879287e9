package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/scheduler"
	"github.com/skiff-k8s/skiff/skifftest"
)

const whyPending = `{.status.conditions[?(@.type=="PodScheduled")].reason}`

// podsByNode counts the pods with these labels on each node, as "map[:1 node-1:2]".
func (e *env) podsByNode(labels string) string {
	pods, err := e.client.CoreV1().Pods(e.ns).List(e.ctx, metav1.ListOptions{LabelSelector: labels})
	if err != nil {
		return err.Error()
	}
	counts := map[string]int{}
	for _, pod := range pods.Items {
		counts[pod.Spec.NodeName]++
	}
	return fmt.Sprint(counts)
}

func (e *env) awaitPodsByNode(labels, want string) {
	e.t.Helper()
	e.awaitText("the nodes of the pods with "+labels, want, func() string { return e.podsByNode(labels) })
}

func (e *env) explainPlacement(args ...string) string {
	e.t.Helper()
	out, err := skifftest.Output(e.Command(append([]string{"explain-placement", "-n", e.ns}, args...)...))
	must(e.t, err)
	return strings.Join(strings.Fields(out), " ")
}

func wantMention(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in: %s", part, text)
		}
	}
}

// There are no nodelets, which would refuse a pod too many and so hide it.
func TestTenSlotsTakeTenPodsAcrossFailover(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{Without: []string{"nodelet", "controller-manager"}})
	for round := range 4 {
		pool := map[string]string{"round": fmt.Sprint(round)}
		for _, name := range []string{"a", "b"} {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name, round), Labels: pool}}
			must(t, json.Unmarshal([]byte(`{"allocatable": {"pods": "5"}, "capacity": {"pods": "5"}, "conditions": [{"type": "Ready", "status": "True"}]}`), &node.Status))
			_, err := e.client.CoreV1().Nodes().Create(e.ctx, node, metav1.CreateOptions{})
			must(t, err)
		}
		leader, created := e.Leader("scheduler"), make(chan error, 20)
		for range cap(created) {
			go func() {
				_, err := e.client.CoreV1().Pods(e.ns).Create(e.ctx, &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-", Labels: pool},
					Spec: corev1.PodSpec{
						NodeSelector: pool, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
						Containers: []corev1.Container{{Name: "main", Image: "example.test/app"}},
					},
				}, metav1.CreateOptions{})
				created <- err
			}()
		}
		for i := range cap(created) {
			if must(t, <-created); i == 2*round {
				e.Kill(leader)
			}
		}
		e.Start(leader)
		labels, want := fmt.Sprint("round=", round), fmt.Sprintf("map[:10 a%d:5 b%[1]d:5]", round)
		e.awaitJSONPath("pods -l "+labels, strings.Replace(whyPending, "{", "{.items[*]", 1), strings.TrimSpace(strings.Repeat("Unschedulable ", 10)))
		throughout(t, 200*time.Millisecond, "ten pods should be bound", func() error {
			if got := e.podsByNode(labels); got != want {
				return fmt.Errorf("got %s", got)
			}
			return nil
		})
	}
}

func TestConstraintsHoldWhenSchedulersDieInMidBurst(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{})
	e.kubectl("apply", "-f", "../../examples/placement.yaml")
	e.awaitPodsByNode("app=front", "map[node-1:2 node-2:2 node-3:2]")
	for _, replicas := range []int{150, 300} {
		leader := e.Leader("scheduler")
		bound, err := e.client.CoreV1().Pods(e.ns).Watch(e.ctx, metav1.ListOptions{
			FieldSelector: "spec.nodeName!=", ResourceVersion: e.kubectl("get", "deployment/front", "-o", "jsonpath={.metadata.resourceVersion}"),
		})
		must(t, err)
		scale := e.Command("kubectl", "-n", e.ns, "scale", "deployment/front", fmt.Sprint("--replicas=", replicas))
		must(t, scale.Start())
		<-bound.ResultChan()
		e.Kill(leader)
		bound.Stop()
		must(t, scale.Wait())
		e.awaitPodsByNode("app=front", fmt.Sprintf("map[node-1:%d node-2:%[1]d node-3:%[1]d]", replicas/3))
		e.awaitTally("app=front", "", replicas, 0, 0)
	}
}

func TestPodDisplacedByNodeLossPreempts(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{})
	e.kubectl("apply", "-f", "../../examples/priority.yaml")
	e.awaitTally("app=checkout", "", 1, 0, 0)
	e.awaitTally("app=batch", "", 2, 1, 0)
	e.Kill(e.kubectl("get", "pods", "-l", "app=checkout", "-o", "jsonpath={.items[0].spec.nodeName}"))
	e.awaitTally("app=checkout", "", 1, 0, 1)
	e.awaitTally("app=batch", "", 1, 2, 0)
}

func TestPreemptionNominatesAndMarksItsVictim(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{Nodes: 1, Config: "defaults: {pods: 1}"})
	e.kubectl("create", "priorityclass", "high", "--value", "10")
	e.apply(pinnedPod("low", "", ""))
	e.awaitTally("app=low", "", 1, 0, 0)
	// With its nodelet stopped, and for too short a time to be evicted, the victim stays in sight.
	e.Freeze("nodelet-1")
	e.apply(pinnedPod("high", "", "priorityClassName: high, tolerations: [{operator: Exists}]"))
	e.awaitJSONPath("pod/high", "{.status.nominatedNodeName} {.spec.nodeName} "+whyPending, "node-1 Unschedulable")
	e.awaitJSONPath("pod/low", `{.status.conditions[?(@.type=="DisruptionTarget")].reason}`, "PreemptionByScheduler")
	wantMention(t, e.awaitReason("Preempted").Message, "on node node-1")
	wantMention(t, e.explainPlacement("pod/high"), "node-1 Too many pods", "would make room on node-1, in place of pods that are already stopping")
	e.Kill("scheduler/leader")
	e.Thaw("nodelet-1")
	e.awaitJSONPath("pod/high", "{.status.nominatedNodeName} {.status.phase}", "Running")
}

func TestExplainPlacement(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{Members: 1, Replicas: 1})
	e.kubectl("taint", "node", "node-3", "reserved=gpu:NoSchedule")
	e.kubectl("apply", "-f", "../../examples/scheduling-gate.yaml")
	wantMention(t, e.explainPlacement("pod/gated"), "held back by the scheduling gate example.com/approval", "fits on 0 of 3 nodes",
		"node-1 node(s) didn't match Pod's node affinity/selector", "node-3 node(s) had untolerated taint(s): reserved=gpu:NoSchedule")

	e.kubectl("patch", "pod", "gated", "-p", `{"spec": {"schedulingGates": null}}`)
	e.awaitJSONPath("pod/gated", whyPending, "Unschedulable")
	e.kubectl("label", "node", "node-2", "disk=ssd")
	e.awaitPodsByNode("", "map[node-2:1]")
	wantMention(t, e.explainPlacement("gated"), "is bound to node-2", "node-2 (bound)", "LEAST-ALLOCATED")
	var x scheduler.Explanation
	must(t, json.Unmarshal([]byte(e.explainPlacement("pod/gated", "-o", "json")), &x))
	if best := x.Nodes[0]; x.Node != "node-2" || best.Name != "node-2" || best.Score <= 0 || x.Nodes[1].Fits {
		t.Errorf("got %+v", x)
	}
	for argument, want := range map[string]string{"pod/nobody": `pods "nobody" not found`, "deployment/web": "name one pod"} {
		_, err := skifftest.Output(e.Command("explain-placement", argument))
		wantMention(t, fmt.Sprint(err), want)
	}
}
