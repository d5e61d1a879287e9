package job

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// judge returns the action of the first rule that matches a failed pod, and why it did.
func judge(policy *batchv1.PodFailurePolicy, pod *corev1.Pod) (action batchv1.PodFailurePolicyAction, why string) {
	if policy == nil {
		return batchv1.PodFailurePolicyActionCount, ""
	}
	for i, rule := range policy.Rules {
		if what := matchRule(rule, pod); what != "" {
			return rule.Action, fmt.Sprintf("%s matching %s rule at index %d", what, rule.Action, i)
		}
	}
	return batchv1.PodFailurePolicyActionCount, ""
}

func matchRule(rule batchv1.PodFailurePolicyRule, pod *corev1.Pod) (what string) {
	if codes := rule.OnExitCodes; codes != nil {
		for _, container := range containersOf(pod) {
			end := container.State.Terminated
			if end == nil || end.ExitCode == 0 || ptr.Deref(codes.ContainerName, container.Name) != container.Name {
				continue
			}
			if slices.Contains(codes.Values, end.ExitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
				return fmt.Sprintf("Container %s for pod %s/%s failed with exit code %d", container.Name, pod.Namespace, pod.Name, end.ExitCode)
			}
		}
	}
	for _, pattern := range rule.OnPodConditions {
		if condition := podfacts.Condition(&pod.Status, pattern.Type); condition != nil && condition.Status == pattern.Status {
			return fmt.Sprintf("Pod %s/%s has condition %s", pod.Namespace, pod.Name, pattern.Type)
		}
	}
	return ""
}

// metSuccessRule returns the position of the first rule that the completed indexes meet, or -1.
func metSuccessRule(policy *batchv1.SuccessPolicy, completed indexes, completions int) int {
	if policy == nil || len(completed) == 0 {
		return -1
	}
	return slices.IndexFunc(policy.Rules, func(rule batchv1.SuccessPolicyRule) bool {
		among := indexes{{0, completions - 1}}
		if rule.SucceededIndexes != nil {
			among = parseIndexes(*rule.SucceededIndexes, completions)
		}
		have := among.count() + completed.count() - among.union(completed).count()
		return have > 0 && have >= int(ptr.Deref(rule.SucceededCount, int32(among.count())))
	})
}

// streak is a Job's pod failures since its last success. Seeing a pod again changes nothing.
type streak struct {
	success, failure time.Time
	failures         map[types.UID]time.Time
}

func (s *streak) sawSuccess(at time.Time) {
	if !at.After(s.success) {
		return
	}
	s.success = at
	for uid, failure := range s.failures {
		if failure.Before(at) {
			delete(s.failures, uid)
		}
	}
}

func (s *streak) sawFailure(pod *corev1.Pod) {
	const enough = 32 // to reach any longest delay
	if _, known := s.failures[pod.UID]; known {
		return
	}
	at := endOf(pod)
	if at.After(s.failure) {
		s.failure = at
	}
	if !at.Before(s.success) && len(s.failures) < enough {
		if s.failures == nil {
			s.failures = map[types.UID]time.Time{}
		}
		s.failures[pod.UID] = at
	}
}

// retryAt is the earliest time for a further pod.
func (s *streak) retryAt(backoff timings.Backoff) time.Time {
	if len(s.failures) == 0 {
		return time.Time{}
	}
	return s.failure.Add(backoff.After(len(s.failures)))
}
