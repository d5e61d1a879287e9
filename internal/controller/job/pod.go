package job

import (
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

const (
	noIndex  = -1
	indexEnv = "JOB_COMPLETION_INDEX"
)

// stage is how far a pod has come.
type stage uint8

const (
	active      stage = iota // It runs, or is about to.
	terminating              // It was deleted, and may still run.
	succeeded
	failed // It failed, or was deleted and nothing waits for it to stop.
)

// facts is what the controller needs to know of a pod.
type facts struct {
	index int
	stage stage
	// tracked pods bear the finalizer: their ends are yet to be counted.
	tracked  bool
	ready    bool
	restarts int32
}

type member = owned.Member[facts]

// read leaves out the pods that succeeded and were counted, so a pass costs no more for
// a million completions than for five. Failed ones stay, to tell a new leader the backoff.
func read(pod *corev1.Pod) (f facts, matters bool) {
	f = facts{index: noIndex, tracked: tracked(pod)}
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		f.stage = succeeded
	case pod.Status.Phase == corev1.PodFailed || ptr.Deref(pod.DeletionGracePeriodSeconds, 1) == 0:
		f.stage = failed
	case pod.DeletionTimestamp != nil:
		f.stage = terminating
	default:
		f.ready = podfacts.Ready(pod)
		for _, container := range containersOf(pod) {
			f.restarts += container.RestartCount
		}
	}
	if text, indexed := pod.Annotations[batchv1.JobCompletionIndexAnnotation]; indexed {
		if index, err := strconv.Atoi(text); err == nil && index >= 0 {
			f.index = index
		}
	}
	return f, f.tracked || f.stage != succeeded
}

func containersOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return append(slices.Clip(pod.Status.ContainerStatuses), pod.Status.InitContainerStatuses...)
}

func tracked(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
}

// setTracked adds or removes the finalizer, unless the pod has changed. Every pod of a
// Job passes through here, and an update costs far less than a patch.
func setTracked(pod *corev1.Pod, track bool) client.Write {
	changed := *pod
	changed.Finalizers = slices.DeleteFunc(slices.Clone(pod.Finalizers), func(name string) bool { return name == batchv1.JobTrackingFinalizer })
	if track {
		changed.Finalizers = append(changed.Finalizers, batchv1.JobTrackingFinalizer)
	}
	return client.Update(api.Pods, &changed)
}

// endOf returns when a pod ended or was deleted, whichever came first.
func endOf(pod *corev1.Pod) time.Time {
	end := pod.CreationTimestamp.Time
	note := func(at metav1.Time) {
		if at.After(end) {
			end = at.Time
		}
	}
	for _, container := range containersOf(pod) {
		if state := container.State.Terminated; state != nil {
			note(state.FinishedAt)
		}
	}
	if ready := podfacts.Condition(&pod.Status, corev1.PodReady); ready != nil {
		note(ready.LastTransitionTime)
	}
	if pod.DeletionTimestamp != nil {
		deleted := pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
		if !podfacts.Finished(pod) || deleted.Before(end) {
			return deleted
		}
	}
	return end
}

// attempt is a pod to create. Its counts are of the failures of its index so far, and
// are kept only with backoffLimitPerIndex.
type attempt struct{ index, counted, ignored int }

func (a attempt) failures() int { return a.counted + a.ignored }

func attemptOf(m *member) attempt {
	counted, _ := strconv.Atoi(m.Pod.Annotations[batchv1.JobIndexFailureCountAnnotation]) // An absent count is zero.
	ignored, _ := strconv.Atoi(m.Pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation])
	return attempt{m.Facts.index, counted, ignored}
}

func newPod(job *batchv1.Job, a attempt) *corev1.Pod {
	pod := owned.NewPod(api.Jobs.Resource, job, &job.Spec.Template)
	if !tracked(pod) {
		pod.Finalizers = append(slices.Clip(pod.Finalizers), batchv1.JobTrackingFinalizer)
	}
	if a.index == noIndex {
		return pod
	}
	const longestPrefix = 58
	index := strconv.Itoa(a.index)
	pod.GenerateName = job.Name[:min(len(job.Name), longestPrefix-len(index)-2)] + "-" + index + "-"
	pod.Name, pod.Spec.Hostname = owned.RandomName(pod.GenerateName), job.Name+"-"+index
	metav1.SetMetaDataLabel(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, index)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, index)
	pod.Spec.InitContainers, pod.Spec.Containers = withIndexEnv(pod.Spec.InitContainers), withIndexEnv(pod.Spec.Containers)
	if job.Spec.BackoffLimitPerIndex != nil {
		pod.Annotations[batchv1.JobIndexFailureCountAnnotation] = strconv.Itoa(a.counted)
	}
	if a.ignored > 0 {
		pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation] = strconv.Itoa(a.ignored)
	}
	return pod
}

func withIndexEnv(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i, c := range containers {
		if !slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool { return env.Name == indexEnv }) {
			containers[i].Env = append(slices.Clip(c.Env), corev1.EnvVar{Name: indexEnv, ValueFrom: &corev1.EnvVarSource{
				FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.labels['" + batchv1.JobCompletionIndexAnnotation + "']"},
			}})
		}
	}
	return containers
}
