package nodehealth

import (
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestPlanTaints(t *testing.T) {
	const prefix = "node.kubernetes.io/"
	type conditions = map[corev1.NodeConditionType]corev1.ConditionStatus
	for _, test := range []struct {
		name               string
		conditions         conditions
		cordoned, cautious bool
		has, want          string
		withheld           bool
	}{
		{name: "healthy", conditions: conditions{"Ready": "True", "DiskPressure": "False"}},
		{name: "never reported"},
		{name: "cordoned", cordoned: true, want: "unschedulable:NoSchedule"},
		{name: "pressure", conditions: conditions{"MemoryPressure": "True", "DiskPressure": "Unknown"}, want: "memory-pressure:NoSchedule"},
		{name: "silent", conditions: conditions{"Ready": "Unknown"}, want: "unreachable:NoSchedule unreachable:NoExecute"},
		{name: "silent in a blackout", conditions: conditions{"Ready": "Unknown"}, cautious: true, want: "unreachable:NoSchedule", withheld: true},
		{name: "a new leader keeps what is there", conditions: conditions{"Ready": "Unknown"}, cautious: true,
			has: "unreachable:NoExecute", want: "unreachable:NoExecute unreachable:NoSchedule"},
		{name: "back but not ready", conditions: conditions{"Ready": "False"},
			has: "unreachable:NoSchedule unreachable:NoExecute", want: "not-ready:NoSchedule not-ready:NoExecute"},
		{name: "recovery keeps the user's taints", conditions: conditions{"Ready": "True"},
			has: "unreachable:NoExecute out-of-service:NoExecute unschedulable:NoSchedule disk-pressure:NoExecute", want: "out-of-service:NoExecute disk-pressure:NoExecute"},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: test.cordoned}}
		for kind, status := range test.conditions {
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: status})
		}
		for taint := range strings.FieldsSeq(test.has) {
			key, effect, _ := strings.Cut(taint, ":")
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: prefix + key, Effect: corev1.TaintEffect(effect)})
		}
		taints, withheld := planTaints(node, noon, !test.cautious)
		var names []string
		for _, taint := range taints {
			names = append(names, strings.TrimPrefix(taint.ToString(), prefix))
		}
		if got := strings.Join(names, " "); got != test.want || withheld != test.withheld {
			t.Errorf("%s: got %q, withheld %v; want %q, %v", test.name, got, withheld, test.want, test.withheld)
		}
	}
}

func TestUnknownConditionsSettle(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True"}, {Type: "Custom", Status: "True"}}}}
	conditions, changed := unknownConditions(node, noon)
	if !changed || len(conditions) != 5 || conditions[0].Reason != "NodeStatusUnknown" || conditions[1].Status != "True" || node.Status.Conditions[0].Status != "True" {
		t.Fatalf("got %v from %v", conditions, node.Status.Conditions)
	}
	node.Status.Conditions = conditions
	if _, changed := unknownConditions(node, noon.Add(time.Minute)); changed {
		t.Error("an Unknown node was marked again")
	}
}

func TestTolerationEnd(t *testing.T) {
	const never = time.Duration(-1)
	taint := timedTaint{corev1.Taint{Key: "k", Value: "v", Effect: corev1.TaintEffectNoExecute}, noon}
	for _, test := range []struct {
		name       string
		toleration corev1.Toleration
		arrived    time.Duration
		want       time.Duration
	}{
		{"another value", corev1.Toleration{Key: "k", Value: "w"}, -time.Hour, 0},
		{"another effect", corev1.Toleration{Key: "k", Value: "v", Effect: corev1.TaintEffectNoSchedule}, -time.Hour, 0},
		{"for ever", corev1.Toleration{Operator: "Exists"}, -time.Hour, never},
		{"five seconds", corev1.Toleration{Key: "k", Value: "v", TolerationSeconds: new(int64(5))}, -time.Hour, 5 * time.Second},
		{"from a later arrival", corev1.Toleration{Key: "k", Value: "v", TolerationSeconds: new(int64(5))}, time.Minute, 66 * time.Second},
		{"negative", corev1.Toleration{Key: "k", Value: "v", TolerationSeconds: new(int64(math.MinInt64))}, -time.Hour, 0},
		{"huge", corev1.Toleration{Key: "k", Value: "v", TolerationSeconds: new(int64(math.MaxInt64))}, -time.Hour, math.MaxInt32 * time.Second},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{test.toleration}}}
		pod.CreationTimestamp = metav1.NewTime(noon.Add(test.arrived))
		got := never
		if end, limited := tolerationEnd(pod, taint); limited {
			got = end.Sub(noon)
		}
		if got != test.want {
			t.Errorf("%s: ends after %v, want %v", test.name, got, test.want)
		}
	}
}

func TestWholeSecondsNeverShortenAToleration(t *testing.T) {
	taints := []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.NewTime(noon))}, {Key: "other", Effect: corev1.TaintEffectNoSchedule}}
	added := noon.Add(900 * time.Millisecond)
	witnessed := timeTaints(taints, nil, added, true)
	for name, test := range map[string]struct {
		got  []timedTaint
		want time.Time
	}{
		"witnessed":              {witnessed, added},
		"seen again":             {timeTaints(taints, witnessed, added.Add(time.Minute), true), added},
		"found by a new leader":  {timeTaints(taints, nil, added.Add(time.Minute), false), noon.Add(time.Second)},
		"dated by a clock ahead": {timeTaints(taints, nil, noon.Add(-time.Hour), false), noon.Add(-time.Hour)},
	} {
		if len(test.got) != 1 || !test.got[0].since.Equal(test.want) {
			t.Errorf("%s: got %v, want one taint since %v", name, test.got, test.want)
		}
	}
}
