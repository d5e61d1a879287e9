package integration

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// workloads drives StatefulSets, DaemonSets and Jobs through kubectl.
type workloads struct{ *env }

// podTemplate is a YAML flow entry. script holds annotations, and spec further fields of the pod.
func (workloads) podTemplate(app, script, spec string) string {
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}, annotations: {%s}}, spec: {containers: [{name: main, image: 'app:1'}], %s}}", app, script, spec)
}

// put applies a StatefulSet or a DaemonSet.
func (w workloads) put(kind, name, spec, script, podSpec string) {
	w.t.Helper()
	w.apply(fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}}, %s, %s}}",
		kind, name, w.podTemplate(name, script, podSpec), spec))
}

func (w workloads) read(what, path string) string {
	w.t.Helper()
	return w.kubectl(append([]string{"get", "--ignore-not-found", "-o=jsonpath=" + path}, strings.Fields(what)...)...)
}

func (w workloads) await(what, path, want string) {
	w.t.Helper()
	w.awaitText(what+" "+path, want, func() string { return w.read(what, path) })
}

func (w workloads) patchSpec(what, spec string) {
	w.t.Helper()
	w.kubectl("patch", what, "--type=merge", "-p", `{"spec":`+spec+`}`)
}

func (w workloads) rolledOut(what string) {
	w.t.Helper()
	w.kubectl("rollout", "status", what, "--timeout="+patience.String())
}

// replayPods calls check with the namespace's pods, by name, as they were after each change.
func (w workloads) replayPods(check func(pods map[string]*corev1.Pod)) {
	w.t.Helper()
	pods := map[string]*corev1.Pod{}
	for _, change := range w.recordedChanges() {
		if change.Resource != api.Pods.Name || change.Namespace != w.ns {
			continue
		}
		pods[change.Name] = &corev1.Pod{}
		must(w.t, pods[change.Name].Unmarshal(change.Body))
		if change.Type == skiffv1.Change_TYPE_DELETED {
			delete(pods, change.Name)
		}
		check(pods)
	}
}

const (
	listedNames  = "{.items[*].metadata.name}"
	listedImages = "{.items[*].spec.containers[0].image}"
	listedUIDs   = "{.items[*].metadata.uid}"
)
