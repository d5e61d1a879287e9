package kinds

import (
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

const (
	oneContainer = "containers: [{name: main, image: app}]"
	deleted      = "metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}"
)

func TestBinding(t *testing.T) {
	bind := func(pod *corev1.Pod, node string) error {
		return Pod.Subresource("binding").Apply(pod, &corev1.Binding{Target: corev1.ObjectReference{Name: node}})
	}
	pod := parse(t, api.Pods, "status: {nominatedNodeName: b, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}")
	old := pod.DeepCopy()
	if err := bind(pod, ""); !apierrors.IsInvalid(err) {
		t.Errorf("binding to no node: %v", err)
	}
	must(t, bind(pod, "node-1"))
	scheduled := podfacts.Condition(&pod.Status, corev1.PodScheduled)
	if pod.Spec.NodeName != "node-1" || pod.Status.NominatedNodeName != "" || scheduled.Status != corev1.ConditionTrue || scheduled.Reason != "" {
		t.Errorf("the bound pod is %v", pod)
	}
	if Pod.SpecChanged(pod, old) {
		t.Error("binding made a new generation")
	}
	for _, text := range []string{"spec: {nodeName: node-1}", deleted, "spec: {schedulingGates: [{name: a}]}"} {
		if err := bind(parse(t, api.Pods, text), "node-2"); !apierrors.IsConflict(err) {
			t.Errorf("%s: got %v, want a conflict", text, err)
		}
	}
}

func TestPodGrace(t *testing.T) {
	const running = "spec: {nodeName: a, terminationGracePeriodSeconds: 7}"
	for _, c := range []struct {
		pod       string
		requested *int64
		want      int64
	}{
		{running, nil, 7},
		{running, new(int64(0)), 0},
		{running, new(int64(-3)), 1},
		{running, new(int64(math.MaxInt64)), math.MaxInt32},
		{"spec: {terminationGracePeriodSeconds: 7}", new(int64(5)), 0},
		{running + "\nstatus: {phase: Failed}", nil, 0},
	} {
		if got, err := Pod.BeginDelete(parse(t, api.Pods, c.pod), c.requested); got != c.want || err != nil {
			t.Errorf("%s: got %d and %v, want %d", c.pod, got, err, c.want)
		}
	}
}

func TestPodTakesFromItsAccountAndClass(t *testing.T) {
	cluster, classes := newMemory(), kindNamed("PriorityClass")
	must(t, cluster.create(ServiceAccount, parse(t, api.ServiceAccounts, "{automountServiceAccountToken: false, imagePullSecrets: [{name: pull}]}")))
	must(t, cluster.create(classes, parse(t, api.PriorityClasses, "{value: 7, globalDefault: true, preemptionPolicy: Never}")))
	if err := cluster.create(classes, parse(t, api.PriorityClasses, "{metadata: {name: b}, globalDefault: true}")); !apierrors.IsForbidden(err) {
		t.Errorf("a second default class: %v", err)
	}

	pod := parse(t, api.Pods, "spec: {serviceAccountName: a, "+oneContainer+"}")
	must(t, cluster.create(Pod, pod))
	spec := pod.Spec
	if len(spec.Volumes) > 0 || spec.ImagePullSecrets[0].Name != "pull" || spec.PriorityClassName != "a" || *spec.Priority != 7 || *spec.PreemptionPolicy != corev1.PreemptNever {
		t.Errorf("the pod's spec is %v", &spec)
	}

	insists := parse(t, api.Pods, "spec: {serviceAccountName: a, automountServiceAccountToken: true, "+oneContainer+"}")
	must(t, cluster.create(Pod, insists))
	must(t, Pod.Admit(cluster, insists, nil))
	if spec := insists.Spec; len(spec.Volumes) != 1 || len(spec.Containers[0].VolumeMounts) != 1 || len(spec.Tolerations) != 2 {
		t.Errorf("admitted twice, the pod's spec is %v", &spec)
	}
}

func TestPodRow(t *testing.T) {
	const (
		two     = "spec: {containers: [{name: a}, {name: b}]}\n"
		inits   = "spec: {initContainers: [{name: s, restartPolicy: Always}, {name: i}], containers: [{name: a}]}\n"
		serving = "ready: true, started: true, state: {running: {}}"
		done    = "state: {terminated: {reason: Completed, exitCode: 0}}"
		crashed = "restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, finishedAt: '2020-01-01T00:00:00Z'}}"
	)
	now := time.Date(2020, 1, 1, 0, 0, 40, 0, time.UTC)
	for want, text := range map[string]string{
		"2/2 Running 0":                         two + "status: {phase: Running, containerStatuses: [{" + serving + "}, {" + serving + "}]}",
		"1/2 CrashLoopBackOff 3 (40s ago)":      two + "status: {phase: Running, containerStatuses: [{" + serving + "}, {" + crashed + "}]}",
		"1/2 NotReady 0":                        two + "status: {phase: Running, containerStatuses: [{" + done + "}, {" + serving + "}]}",
		"0/2 ExitCode:2 0":                      two + "status: {phase: Failed, containerStatuses: [{" + done + "}, {state: {terminated: {exitCode: 2}}}]}",
		"0/2 Evicted 0":                         two + "status: {phase: Failed, reason: Evicted}",
		"1/2 Terminating 0":                     two + deleted + "\nstatus: {phase: Running, containerStatuses: [{" + serving + "}]}",
		"0/2 Completed 0":                       two + deleted + "\nstatus: {phase: Succeeded, containerStatuses: [{" + done + "}]}",
		"1/2 Init:1/2 0":                        inits + "status: {initContainerStatuses: [{name: s, " + serving + "}, {name: i, state: {running: {}}}]}",
		"1/2 Init:CrashLoopBackOff 3 (40s ago)": inits + "status: {initContainerStatuses: [{name: s, " + serving + "}, {name: i, " + crashed + "}]}",
	} {
		pod := parse(t, api.Pods, text)
		if got := strings.Join([]string{podReadiness(pod), podState(pod), podRestarts(pod, now)}, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// BenchmarkCreatePod measures every rule that a simple pod's creation runs.
func BenchmarkCreatePod(b *testing.B) {
	body, err := parse(b, api.Pods, "{metadata: {labels: {app: web}}, spec: {"+oneContainer+"}}").Marshal()
	must(b, err)
	cluster := newMemory()
	b.ReportAllocs()
	for b.Loop() {
		pod, _ := Pod.Decode(body, 0)
		Pod.Default(pod)
		Pod.Prepare(pod, nil)
		if Pod.Admit(cluster, pod, nil) != nil || len(ValidateMeta(Pod, pod, nil))+len(Pod.Validate(pod, nil))+len(Pod.Warnings(pod)) > 0 {
			b.Fatal("refused")
		}
	}
}
