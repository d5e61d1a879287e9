package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
	"github.com/skiff-k8s/skiff/skifftest"
)

const (
	exitsWith3  = "skiff.dev/exit-code: '3'"
	runsForever = "skiff.dev/run-time: forever"
	jobEnding   = "{.status.conditions[*].type} {.status.conditions[*].reason} succeeded={.status.succeeded} failed={.status.failed}"
)

func (w workloads) putJob(spec, script string) {
	w.t.Helper()
	w.apply(fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: work}, spec: {%s, %s}}", w.podTemplate("work", script, "restartPolicy: Never"), spec))
}

func TestJobExampleRunsEachIndexOnce(t *testing.T) {
	w := workloads{shared(t)}
	w.kubectl("apply", "-f", "../../examples/job.yaml")
	w.kubectl("wait", "job/render", "--for=condition=Complete", "--timeout="+patience.String())
	w.await("job/render", "{.status.completedIndexes} {.status.succeeded}", "0-5 6")
	w.await("pods", "{.items[*].spec.hostname}", "render-0 render-1 render-2 render-3 render-4 render-5")
	w.patchSpec("job/render", `{"ttlSecondsAfterFinished":1}`)
	w.await("jobs,pods", listedNames, "")
}

func TestJobEndsAsItsPoliciesSay(t *testing.T) {
	for reason, c := range map[string]struct{ spec, script, counts string }{
		"DeadlineExceeded": {"activeDeadlineSeconds: 2", runsForever, "succeeded= failed=1"},
		"PodFailurePolicy": {"podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [3]}}]}", exitsWith3, "succeeded= failed=1"},
		"FailedIndexes":    {"completionMode: Indexed, completions: 2, parallelism: 2, backoffLimitPerIndex: 1", exitsWith3, "succeeded= failed=4"},
		"SuccessPolicy": {"completionMode: Indexed, completions: 9, parallelism: 1, successPolicy: {rules: [{succeededCount: 2}]}",
			"", "succeeded=2 failed="},
	} {
		t.Run(reason, func(t *testing.T) {
			w, conditions := workloads{shared(t)}, "FailureTarget Failed"
			if reason == "SuccessPolicy" {
				conditions = "SuccessCriteriaMet Complete"
			}
			w.putJob(c.spec, c.script)
			w.await("job/work", jobEnding, strings.Join([]string{conditions, reason, reason, c.counts}, " "))
			w.await("pods", "{.items[*].metadata.finalizers}", "")
		})
	}
}

func TestJobBacksOffAndGivesUp(t *testing.T) {
	w := workloads{shared(t)}
	w.putJob("backoffLimit: 3", exitsWith3)
	w.await("job/work", jobEnding, "FailureTarget Failed BackoffLimitExceeded BackoffLimitExceeded succeeded= failed=4")
	w.awaitReason("BackoffLimitExceeded")
	pods, err := w.client.CoreV1().Pods(w.ns).List(w.ctx, metav1.ListOptions{})
	must(t, err)
	must(t, wantCount("pods", len(pods.Items), 4))
	var created []int64
	for _, pod := range pods.Items {
		created = append(created, pod.CreationTimestamp.Unix())
	}
	slices.Sort(created)
	for i, delay := range []int64{1, 2, 4} {
		if gap := created[i+1] - created[i]; gap < delay {
			t.Errorf("retry %d came after %d s, want %d s", i+1, gap, delay)
		}
	}
}

func TestSuspendingAJobIsNoFailureButDeletingItsPodIs(t *testing.T) {
	w := workloads{shared(t)}
	const state = "{.status.conditions[*].reason} ready={.status.ready} failed={.status.failed}"
	w.putJob("parallelism: 2, suspend: true, podReplacementPolicy: Failed", runsForever+", skiff.dev/stop-time: 500ms")
	for range 2 {
		w.await("job/work", state, "JobSuspended ready=0 failed=")
		w.await("pods", listedNames, "")
		w.patchSpec("job/work", `{"suspend":false}`)
		w.await("job/work", state, "JobResumed ready=2 failed=")
		w.patchSpec("job/work", `{"suspend":true}`)
	}
	w.await("pods", listedNames, "")
	w.patchSpec("job/work", `{"suspend":false}`)
	w.await("job/work", state, "JobResumed ready=2 failed=")
	w.kubectl("delete", "pod", w.read("pods", "{.items[0].metadata.name}"), "--force")
	w.await("job/work", state, "JobResumed ready=2 failed=1")

	w.kubectl("delete", "job/work", "--cascade=orphan")
	w.await("pods", "{.items[*].status.phase}{.items[*].metadata.finalizers}", "Running Running")
}

func TestJobOfAnotherManagerIsLeftAlone(t *testing.T) {
	w := workloads{shared(t)}
	w.putJob("managedBy: example.test/queue", "")
	throughout(t, time.Second, "the Job should have no status", func() error { return wantCount("bytes", len(w.read("job/work", "{.status}")), len("{}")) })
}

func TestJobCountsExactlyAcrossFailovers(t *testing.T) {
	w := workloads{start(t, skifftest.Options{Members: 1})}
	w.putJob("completions: 200, parallelism: 10", "skiff.dev/run-time: 100ms")
	for _, progress := range []int32{20, 70, 120} {
		eventually(t, "progress", func() error {
			must(t, w.client.CoreV1().Pods(w.ns).DeleteCollection(w.ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "status.phase=Succeeded"}))
			job, err := w.client.BatchV1().Jobs(w.ns).Get(w.ctx, "work", metav1.GetOptions{})
			must(t, err)
			return wantCount("successes", int(min(job.Status.Succeeded, progress)), int(progress))
		})
		w.Start(w.Kill("controller-manager/leader"))
	}
	w.await("job/work", jobEnding, "SuccessCriteriaMet Complete CompletionsReached CompletionsReached succeeded=200 failed=")
	must(t, wantCount("pods ever created", w.podsEverCreated(), 200))
}

func (w workloads) putCronJob(spec, jobSpec, script string) {
	w.t.Helper()
	w.apply(fmt.Sprintf("{apiVersion: batch/v1, kind: CronJob, metadata: {name: tick}, spec: {schedule: '@every 1s', jobTemplate: {spec: {%s, %s}}, %s}}",
		w.podTemplate("tick", script, "restartPolicy: Never"), jobSpec, spec))
}

// jobsEverCreated returns their names in order, and the most that existed at once.
func (w workloads) jobsEverCreated() (names []string, peak int) {
	existing := 0
	for _, change := range w.recordedChanges() {
		switch {
		case change.Resource != api.Jobs.Name || change.Namespace != w.ns:
		case change.Type == skiffv1.Change_TYPE_ADDED:
			names, existing = append(names, change.Name), existing+1
		case change.Type == skiffv1.Change_TYPE_DELETED:
			existing--
		}
		peak = max(peak, existing)
	}
	return names, peak
}

func (w workloads) awaitJobsCreated(n int) {
	w.t.Helper()
	eventually(w.t, "Jobs", func() error {
		names, _ := w.jobsEverCreated()
		return wantCount("Jobs", min(len(names), n), n)
	})
}

func TestCronJobExampleRuns(t *testing.T) {
	w := workloads{shared(t)}
	w.kubectl("apply", "-f", "../../examples/cronjob.yaml")
	w.kubectl("wait", "cronjob/report", "--for=jsonpath={.status.lastSuccessfulTime}", "--timeout="+patience.String())
	w.awaitReason("SawCompletedJob")
}

func TestCronJobKeepsItsPolicies(t *testing.T) {
	t.Run("Forbid", func(t *testing.T) {
		w := workloads{shared(t)}
		w.putCronJob("concurrencyPolicy: Forbid", "", runsForever)
		w.awaitReason("JobAlreadyActive")
		names, _ := w.jobsEverCreated()
		must(t, wantCount("Jobs", len(names), 1))
	})
	t.Run("Replace", func(t *testing.T) {
		w := workloads{shared(t)}
		w.putCronJob("concurrencyPolicy: Replace", "", runsForever)
		w.awaitJobsCreated(3)
		_, peak := w.jobsEverCreated()
		must(t, wantCount("Jobs at once", peak, 1))
	})
	t.Run("history and suspend", func(t *testing.T) {
		w := workloads{shared(t)}
		w.putCronJob("successfulJobsHistoryLimit: 2", "", "")
		w.awaitJobsCreated(3)
		w.patchSpec("cronjob/tick", `{"suspend":true}`)
		w.await("jobs", "{.items[*].status.succeeded}", "1 1")
		before, _ := w.jobsEverCreated()
		throughout(t, 1500*time.Millisecond, "no tick should fire", func() error {
			names, _ := w.jobsEverCreated()
			return wantCount("Jobs", len(names), len(before))
		})
	})
}

func TestCronJobFiresOnceAcrossFailovers(t *testing.T) {
	w := workloads{start(t, skifftest.Options{Members: 1})}
	w.putCronJob("", "ttlSecondsAfterFinished: 0", "")
	jobs := w.client.BatchV1().Jobs(w.ns)
	for range 4 {
		leader := w.Leader("controller-manager")
		now, err := jobs.List(w.ctx, metav1.ListOptions{})
		must(t, err)
		watch, err := jobs.Watch(w.ctx, metav1.ListOptions{ResourceVersion: now.ResourceVersion, TimeoutSeconds: new(int64(patience.Seconds()))})
		must(t, err)
		for event := range watch.ResultChan() {
			if event.Type == "ADDED" {
				w.Kill(leader)
				_ = jobs.Delete(w.ctx, event.Object.(*batchv1.Job).Name, metav1.DeleteOptions{}) // Its TTL may have been faster.
				watch.Stop()
				break
			}
		}
		w.Start(leader)
	}
	names, _ := w.jobsEverCreated()
	w.awaitJobsCreated(len(names) + 2)
	names, _ = w.jobsEverCreated()
	if distinct := slices.Compact(slices.Sorted(slices.Values(names))); len(distinct) != len(names) {
		t.Errorf("a tick got two Jobs: %v", names)
	}
}
