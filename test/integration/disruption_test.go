package integration

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

func (s site) evictVia(client *kubernetes.Clientset, pod string, options *metav1.DeleteOptions) error {
	return client.CoreV1().Pods(s.ns).EvictV1(s.ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: pod}, DeleteOptions: options})
}

// awaitBudget waits for a budget's expected, healthy, desired and allowed pods, and the evictions under way.
func (s site) awaitBudget(name, want string) {
	s.t.Helper()
	s.awaitText("budget "+name, want, func() string {
		pdb, err := s.client.PolicyV1().PodDisruptionBudgets(s.ns).Get(s.ctx, name, metav1.GetOptions{})
		must(s.t, err)
		return fmt.Sprint(pdb.Status.ExpectedPods, pdb.Status.CurrentHealthy, pdb.Status.DesiredHealthy, pdb.Status.DisruptionsAllowed, len(pdb.Status.DisruptedPods))
	})
}

func TestConcurrentEvictionsKeepToTheBudget(t *testing.T) {
	// Without its account no pod is replaced, so the budget is never refilled.
	e := shared(t)
	e.kubectl("create", "serviceaccount", "robot")
	s := newSite(e, 30, func(spec *appsv1.DeploymentSpec) { spec.Template.Spec.ServiceAccountName = "robot" })
	s.awaitRollout("1=30")
	s.kubectl("delete", "serviceaccount", "robot")
	s.kubectl("create", "pdb", "web", "--selector=app=web", "--max-unavailable=33%")
	s.awaitBudget("web", "30 30 20 10 0")

	var evicted atomic.Int32
	var evictions sync.WaitGroup
	for i, pod := range s.podList().Items {
		client := clientset(t, s.ConfigFor(fmt.Sprint("apiserver-", i%3+1)))
		evictions.Go(func() {
			if err := s.evictVia(client, pod.Name, nil); err == nil {
				evicted.Add(1)
			} else if !apierrors.IsTooManyRequests(err) || !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
				t.Errorf("evict %s: %v", pod.Name, err)
			}
		})
	}
	evictions.Wait()
	if evicted.Load() != 10 {
		t.Errorf("%d evictions succeeded, want 10", evicted.Load())
	}
	s.awaitBudget("web", "30 20 20 0 0")
}

func TestEvictionRules(t *testing.T) {
	s := site{shared(t)}
	for name, wait := range map[string]string{"a": "0s", "b": "0s", "sick": "never"} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: siteLabels, Annotations: map[string]string{
			"skiff.dev/ready-after": wait, "skiff.dev/stop-time": "3s",
		}}, Spec: siteTemplate().Spec}
		_, err := s.client.CoreV1().Pods(s.ns).Create(s.ctx, pod, metav1.CreateOptions{})
		must(t, err)
	}
	s.kubectl("wait", "pod/sick", "--for=jsonpath={.status.phase}=Running")
	s.kubectl("create", "pdb", "web", "--selector=app=web", "--min-available=3")
	s.awaitBudget("web", "3 2 3 0 0")
	expect := func(what, pod string, options *metav1.DeleteOptions, is func(error) bool) {
		t.Helper()
		if err := s.evictVia(s.client, pod, options); !is(err) {
			t.Fatalf("%s: %v", what, err)
		}
	}
	allowed := func(err error) bool { return err == nil }
	expect("an unready pod, while the budget is not met", "sick", nil, apierrors.IsTooManyRequests)
	expect("a missing pod", "nobody", nil, apierrors.IsNotFound)

	s.kubectl("patch", "pdb", "web", "-p", `{"spec":{"minAvailable":1}}`)
	s.awaitBudget("web", "3 2 1 1 0")
	expect("a dry run", "a", &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}, allowed)
	expect("another pod's UID", "a", metav1.NewPreconditionDeleteOptions("other"), apierrors.IsConflict)
	s.kubectl("create", "pdb", "second", "--selector=app=web", "--min-available=1")
	expect("two budgets", "a", nil, apierrors.IsInternalError)
	s.kubectl("delete", "pdb", "second")
	expect("an unready pod, once it is met", "sick", nil, allowed)
	expect("the one disruption, which none of these used up", "b", nil, allowed)
	b, err := s.client.CoreV1().Pods(s.ns).Get(s.ctx, "b", metav1.GetOptions{})
	must(t, err)
	if podfacts.Condition(&b.Status, corev1.DisruptionTarget) == nil || b.DeletionTimestamp == nil {
		t.Errorf("the evicted pod has conditions %v", b.Status.Conditions)
	}
	expect("a terminating pod", "b", nil, allowed)
	expect("the last pod", "a", nil, apierrors.IsTooManyRequests)
}

func TestBudgetExampleEvictsOneAtATime(t *testing.T) {
	s := site{shared(t)}
	s.kubectl("apply", "-f", "../../examples/disruption-budget.yaml")
	s.awaitBudget("shop", "6 6 5 1 0")
	victims := s.podList().Items[:2]
	s.eachPodState(func() {
		for _, pod := range victims {
			eventually(t, "an eviction", func() error { return s.evictVia(s.client, pod.Name, nil) })
		}
	}, func(pods map[string]*corev1.Pod) {
		serving := slices.DeleteFunc(slices.Collect(maps.Values(pods)), func(pod *corev1.Pod) bool { return !podfacts.Active(pod) || !podfacts.Ready(pod) })
		if len(serving) < 5 {
			t.Fatalf("only %d pods serve", len(serving))
		}
	})
}

func TestBudgetRefillsWhenAPodReturnsUnderItsName(t *testing.T) {
	s := site{shared(t)}
	_, err := s.client.AppsV1().StatefulSets(s.ns).Create(s.ctx, &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       appsv1.StatefulSetSpec{Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: siteLabels}, Template: siteTemplate()},
	}, metav1.CreateOptions{})
	must(t, err)
	s.kubectl("create", "pdb", "web", "--selector=app=web", "--max-unavailable=1")
	for range 5 {
		s.awaitBudget("web", "2 2 1 1 0")
		must(t, s.evictVia(s.client, "web-1", nil))
	}
}
