package autoscaler

import (
	"strconv"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

var began = time.Unix(10_000, 0)

// fleet makes a pod that requests 100m for each word: its use, "?" for no sample, or "!USE" if it is not ready.
func fleet(words string) (pods []*corev1.Pod, read sample) {
	read.usage = map[string]*metricsv1beta1.PodMetrics{}
	cpu := func(amount string) corev1.ResourceList { return corev1.ResourceList{"cpu": resource.MustParse(amount)} }
	for i, word := range strings.Fields(words) {
		ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
		use, unready := strings.CutPrefix(word, "!")
		if unready {
			ready.Status = corev1.ConditionFalse
		}
		pods = append(pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: cpu("100m")}}}},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &metav1.Time{Time: began}, Conditions: []corev1.PodCondition{ready}},
		})
		if use != "?" {
			read.usage[pods[i].Name] = &metricsv1beta1.PodMetrics{Containers: []metricsv1beta1.ContainerMetrics{{Name: "main", Usage: cpu(use + "m")}}}
		}
	}
	return pods, read
}

func onCPU(target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: "cpu", Target: target}}
}

func TestDecide(t *testing.T) {
	half := onCPU(autoscalingv2.MetricTarget{AverageUtilization: new(int32(50))})
	average := onCPU(autoscalingv2.MetricTarget{AverageValue: new(resource.MustParse("20m"))})
	external := autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType}
	memory := onCPU(half.Resource.Target)
	memory.Resource.Name = "memory"
	const undecided = -1
	type metrics = []autoscalingv2.MetricSpec
	for name, test := range map[string]struct {
		metrics metrics
		pods    string
		want    int32
	}{
		"on target":                         {metrics{half}, "40 60", 2},
		"at the edge of the tolerance":      {metrics{half}, "55 55", 2},
		"past it":                           {metrics{half}, "56 56", 3},
		"an exact multiple":                 {metrics{half}, "100 100 100", 6},
		"at most twice as many":             {metrics{half}, "900 900 900", 6},
		"maxReplicas":                       {metrics{half}, "900 900 900 900 900", 8},
		"down":                              {metrics{half}, "20 20 20 20", 2},
		"minReplicas":                       {metrics{half}, "0 0 0", 2},
		"below minReplicas":                 {metrics{half}, "?", 2},
		"scaled to zero":                    {metrics{half}, "", 0},
		"an average value":                  {metrics{average}, "30 30", 3},
		"the highest metric wins":           {metrics{half, average}, "30 30", 3},
		"a starting pod counts as idle":     {metrics{half}, "100 !900", 2},
		"a silent pod is idle going up":     {metrics{half}, "100 100 ?", 4},
		"and busy going down":               {metrics{half}, "0 0 0 0 ? ?", 4},
		"assumptions never turn it around":  {metrics{half}, "40 ? ?", 3},
		"no samples":                        {metrics{half}, "? ?", undecided},
		"no request":                        {metrics{memory}, "1 1", undecided},
		"an unknown metric allows going up": {metrics{external, half}, "100 100", 4},
		"but not down":                      {metrics{external, half}, "1 1 1", undecided},
	} {
		pods, read := fleet(test.pods)
		d := newDecision(&autoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{MinReplicas: new(int32(2)), MaxReplicas: 8, Metrics: test.metrics}}, began)
		got := int32(undecided)
		if d.decide(int32(len(pods)), pods, read, behavior{}, &history{}) {
			got = d.status.DesiredReplicas
		}
		if got != test.want || got == undecided && len(d.warnings) == 0 {
			t.Errorf("%s: got %d, want %d (%v)", name, got, test.want, d.warnings)
		}
	}
}

func TestBehavior(t *testing.T) {
	rules := func(window int32, choice autoscalingv2.ScalingPolicySelect) autoscalingv2.HPAScalingRules {
		return autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: &window, SelectPolicy: &choice, Policies: []autoscalingv2.HPAScalingPolicy{
			{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 20}, {Type: autoscalingv2.PercentScalingPolicy, Value: 10, PeriodSeconds: 20},
		}}
	}
	// Each case starts at 80 replicas, and makes a proposal every ten seconds.
	for name, test := range map[string]struct {
		behavior        behavior
		proposals, want []int32
	}{
		"down only after the calm": {behavior{calm: 25 * time.Second}, []int32{80, 10, 30, 10, 10, 10}, []int32{80, 80, 80, 30, 30, 10}},
		"the larger policy":        {behavior{up: rules(0, "Max"), down: rules(0, "Max")}, []int32{10, 10, 10, 10}, []int32{72, 72, 64, 64}},
		"the smaller policy":       {behavior{up: rules(0, "Min"), down: rules(0, "Min")}, []int32{99, 99, 99, 99}, []int32{84, 84, 88, 88}},
		"disabled":                 {behavior{up: rules(0, "Max"), down: rules(0, "Disabled")}, []int32{10, 99}, []int32{80, 88}},
		"a window for going up":    {behavior{up: rules(15, "Max"), down: rules(0, "Max")}, []int32{80, 99, 82, 99, 99}, []int32{80, 80, 82, 82, 91}},
	} {
		replicas, past := int32(80), &history{}
		for i, proposal := range test.proposals {
			d := newDecision(&autoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{MinReplicas: new(int32(1)), MaxReplicas: 100}}, began.Add(time.Duration(i)*10*time.Second))
			next := d.restrain(replicas, proposal, test.behavior, past)
			past.changed(next-replicas, d.now)
			if replicas = next; next != test.want[i] {
				t.Errorf("%s: step %d: got %d, want %d", name, i, next, test.want[i])
			}
		}
	}
}
