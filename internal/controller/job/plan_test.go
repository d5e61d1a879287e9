package job

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// world is a Job and its pods, in a cluster that loses writes.
type world struct {
	job     *batchv1.Job
	pods    []*corev1.Pod
	now     time.Time
	created int
}

func newWorld(spec batchv1.JobSpec) *world {
	spec.Parallelism, spec.BackoffLimit = cmp.Or(spec.Parallelism, new(int32(1))), cmp.Or(spec.BackoffLimit, new(int32(1000)))
	return &world{job: &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "work"}, Spec: spec}, now: time.Unix(1e9, 0)}
}

// pass plans as a new leader would, and carries out the writes that commit says.
func (w *world) pass(commit func() bool) plan {
	var members []*member
	for _, pod := range w.pods {
		if f, matters := read(pod); matters {
			members = append(members, &member{Facts: f, Pod: pod})
		}
	}
	slices.SortStableFunc(members, func(a, b *member) int { return cmp.Compare(a.Facts.index, b.Facts.index) })
	p := planner{w.now, timings.Lab.JobRetry, &streak{}, 500}.plan(w.job, members)
	each := func(members []*member, change func(*corev1.Pod)) {
		for _, m := range members {
			if commit() {
				change(m.Pod)
			}
		}
	}
	each(p.track, func(pod *corev1.Pod) { pod.Finalizers = []string{batchv1.JobTrackingFinalizer} })
	each(p.untrack, func(pod *corev1.Pod) { pod.Finalizers = nil })
	each(p.remove, func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: w.now} })
	for _, attempt := range p.create {
		if commit() {
			w.created++
			pod := newPod(w.job, attempt)
			pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprint(w.created)), metav1.NewTime(w.now)
			w.pods = append(w.pods, pod)
		}
	}
	if commit() {
		w.job.Status = p.status
	}
	return p
}

func always() bool { return true }

func TestCountsStayExact(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		spec := batchv1.JobSpec{Completions: new(1 + random.Int32N(12)), Parallelism: new(1 + random.Int32N(5))}
		if seed%3 > 0 {
			spec.CompletionMode = new(batchv1.IndexedCompletion)
		}
		if seed%3 == 2 {
			spec.BackoffLimitPerIndex = new(int32(1))
		}
		w, mostly := newWorld(spec), func() bool { return random.IntN(3) > 0 }
		var won, lost int32
		losses := map[int]int{}
		for round := 0; Outcome(w.job) == nil; round++ {
			if round > 2000 {
				t.Fatalf("seed %d: the Job never ends: %+v", seed, w.job.Status)
			}
			w.now = w.now.Add(2 * time.Second)
			w.pass(mostly)
			var running int32
			for _, pod := range w.pods {
				if podfacts.Finished(pod) {
					continue
				}
				running++
				switch f, _ := read(pod); random.IntN(5) {
				case 0, 1:
					pod.Status.Phase, won = corev1.PodSucceeded, won+1
				case 2:
					pod.Status.Phase, lost = corev1.PodFailed, lost+1
					if losses[f.index]++; spec.BackoffLimitPerIndex != nil && losses[f.index] > 2 {
						t.Fatalf("seed %d: index %d was retried twice", seed, f.index)
					}
				}
			}
			if running > *spec.Parallelism || won > *spec.Completions {
				t.Fatalf("seed %d: %d pods run and %d succeeded", seed, running, won)
			}
			w.pods = slices.DeleteFunc(w.pods, func(pod *corev1.Pod) bool { return podfacts.Finished(pod) && !tracked(pod) && mostly() })
		}
		status := w.job.Status
		givenUp := parseIndexes(*cmp.Or(status.FailedIndexes, new("")), 100).count()
		if status.Succeeded != won || status.Failed != lost || int(won)+givenUp != int(*spec.Completions) || slices.ContainsFunc(w.pods, tracked) {
			t.Fatalf("seed %d: %d pods succeeded and %d failed, but the status is %+v", seed, won, lost, status)
		}
	}
}

func TestWhatFollowsTheFirstPod(t *testing.T) {
	exit := func(code int32) corev1.PodStatus {
		ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}
		return corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{State: ended}}}
	}
	unless1 := func(action batchv1.PodFailurePolicyAction) *batchv1.PodFailurePolicy {
		codes := &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpNotIn, Values: []int32{1}}
		return &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{Action: action, OnExitCodes: codes}}}
	}
	onFailure := corev1.PodTemplateSpec{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyOnFailure}}
	for name, c := range map[string]struct {
		spec    batchv1.JobSpec
		status  corev1.PodStatus
		deleted bool
		want    string
	}{
		"a failure is retried":       {status: exit(1), want: "created=2 failed=1"},
		"but not past the limit":     {spec: batchv1.JobSpec{BackoffLimit: new(int32(0))}, status: exit(1), want: "created=1 failed=1 BackoffLimitExceeded"},
		"an ignored one is free":     {spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), PodFailurePolicy: unless1("Ignore")}, status: exit(2), want: "created=2 failed=0"},
		"a rule that does not match": {spec: batchv1.JobSpec{PodFailurePolicy: unless1("FailJob")}, status: exit(1), want: "created=2 failed=1"},
		"a rule that fails an index": {spec: batchv1.JobSpec{
			PodFailurePolicy: unless1("FailIndex"), CompletionMode: new(batchv1.IndexedCompletion), Completions: new(int32(3)),
			BackoffLimitPerIndex: new(int32(5)), MaxFailedIndexes: new(int32(0)),
		}, status: exit(2), want: "created=1 failed=1 MaxFailedIndexesExceeded"},
		"restarts count": {
			spec:   batchv1.JobSpec{BackoffLimit: new(int32(2)), Template: onFailure},
			status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{RestartCount: 2}}}, want: "created=1 failed=1 BackoffLimitExceeded",
		},
		"a deleted pod is replaced": {deleted: true, want: "created=2 failed=1"},
		"or waited for":             {spec: batchv1.JobSpec{PodReplacementPolicy: new(batchv1.Failed)}, deleted: true, want: "created=1 failed=0"},
		"a work queue winds down":   {spec: batchv1.JobSpec{Parallelism: new(int32(3))}, status: corev1.PodStatus{Phase: corev1.PodSucceeded}, want: "created=3 failed=0"},
	} {
		w := newWorld(c.spec)
		w.pass(always)
		if w.pods[0].Status = c.status; c.deleted {
			w.pods[0].DeletionTimestamp = &metav1.Time{Time: w.now}
		}
		for range 6 {
			w.now = w.now.Add(time.Second)
			w.pass(always)
		}
		got := fmt.Sprintf("created=%d failed=%d", w.created, w.job.Status.Failed)
		if doom := doomed(&w.job.Status); doom != nil {
			got += " " + doom.Reason
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestIndexes(t *testing.T) {
	set := parseIndexes("0,2-4,8,11-40", 13).with(1, 7, 3)
	if got := fmt.Sprint(set, set.count(), set.has(4), set.has(5), slices.Collect(set.missing(14))); got != "0-4,7,8,11,12 9 true false [5 6 9 10 13]" {
		t.Error(got)
	}
}
