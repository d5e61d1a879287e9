package scheduler

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
)

const (
	reasonFailed = "FailedScheduling"
	// Telling pods why they wait must not hold up those that can run, so only a few
	// status writes are under way while any binding is.
	maxReports              = 128
	maxReportsWhileBindings = 4
)

// setStatus notes what a waiting pod's status should say. An empty message leaves its conditions alone.
func (t *tenure) setStatus(e *entry, message, nominated string) {
	e.message, e.nominated = message, nominated
	t.noteStatus(e)
}

func (t *tenure) noteStatus(e *entry) {
	if !e.toReport && e.needsReport() {
		e.toReport, t.toReport = true, append(t.toReport, e)
	}
}

// needsReport waits for the cache to move past the version that the last write was
// conditional on. It will, whether that write won or lost.
func (e *entry) needsReport() bool {
	return !e.done && !e.binding && e.reportedOn != api.VersionOf(e.Object) &&
		(e.hasNews() || e.nominated != e.Object.Status.NominatedNodeName)
}

func (e *entry) hasNews() bool {
	told := podfacts.Condition(&e.Object.Status, corev1.PodScheduled)
	return e.message != "" && (told == nil || told.Message != e.message)
}

func (t *tenure) sendReports() {
	limit := maxReports
	if t.bindings > 0 {
		limit = maxReportsWhileBindings
	}
	for len(t.toReport) > 0 && t.reports < limit {
		e := t.toReport[0]
		t.toReport[0], t.toReport, e.toReport = nil, t.toReport[1:], false
		if e.needsReport() {
			t.report(e)
		}
	}
}

// report is conditional on the pod's version, so it cannot land on a pod that has been bound since.
func (t *tenure) report(e *entry) {
	pod := &corev1.Pod{ObjectMeta: client.Identity(e.Object), Status: e.Object.Status}
	pod.Status.NominatedNodeName = e.nominated
	if e.hasNews() {
		podfacts.SetCondition(&pod.Status, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, ObservedGeneration: e.Object.Generation,
			Reason: corev1.PodReasonUnschedulable, Message: e.message,
		}, time.Now())
		t.tell(client.Warning(api.Pods.Resource, pod, reasonFailed, e.message))
	}
	e.reportedOn = api.VersionOf(pod)
	t.reports++
	t.write(e, client.UpdateStatus(api.Pods, pod), func(result client.Result) {
		if t.reports--; result.Err != nil && !apierrors.IsConflict(result.Err) && !e.done {
			t.backOff(e, "write the pod's status", result.Err, func() {
				e.reportedOn = 0
				t.noteStatus(e)
			})
		}
	})
}
