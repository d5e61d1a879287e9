package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/nodefacts"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/config/inventory"
	"github.com/skiff-k8s/skiff/internal/timings"
	"github.com/skiff-k8s/skiff/skifftest"
)

// awaitJSONPath waits until `kubectl get what` shows want at a JSONPath. Runs of white space count as one.
func (e *env) awaitJSONPath(what, path, want string) {
	e.t.Helper()
	e.awaitText(what+" "+path, want, func() string {
		out, err := e.tryKubectl("", append([]string{"get", "--ignore-not-found", "-o", "jsonpath=" + path}, strings.Fields(what)...)...)
		if err != nil {
			return err.Error()
		}
		return strings.Join(strings.Fields(out), " ")
	})
}

// awaitHealth waits for a node's Ready condition and taints, as "Unknown unreachable:NoSchedule".
func (e *env) awaitHealth(name, want string) {
	e.t.Helper()
	e.awaitText("the health of "+name, want, func() string {
		node, err := e.client.CoreV1().Nodes().Get(e.ctx, name, metav1.GetOptions{})
		if err != nil {
			return err.Error()
		}
		health := string(nodefacts.Status(node, corev1.NodeReady))
		for _, taint := range node.Spec.Taints {
			health += " " + strings.TrimPrefix(taint.ToString(), "node.kubernetes.io/")
		}
		return health
	})
}

const unreachable = "Unknown unreachable:NoSchedule unreachable:NoExecute"

// tallyPods counts the pods that two selectors pick.
func (e *env) tallyPods(labels, fields string) string {
	pods, err := e.client.CoreV1().Pods(e.ns).List(e.ctx, metav1.ListOptions{LabelSelector: labels, FieldSelector: fields})
	if err != nil {
		return err.Error()
	}
	var ready, unready, deleted int
	for i := range pods.Items {
		switch pod := &pods.Items[i]; {
		case pod.DeletionTimestamp != nil:
			deleted++
		case podfacts.Ready(pod):
			ready++
		default:
			unready++
		}
	}
	return fmt.Sprintf("%d ready, %d unready, %d deleted", ready, unready, deleted)
}

func (e *env) awaitTally(labels, fields string, ready, unready, deleted int) {
	e.t.Helper()
	e.awaitText("the pods with "+labels+" "+fields, fmt.Sprintf("%d ready, %d unready, %d deleted", ready, unready, deleted),
		func() string { return e.tallyPods(labels, fields) })
}

// pinnedPod is the manifest of a pod on a node. spec holds further fields, in YAML's flow style.
func pinnedPod(name, node, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %[1]s}},\n"+
		" spec: {nodeName: %q, containers: [{name: main, image: example.test/app}], %s}}\n", name, node, spec)
}

const onNode1 = "spec.nodeName=node-1"

func TestNodeLostAndReturned(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{})
	e.kubectl("apply", "-f", "../../examples/tolerations.yaml")
	e.kubectl("expose", "deployment", "patient", "--port", "80")
	e.apply(pinnedPod("plain", "node-1", ""))
	e.awaitTally("", "", 7, 0, 0)
	e.awaitTally("", onNode1, 3, 0, 0)
	const readiness = `{.items[*].endpoints[?(@.nodeName=="node-1")].conditions.ready}`
	e.awaitJSONPath("endpointslices", readiness, "true")

	e.Kill("nodelet-1")
	e.awaitHealth("node-1", unreachable)
	e.awaitTally("app=hasty", "", 3, 0, 1)
	e.awaitJSONPath("endpointslices", readiness, "false")
	e.awaitTally("app=plain", "", 0, 0, 1)
	e.awaitJSONPath("pod/plain", `{.status.conditions[?(@.type=="DisruptionTarget")].reason}`, "DeletionByTaintManager")
	e.awaitTally("app=patient", "", 2, 1, 0)

	// The history shows that the plain pod had all of its toleration.
	var tainted, evicted time.Time
	for _, change := range e.recordedChanges() {
		switch at := time.UnixMicro(change.Provenance.GetUnixMicros()); {
		case change.Name == "node-1" && change.Provenance.GetActor() == "node-controller":
			tainted = at
		case change.Name == "plain" && change.Provenance.GetActor() == "taint-eviction-controller":
			evicted = at
		}
	}
	if stayed := evicted.Sub(tainted); tainted.IsZero() || stayed < timings.Lab.Toleration {
		t.Errorf("tainted at %v, and evicted %v later", tainted, stayed)
	}

	e.Start("nodelet-1")
	e.awaitHealth("node-1", "True")
	e.awaitTally("", "", 6, 0, 0)
	e.awaitJSONPath("endpointslices", readiness, "true")
}

func TestOutageEvictsNothing(t *testing.T) {
	t.Parallel()
	// These pods would go the moment that their node was tainted.
	const touchy = "tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 0}]"
	e := start(t, skifftest.Options{})
	e.apply(pinnedPod("a", "node-1", touchy) + pinnedPod("b", "node-2", touchy) + pinnedPod("c", "node-3", touchy))
	e.awaitTally("", "", 3, 0, 0)
	versions := func() string {
		return e.kubectl("get", "nodes,pods", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	before := versions()
	undisturbed := func(what string) {
		t.Helper()
		time.Sleep(timings.Lab.NodeSilence / 2) // for a wrong verdict to come
		e.Up()
		if after := versions(); after != before {
			t.Fatalf("after %s, nodes and pods went from versions %s to %s", what, before, after)
		}
	}

	e.Kill("apiserver/all")
	time.Sleep(timings.Lab.NodeSilence + timings.Lab.Toleration + time.Second)
	e.Start("apiserver/all")
	undisturbed("an outage")

	// As when a laptop wakes, but worse: the clocks ran on, and the nodelets are the last to stir.
	controlPlane, nodelets := e.Freeze("apiserver/all scheduler/all controller-manager/all"), e.Freeze("nodelet/all")
	time.Sleep(timings.Lab.NodeSilence + time.Second)
	e.Thaw(controlPlane)
	time.Sleep(timings.Lab.NodeHeartbeat)
	e.Thaw(nodelets)
	undisturbed("a sleep")
}

func TestSilenceOfEveryNodeEvictsNothing(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{Members: 1, Replicas: 1})
	e.kubectl("apply", "-f", "../../examples/tolerations.yaml")
	e.awaitTally("", "", 6, 0, 0)
	e.Freeze("nodelet/all")
	e.awaitTally("", "", 0, 6, 0)
	e.Thaw("nodelet-1")
	e.awaitHealth("node-1", "True")
	e.Thaw("nodelet-2 nodelet-3")
	e.awaitTally("", "", 6, 0, 0)
	must(t, wantCount("pods ever created", e.podsEverCreated(), 6))
}

func TestSuccessorMarksPodsNotReady(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{})
	var pods strings.Builder
	for i := range 40 {
		pods.WriteString(pinnedPod(fmt.Sprint("pod-", i), "node-1", "tolerations: [{operator: Exists}]"))
	}
	e.apply(pods.String())
	e.awaitTally("", "", 40, 0, 0)

	// A real kill at that moment usually comes too late, so node-2 is then left by hand as such a leader would leave it.
	leader := e.Leader("controller-manager")
	changes, err := e.client.CoreV1().Nodes().Watch(e.ctx, metav1.ListOptions{FieldSelector: "metadata.name=node-1"})
	must(t, err)
	defer changes.Stop()
	e.Kill("nodelet-1")
	for change := range changes.ResultChan() {
		if change.Type == watch.Modified && !nodefacts.Ready(change.Object.(*corev1.Node)) {
			break
		}
	}
	e.Kill(leader)
	e.awaitTally("", "", 0, 40, 0)
	e.awaitHealth("node-1", unreachable)

	e.apply(pinnedPod("last", "node-2", "tolerations: [{operator: Exists}]"))
	e.awaitTally("app=last", "", 1, 0, 0)
	e.Kill("controller-manager/all nodelet-2")
	e.kubectl("patch", "node", "node-2", "--subresource", "status", "-p", `{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`)
	e.Start(leader)
	e.awaitTally("app=last", "", 0, 1, 0)
	e.awaitHealth("node-2", unreachable)
}

func TestStatefulPodWaitsUntilItsNodeIsGone(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "inventory.json")
	machines := []string{"node-1", "node-2", "node-3", "node-4"}
	must(t, inventory.Update(path, nil, machines))
	e := start(t, skifftest.Options{Members: 1, Replicas: 1, Nodes: 4, Flags: map[string]map[string]string{"controller-manager": {"inventory": path}}})
	e.kubectl("cordon", "node-4")
	e.awaitHealth("node-4", "True unschedulable:NoSchedule")
	e.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 3, podManagementPolicy: Parallel,
  selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: example.test/db}],
  tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 0}],
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: db}}}]}}}}`)
	e.awaitTally("", "", 3, 0, 0)
	e.kubectl("uncordon", "node-4")

	e.Kill("nodelet-1 nodelet-2 nodelet-3")
	e.awaitTally("", "", 0, 0, 3)
	// Neither silence nor an inventory that cannot be read says that a machine is gone.
	must(t, os.WriteFile(path, []byte(`{"removed": "node-1", "machi`), 0o600))
	throughout(t, timings.Lab.NodeSilence+time.Second, "no pod should be replaced", func() error { return wantCount("pods ever created", e.podsEverCreated(), 3) })

	e.kubectl("taint", "node", "node-1", corev1.TaintNodeOutOfService+"=:NoExecute")
	e.awaitTally("", "", 1, 0, 2)
	e.kubectl("delete", "node", "node-2")
	must(t, inventory.Update(path, nil, machines))
	must(t, inventory.Update(path, nil, slices.Delete(machines, 2, 3)))
	e.awaitTally("", "spec.nodeName=node-4", 3, 0, 0)
	e.awaitJSONPath("nodes", "{.items[*].metadata.name}", "node-1 node-4")
	e.awaitJSONPath("leases -n "+corev1.NamespaceNodeLease, "{.items[*].metadata.name}", "nodelet-1 nodelet-4")
}

func TestKubernetesTimingsWaitLonger(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{Members: 1, Replicas: 1, Timings: "kubernetes"})
	e.apply(pinnedPod("plain", "node-1", "") + pinnedPod("brief", "node-2", "tolerations: [{key: example.test/soon, operator: Exists, effect: NoExecute, tolerationSeconds: 2}]"))
	e.awaitTally("", "", 2, 0, 0)
	e.awaitJSONPath("pod/plain", "{.spec.tolerations[*].tolerationSeconds}", "300 300")
	e.Kill("nodelet-1")
	// A user's own taint needs no proof of anything.
	e.kubectl("taint", "node", "node-2", "example.test/soon=:NoExecute")
	e.awaitTally("app=brief", "", 0, 0, 0)
	throughout(t, timings.Lab.NodeSilence+time.Second, "the node should still count as alive", func() error {
		if got := e.tallyPods("", onNode1); !strings.HasPrefix(got, "1 ready") {
			return fmt.Errorf("its pods are %s", got)
		}
		return nil
	})
}

func TestPodsThatNobodyEndsAreCollected(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{Members: 1, Replicas: 1, Flags: map[string]map[string]string{"controller-manager": {"finished-pod-limit": "2"}}})
	e.apply("{apiVersion: v1, kind: Node, metadata: {name: hollow}}\n" + pinnedPod("stray", "nowhere", "") + pinnedPod("held", "", "nodeSelector: {no: such}"))
	e.kubectl("patch", "pod", "held", "-p", `{"metadata":{"finalizers":["example.test/hold"]}}`)
	e.kubectl("delete", "pod", "held", "--wait=false")
	e.awaitJSONPath("pod/held", "{.status.phase}", "Failed")
	// The stray fails before it goes, and would meanwhile count against the limit.
	e.awaitJSONPath("pods", "{.items[*].metadata.name}", "held")
	for _, name := range []string{"a", "b", "c", "d"} {
		e.apply(pinnedPod(name, "node-1", "restartPolicy: Never"))
	}
	e.awaitJSONPath("pods", "{.items[*].metadata.name}", "c d held")
	e.awaitHealth("hollow", unreachable)
}

func TestControlPlaneShowsAsPods(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{})
	awaitRow := func(name, want string) {
		t.Helper()
		e.awaitText("the row of "+name, want, func() string {
			row, _ := e.tryKubectl("", "get", "pod", name, "-n", metav1.NamespaceSystem, "--no-headers")
			cells := append(strings.Fields(row), "", "", "", "")
			return strings.Join(cells[1:4], " ")
		})
	}
	const everyPod = "pods -n kube-system -l tier=control-plane"
	e.awaitJSONPath(everyPod, "{.items[*].status.containerStatuses[0].ready}", strings.TrimSpace(strings.Repeat("true ", 10)))
	e.awaitJSONPath("priorityclasses", "{.items[*].metadata.name}", "system-cluster-critical system-node-critical")
	apiservers := func(count int) {
		t.Helper()
		e.awaitJSONPath("endpointslices -n default", "{.items[*].endpoints[*].conditions.ready}", strings.TrimSpace(strings.Repeat("true ", count)))
	}
	apiservers(3)
	e.awaitJSONPath("service/kubernetes -n default", "{.spec.clusterIP}", "10.96.0.1")

	if _, err := e.tryKubectl("", "logs", "-n", metav1.NamespaceSystem, "gateway"); err == nil || !strings.Contains(err.Error(), "skiff logs gateway") {
		t.Errorf("asking for a mirror's log gave %v", err)
	}

	e.Freeze("scheduler-2")
	dead := e.Kill("controller-manager/leader")
	e.Kill("apiserver-3")
	awaitRow("scheduler-2", "0/1 Frozen 0")
	awaitRow(dead, "0/1 Stopped 0")
	apiservers(2)
	e.Up()
	awaitRow("scheduler-2", "1/1 Running 0")
	awaitRow(dead, "1/1 Running 1")
	apiservers(3)

	e.kubectl("delete", "pod", "-n", metav1.NamespaceSystem, "gateway")
	e.kubectl("delete", "service", "-n", api.KubernetesService.Namespace, api.KubernetesService.Name)
	awaitRow("gateway", "1/1 Running 0")
	e.awaitJSONPath("service/kubernetes -n default", "{.spec.clusterIP}", "10.96.0.1")
}
