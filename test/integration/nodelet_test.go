package integration

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/journal"
	"github.com/skiff-k8s/skiff/skifftest"
)

// nodeletEnv has what the tests of the nodelet share.
type nodeletEnv struct{ *env }

// pod is a manifest for a pod on node-1. The rest is YAML flow entries.
func (nodeletEnv) pod(name, annotations, spec, container string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {%s}}, spec: {nodeName: node-1, containers: [{name: main, image: 'app:1', %s}], %s}}\n",
		name, annotations, container, spec)
}

// shows waits until what kubectl prints, with single spaces between words, contains want.
func (e nodeletEnv) shows(want string, args ...string) {
	e.t.Helper()
	eventually(e.t, want, func() error {
		out, err := e.tryKubectl("", args...)
		if out = strings.Join(strings.Fields(out), " "); err == nil && !strings.Contains(out, want) {
			err = fmt.Errorf("kubectl %s printed %q", args, out)
		}
		return err
	})
}

func (e nodeletEnv) refuses(want string, args ...string) {
	e.t.Helper()
	if _, err := e.tryKubectl("", args...); err == nil || !strings.Contains(err.Error(), want) {
		e.t.Errorf("kubectl %s: got %v, want a refusal with %q", args, err, want)
	}
}

const nodeReadiness = `jsonpath={.status.conditions[?(@.type=="Ready")].status}`

func TestFakePodsExampleFollowsItsScripts(t *testing.T) {
	e := nodeletEnv{shared(t)}
	e.kubectl("apply", "-f", "../../examples/fake-pods.yaml")
	e.shows("flaky 1/1 Running 3", "get", "pod", "flaky")
	e.shows("slow 1/1 Running 0", "get", "pod", "slow")
	e.shows("Back-off restarting failed container main", "events", "--for", "pod/flaky")
	e.shows("exited with code 1 (Error)", "logs", "flaky", "--previous")
	e.shows("exited with code 0 (Completed)", "logs", "slow", "-c", "migrate")
	e.shows("busy 500m 64Mi", "top", "pod", "busy")
	e.shows("node-3", "top", "node")
	e.kubectl("annotate", "pod", "busy", "--overwrite", "skiff.dev/cpu=100m", "skiff.dev/ready-after=never", "skiff.dev/runtime=1s", "skiff.dev/stop-time=soon")
	e.shows("busy 100m 64Mi", "top", "pod", "busy")
	e.shows("busy 0/1 Running 0", "get", "pod", "busy")
	e.shows("Ignoring annotation skiff.dev/runtime", "events", "--for", "pod/busy", "--types", "Warning")
	e.shows(`skiff.dev/stop-time: "soon": want a time`, "events", "--for", "pod/busy", "--types", "Warning")

	log, err := e.client.CoreV1().Pods(e.ns).GetLogs("slow", &corev1.PodLogOptions{Follow: true, TailLines: new(int64(1))}).Stream(e.ctx)
	must(t, err)
	defer log.Close()
	lines := bufio.NewReader(log)
	first, err := lines.ReadString('\n')
	must(t, err)
	e.kubectl("delete", "pod", "slow")
	rest, err := io.ReadAll(lines)
	if got, want := first+string(rest), "ready\nreceived SIGTERM\nexited with code 0 (Completed)\n"; got != want || err != nil {
		t.Errorf("followed %q (%v), want %q", got, err, want)
	}
	e.refuses("previous terminated container", "logs", "busy", "--previous")
	e.refuses("must be greater than or equal to 0", "get", "--raw", "/api/v1/namespaces/"+e.ns+"/pods/busy/log?tailLines=-1")
}

func TestFakePodsWaitForWhatTheyNeed(t *testing.T) {
	e := nodeletEnv{shared(t)}
	e.apply(e.pod("huge", "", "", "resources: {requests: {cpu: 33}}") + e.pod("astray", "", "nodeSelector: {no: where}", "") +
		e.pod("gated", "", "readinessGates: [{conditionType: example.test/open}]", "") +
		e.pod("unset", "", "", "env: [{name: A, valueFrom: {configMapKeyRef: {name: late, key: a}}}]") +
		e.pod("unmounted", "", "volumes: [{name: v, secret: {secretName: late}}]", "volumeMounts: [{name: v, mountPath: /v}]"))
	e.shows("OutOfcpu", "get", "pod", "huge")
	e.shows("NodeAffinity", "get", "pod", "astray")
	e.shows("CreateContainerConfigError", "get", "pod", "unset")
	e.shows(`secret "late" not found`, "events", "--for", "pod/unmounted")
	e.refuses("is waiting to start: ContainerCreating", "logs", "unmounted")
	e.shows("ReadinessGatesNotReady", "get", "pod", "gated", "-o", "yaml")

	e.kubectl("create", "configmap", "late", "--from-literal", "a=b")
	e.kubectl("create", "secret", "generic", "late")
	e.kubectl("patch", "pod", "gated", "--subresource", "status", "-p", `{"status":{"conditions":[{"type":"example.test/open","status":"True"}]}}`)
	e.kubectl("wait", "--for", "condition=Ready", "pod/gated", "pod/unset", "pod/unmounted", "--timeout", patience.String())
}

func TestRestartedNodeletAdoptsItsPods(t *testing.T) {
	// With these timings no restart is slow enough to count as silence.
	e := nodeletEnv{start(t, skifftest.Options{Nodes: 1, Members: 1, Replicas: 1, Timings: "kubernetes"})}
	e.apply(e.pod("server", "skiff.dev/crashes: '1'", "initContainers: [{name: first, image: 'app:1'}]", "") +
		e.pod("task", "", "restartPolicy: Never", "") + e.pod("rejected", "", "", "resources: {requests: {cpu: 33}}"))
	e.shows("1/1 Running 1", "get", "pod", "server")
	e.shows("Completed", "get", "pod", "task")
	e.shows("OutOfcpu", "get", "pod", "rejected")
	e.kubectl("label", "node", "node-1", "mine=yes", "topology.kubernetes.io/zone-")
	e.kubectl("taint", "node", "node-1", "mine:NoSchedule")
	versions := func() string {
		return e.kubectl("get", "node/node-1", "pod/server", "pod/task", "pod/rejected", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	before := versions()

	e.Start(e.Kill("nodelet-1"))
	e.apply(e.pod("newcomer", "", "", ""))
	e.shows("1/1 Running", "get", "pod", "newcomer")
	if after := versions(); after != before {
		t.Errorf("the restart wrote to the node or its pods: their versions went from %s to %s", before, after)
	}
	if ips := strings.Fields(e.kubectl("get", "pod", "server", "newcomer", "-o", "jsonpath={.items[*].status.podIP}")); ips[0] == ips[1] {
		t.Errorf("both pods have the address %s", ips[0])
	}

	e.kubectl("delete", "node", "node-1", "--wait=false")
	e.shows("zone-a", "get", "nodes", "--show-labels")
	e.shows("True", "get", "node", "node-1", "-o", nodeReadiness)
}

func TestNodeletMovesOffAHungAPIServer(t *testing.T) {
	e := nodeletEnv{start(t, skifftest.Options{Nodes: 1, Replicas: 1})}
	var hung, other string
	for _, process := range e.Status().Processes {
		if process.Name == "nodelet-1" {
			for i, address := range e.GRPCAddresses() {
				if name := fmt.Sprint("apiserver-", i+1); address == process.APIServer {
					hung = name
				} else {
					other = name
				}
			}
		}
	}
	e.client = clientset(t, e.ConfigFor(other))
	before, err := e.client.CoreV1().Nodes().Get(e.ctx, "node-1", metav1.GetOptions{})
	must(t, err)
	e.Freeze(hung)
	frozen := time.Now()
	eventually(t, "heartbeats for longer than a node may be silent", func() error {
		lease, err := e.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(e.ctx, "nodelet-1", metav1.GetOptions{})
		if err == nil && lease.Spec.RenewTime.Sub(frozen) < time.Duration(*lease.Spec.LeaseDurationSeconds+1)*time.Second {
			err = errors.New("the last was at " + lease.Spec.RenewTime.String())
		}
		return err
	})
	after, err := e.client.CoreV1().Nodes().Get(e.ctx, "node-1", metav1.GetOptions{})
	if must(t, err); after.ResourceVersion != before.ResourceVersion {
		t.Errorf("the node has changed: %+v", after.Status.Conditions)
	}
	e.apply(e.pod("later", "", "", ""))
	e.shows("1/1 Running", "get", "pod", "later")
}

func TestPodsThatVanishedWhileTheNodeletWasAwayStop(t *testing.T) {
	e := nodeletEnv{start(t, skifftest.Options{Nodes: 1, Members: 1, Replicas: 1, Timings: "kubernetes"})}
	must(t, os.MkdirAll(e.DataDir("nodelet-1"), 0o700))
	must(t, os.WriteFile(journal.Path(e.DataDir("nodelet-1")), nil, 0o600))
	e.CallAdmin("nodelet-1", "POST", "/journal")
	e.apply(e.pod("kept", "", "", "") + e.pod("vanished", "", "", "") + e.pod("replaced", "skiff.dev/stop-time: 500ms", "", ""))
	e.kubectl("wait", "--for", "condition=Ready", "pods", "--all", "--timeout", patience.String())

	// The restart cuts the nodelet's watch, and the filler pushes what it has missed out of the history.
	e.Freeze("nodelet-1")
	e.Start(e.Kill("apiserver-1"))
	e.shows("kept", "get", "pods")
	e.kubectl("delete", "pod", "vanished", "replaced", "--force")
	e.apply(e.pod("replaced", "", "", ""))
	missed, err := e.putConfigMap("mark", 1)
	must(t, err)
	eventually(t, "the history to move on", func() error {
		for range 10 {
			_, err := e.putConfigMap("filler", 1_000_000)
			must(t, errors.Join(err, e.client.CoreV1().ConfigMaps(e.ns).Delete(e.ctx, "filler", metav1.DeleteOptions{})))
		}
		if err := e.resumeWatch(uint64(api.VersionOf(missed))); !apierrors.IsResourceExpired(err) {
			return errors.Join(err, errors.New("a watch can still resume"))
		}
		return nil
	})
	e.Thaw("nodelet-1")

	e.shows("1/1 Running", "get", "pod", "replaced")
	if !strings.Contains(e.Log("nodelet-1"), "refilled the cache") {
		t.Error("the nodelet resumed its watch, so the test has not made it miss anything")
	}
	entries, err := journal.Read(e.DataDir("nodelet-1"))
	must(t, err)
	lives := map[string]string{}
	for _, entry := range entries {
		lives[entry.Pod.Name] += string(entry.Event) + " "
	}
	for name, want := range map[string]string{"kept": "started ", "vanished": "started stopped ", "replaced": "started stopped started "} {
		if lives[name] != want {
			t.Errorf("pod %s: %q, want %q", name, lives[name], want)
		}
	}
}
