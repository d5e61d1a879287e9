package integration

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAutoscalerScalesUpAndDown(t *testing.T) {
	e := shared(t)
	e.kubectl("apply", "-f", "../../examples/autoscaler.yaml")
	state := func() string {
		hpa, err := e.client.AutoscalingV2().HorizontalPodAutoscalers(e.ns).Get(e.ctx, "busy", metav1.GetOptions{})
		must(t, err)
		text := fmt.Sprint(hpa.Status.CurrentReplicas)
		for _, metric := range hpa.Status.CurrentMetrics {
			if metric.Resource != nil {
				text += fmt.Sprintf(" %d%%", *metric.Resource.Current.AverageUtilization)
			}
		}
		for _, condition := range hpa.Status.Conditions {
			text += " " + condition.Reason
		}
		return text
	}
	e.awaitText("scaling up", "5 100% ReadyForNewScale ValidMetricFound TooManyReplicas", state)
	if event := e.awaitReason("SuccessfulRescale"); event.Message != "New size: 2; reason: cpu resource utilization (percentage of request) above target" {
		t.Errorf("the first Event says: %s", event.Message)
	}
	e.kubectl("patch", "deployment", "busy", "-p", `{"spec":{"template":{"metadata":{"annotations":{"skiff.dev/cpu":"5m"}}}}}`)
	e.awaitText("scaling down", "1 5% ReadyForNewScale ValidMetricFound DesiredWithinRange", state)
	e.kubectl("delete", "deployment", "busy")
	if event := e.awaitReason("FailedGetScale"); !strings.Contains(event.Message, `"busy" not found`) {
		t.Errorf("with no target, the Event says: %s", event.Message)
	}
}
