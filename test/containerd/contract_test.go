//go:build containerd

package containerd

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/skifftest"
)

// serve is a script that runs until it is told to stop.
const serve = "trap 'exit 0' TERM; sleep 3600 & wait"

// shell is a container that runs script. more is further YAML flow entries.
func shell(name, script, more string) string {
	return fmt.Sprintf("{name: %s, image: 'busybox:test', command: [sh, -c, %q], %s}", name, script, more)
}

// podOf is a manifest. metadata and spec are YAML flow entries.
func podOf(name, metadata, spec string, containers ...string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {containers: [%s], %s}}\n",
		name, metadata, strings.Join(containers, ", "), spec)
}

// summary puts a pod's status in one line, such as "Running ready main=running*1", where *1 is a restart.
func summary(pod *corev1.Pod) string {
	words := []string{string(pod.Status.Phase)}
	if pod.Status.Reason != "" {
		words = append(words, pod.Status.Reason)
	}
	if podfacts.Ready(pod) {
		words = append(words, "ready")
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		word := c.Name + "=running"
		if waiting := c.State.Waiting; waiting != nil {
			word = c.Name + "=" + waiting.Reason
		} else if end := c.State.Terminated; end != nil {
			word = fmt.Sprint(c.Name, "=", end.Reason, ":", end.ExitCode)
		}
		if c.RestartCount > 0 && c.State.Waiting == nil {
			word += fmt.Sprint("*", c.RestartCount)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (e *env) awaitSummary(name, want string) *corev1.Pod {
	e.t.Helper()
	return e.awaitPod(name, func(pod *corev1.Pod) bool { return summary(pod) == want })
}

// awaitEvent waits for an event about a pod whose "REASON: MESSAGE" contains want.
func (e *env) awaitEvent(pod, want string) {
	e.t.Helper()
	eventually(e.t, "the event "+want, func() error {
		list, err := e.client.CoreV1().Events(e.ns).List(e.ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + pod})
		var seen []string
		for _, event := range list.Items {
			if seen = append(seen, event.Reason+": "+event.Message); strings.Contains(seen[len(seen)-1], want) {
				return nil
			}
		}
		return fmt.Errorf("there are %q (%v)", seen, err) //nolint:errorlint // It may be nil.
	})
}

// contract is what both runtimes must do alike. Each pod says what its containers do twice
// over: in annotations for the fake runtime, and in commands for the real one.
var contract = []struct {
	name, annotations, spec, container string
	// want is the pod's summary. If then is set, it is done next, and leads to finally.
	want, event string
	then        []string
	finally     string
}{
	{name: "server", container: shell("main", serve, ""), want: "Running ready main=running", event: "Killing: Stopping container main",
		then: []string{"delete", "--wait=false"}, finally: "Succeeded main=Completed:0"},
	{name: "stubborn", annotations: "skiff.dev/stop-time: never", container: shell("main", "sleep 3600", ""), want: "Running ready main=running",
		then: []string{"delete", "--wait=false", "--grace-period=1"}, finally: "Failed main=Error:137"},
	{name: "task", spec: "restartPolicy: Never", container: shell("main", "true", ""), want: "Succeeded main=Completed:0", event: "Started"},
	{name: "failure", annotations: "skiff.dev/exit-code: '3'", spec: "restartPolicy: Never", container: shell("main", "exit 3", ""), want: "Failed main=Error:3"},
	{name: "retry", annotations: "skiff.dev/crashes: '1'", spec: "restartPolicy: OnFailure, volumes: [{name: v}]",
		container: shell("main", "! mkdir /v/tried", "volumeMounts: [{name: v, mountPath: /v}]"), want: "Succeeded main=Completed:0*1"},
	{name: "crashing", annotations: "skiff.dev/crashes: always", container: shell("main", "false", ""), want: "Running main=CrashLoopBackOff", event: "BackOff"},
	{name: "greedy", annotations: "skiff.dev/memory: 1Gi", spec: "restartPolicy: Never",
		container: shell("main", "sleep 1; exec tail /dev/zero", "resources: {limits: {memory: 16Mi}}"), want: "Failed main=OOMKilled:137"},
	{name: "unready", annotations: "skiff.dev/ready-after: never", container: shell("main", serve, "readinessProbe: {tcpSocket: {port: 1}}"), want: "Running main=running"},
	{name: "initialized", spec: "restartPolicy: Never, initContainers: [" + shell("first", "true", "") + ", " + shell("side", serve, "restartPolicy: Always") + "]",
		container: shell("main", "sleep 1", ""), want: "Succeeded first=Completed:0 side=Completed:0 main=Completed:0"},
	{name: "uninitialized", annotations: "first.skiff.dev/exit-code: '1'", spec: "restartPolicy: Never, initContainers: [" + shell("first", "false", "") + "]",
		container: shell("main", "true", ""), want: "Failed first=Error:1 main=PodInitializing"},
	{name: "late", spec: "activeDeadlineSeconds: 3600", container: shell("main", serve, ""), want: "Running ready main=running",
		then: []string{"patch", "-p", `{"spec":{"activeDeadlineSeconds":1}}`}, finally: "Failed DeadlineExceeded main=Completed:0"},
	{name: "reimaged", container: shell("main", serve, ""), want: "Running ready main=running", event: "definition changed",
		then: []string{"patch", "-p", `{"spec":{"containers":[{"name":"main","image":"nginx:test"}]}}`}, finally: "Running ready main=running*1"},
	{name: "unpullable", container: "{name: main, image: 'localhost:1/missing:1'}", want: "Pending main=ImagePullBackOff", event: "Failed to pull image"},
	{name: "absent", container: "{name: main, image: 'localhost:1/missing:1', imagePullPolicy: Never}", want: "Pending main=ErrImageNeverPull"},
	{name: "unconfigured", container: shell("main", serve, "envFrom: [{secretRef: {name: missing}}]"), want: "Pending main=CreateContainerConfigError", event: `secret "missing" not found`},
	{name: "unmounted", spec: "volumes: [{name: v, configMap: {name: missing}}]", container: shell("main", serve, "volumeMounts: [{name: v, mountPath: /v}]"),
		want: "Pending main=ContainerCreating", event: `FailedMount: MountVolume.SetUp failed for volume "v" : configmap "missing" not found`},
}

func TestBothRuntimesKeepTheContract(t *testing.T) {
	for runtime, begin := range map[string]func(*testing.T) *env{
		"containerd": shared,
		"fake": func(t *testing.T) *env {
			return newEnv(t, skifftest.Start(t, skifftest.Options{Nodes: 1, Members: 1, Replicas: 1, Config: "failingImages: ['localhost:1/missing:1']"}))
		},
	} {
		t.Run(runtime, func(t *testing.T) {
			e, manifests, held := begin(t), "", []string{"patch", "-p", `{"metadata":{"finalizers":null}}`}
			for _, c := range contract {
				metadata := "annotations: {" + c.annotations + "}"
				if slices.Contains(c.then, "delete") { // so that its last status can be read
					metadata, held = metadata+", finalizers: [example.test/hold]", append(held, "pod/"+c.name)
				}
				manifests += podOf(c.name, metadata, c.spec, c.container)
			}
			e.apply(manifests)
			for _, c := range contract {
				t.Run(c.name, func(t *testing.T) {
					e := &env{Cluster: e.For(t), t: t, ctx: e.ctx, client: e.client, ns: e.ns}
					if e.awaitSummary(c.name, c.want); c.then != nil {
						e.kubectl(append(c.then, "pod/"+c.name)...)
						e.awaitSummary(c.name, c.finally)
					}
					if c.event != "" {
						e.awaitEvent(c.name, c.event)
					}
				})
			}
			e.kubectl(held...)
			e.kubectl("delete", "pods", "--all")
		})
	}
}
