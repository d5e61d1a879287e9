package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/skifftest"
)

// site is a test's Deployment, named web.
type site struct{ *env }

var siteLabels = map[string]string{"app": "web"}

func siteTemplate() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: siteLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "example.test/web:1"}}},
	}
}

func newSite(e *env, replicas int32, adjust func(*appsv1.DeploymentSpec)) site {
	e.t.Helper()
	spec := appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: siteLabels}, Template: siteTemplate()}
	if adjust != nil {
		adjust(&spec)
	}
	_, err := e.client.AppsV1().Deployments(e.ns).Create(e.ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: spec}, metav1.CreateOptions{})
	must(e.t, err)
	return site{e}
}

func rollingBy(surge, unavailable int32) func(*appsv1.DeploymentSpec) {
	return func(spec *appsv1.DeploymentSpec) {
		spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable))}
	}
}

// awaitText waits until read returns want.
func (e *env) awaitText(what, want string, read func() string) {
	e.t.Helper()
	eventually(e.t, what, func() error {
		if got := read(); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

// awaitReason waits for an Event with that reason in the test's namespace, and returns it.
func (e *env) awaitReason(reason string) (event corev1.Event) {
	e.t.Helper()
	eventually(e.t, "an Event "+reason, func() error {
		list, err := e.client.CoreV1().Events(e.ns).List(e.ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
		if err != nil || len(list.Items) == 0 {
			return fmt.Errorf("none yet (%w)", err)
		}
		event = list.Items[0]
		return nil
	})
	return event
}

func (s site) get() *appsv1.Deployment {
	d, err := s.client.AppsV1().Deployments(s.ns).Get(s.ctx, "web", metav1.GetOptions{})
	must(s.t, err)
	return d
}

func (s site) change(spec string) {
	s.t.Helper()
	_, err := s.client.AppsV1().Deployments(s.ns).Patch(s.ctx, "web", types.StrategicMergePatchType, []byte(`{"spec":`+spec+`}`), metav1.PatchOptions{})
	must(s.t, err)
}

func (s site) setImage(tag string) {
	s.t.Helper()
	s.change(`{"template":{"spec":{"containers":[{"name":"web","image":"example.test/web:` + tag + `"}]}}}`)
}

func (s site) sets() []appsv1.ReplicaSet {
	list, err := s.client.AppsV1().ReplicaSets(s.ns).List(s.ctx, metav1.ListOptions{})
	must(s.t, err)
	return list.Items
}

func (s site) podList() *corev1.PodList {
	list, err := s.client.CoreV1().Pods(s.ns).List(s.ctx, metav1.ListOptions{})
	must(s.t, err)
	return list
}

// revisions lists the ReplicaSets as REVISION=REPLICAS.
func (s site) revisions() string {
	var all []string
	for _, rs := range s.sets() {
		all = append(all, fmt.Sprintf("%s=%d", rs.Annotations[api.AnnotationRevision], *rs.Spec.Replicas))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (s site) awaitCondition(kind appsv1.DeploymentConditionType, reason string) {
	s.t.Helper()
	s.awaitText("condition "+string(kind), reason, func() string {
		d := s.get()
		for _, condition := range d.Status.Conditions {
			if condition.Type == kind && d.Status.ObservedGeneration == d.Generation {
				return condition.Reason
			}
		}
		return ""
	})
}

// awaitRollout waits as kubectl does. The ReplicaSets must then be as wanted at once.
func (s site) awaitRollout(revisions string) {
	s.t.Helper()
	eventually(s.t, "the rollout", func() error {
		d := s.get()
		if want, status := *d.Spec.Replicas, d.Status; status.ObservedGeneration != d.Generation || status.Replicas != want || status.UpdatedReplicas != want || status.AvailableReplicas != want {
			return fmt.Errorf("generation %d has status %+v", d.Generation, status)
		}
		return nil
	})
	if got := s.revisions(); got != revisions {
		s.t.Fatalf("the rollout is complete with revisions %q, want %q", got, revisions)
	}
}

// eachPodState runs act, and then shows check every state that the pods were in meanwhile.
func (s site) eachPodState(act func(), check func(pods map[string]*corev1.Pod)) {
	s.t.Helper()
	before, pods := s.podList(), map[string]*corev1.Pod{}
	for _, pod := range before.Items {
		pods[pod.Name] = &pod
	}
	changes, err := s.client.CoreV1().Pods(s.ns).Watch(s.ctx, metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	must(s.t, err)
	defer changes.Stop()
	act()
	_, err = s.client.CoreV1().Pods(s.ns).Create(s.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "end"}, Spec: siteTemplate().Spec}, metav1.CreateOptions{})
	must(s.t, err)
	for change := range changes.ResultChan() {
		pod, ok := change.Object.(*corev1.Pod)
		if !ok {
			break
		}
		if pod.Name == "end" {
			return
		}
		if pods[pod.Name] = pod; change.Type == watch.Deleted {
			delete(pods, pod.Name)
		}
		check(pods)
	}
	s.t.Fatal("the watch ended early")
}

func TestRollingUpdateKeepsItsBounds(t *testing.T) {
	for _, bounds := range [][2]int32{{1, 0}, {0, 1}, {3, 2}} {
		t.Run(fmt.Sprintf("surge %d unavailable %d", bounds[0], bounds[1]), func(t *testing.T) {
			s := newSite(shared(t), 10, rollingBy(bounds[0], bounds[1]))
			s.awaitRollout("1=10")
			s.eachPodState(func() {
				s.setImage("2")
				s.awaitRollout("1=0 2=10")
			}, func(pods map[string]*corev1.Pod) {
				var active, ready int32
				for _, pod := range pods {
					if podfacts.Active(pod) {
						if active++; podfacts.Ready(pod) {
							ready++
						}
					}
				}
				if active > 10+bounds[0] || ready < 10-bounds[1] {
					t.Fatalf("%d pods, of which %d are ready", active, ready)
				}
			})
			if d := s.get(); d.Generation != 2 || d.Annotations[api.AnnotationRevision] != "2" {
				t.Errorf("generation %d, annotations %v", d.Generation, d.Annotations)
			}
		})
	}
}

func TestRecreateNeverRunsTwoVersions(t *testing.T) {
	s := newSite(shared(t), 3, func(spec *appsv1.DeploymentSpec) {
		spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		spec.Template.Annotations = map[string]string{"skiff.dev/stop-time": "400ms"}
	})
	s.awaitRollout("1=3")
	s.eachPodState(func() {
		s.setImage("2")
		s.awaitRollout("1=0 2=3")
	}, func(pods map[string]*corev1.Pod) {
		images := map[string]bool{}
		for _, pod := range pods {
			if !podfacts.Finished(pod) {
				images[pod.Spec.Containers[0].Image] = true
			}
		}
		if len(images) > 1 {
			t.Fatalf("running at once: %v", images)
		}
	})
}

func TestFailingImageStallsAndIsUndone(t *testing.T) {
	e := start(t, skifftest.Options{Members: 1, Replicas: 1, Config: "failingImages: [example.test/web:broken]"})
	s := newSite(e, 10, rollingBy(3, 2))
	s.awaitRollout("1=10")
	s.change(`{"progressDeadlineSeconds":1}`)
	s.setImage("broken")
	s.awaitText("the rollout to stall", "1=8 2=5", s.revisions)
	s.awaitCondition(appsv1.DeploymentProgressing, "ProgressDeadlineExceeded")
	s.awaitCondition(appsv1.DeploymentAvailable, "MinimumReplicasAvailable")
	if table := s.kubectl("get", "pods"); strings.Count(table, "ImagePull") != 5 {
		t.Errorf("want five pods that cannot pull:\n%s", table)
	}
	if _, err := s.tryKubectl("", "rollout", "status", "deployment/web"); err == nil || !strings.Contains(err.Error(), "exceeded its progress deadline") {
		t.Errorf("rollout status: %v", err)
	}

	s.change(`{"replicas":15}`)
	s.awaitText("proportional scaling", "1=11 2=7", s.revisions)

	s.kubectl("rollout", "undo", "deployment/web")
	s.awaitRollout("2=0 3=15")
	s.awaitCondition(appsv1.DeploymentProgressing, "NewReplicaSetAvailable")
}

func TestPauseHistoryAndItsLimit(t *testing.T) {
	s := newSite(shared(t), 2, nil)
	s.awaitRollout("1=2")
	s.change(`{"paused":true}`)
	s.setImage("2")
	s.setImage("3")
	s.change(`{"replicas":3}`)
	s.awaitCondition(appsv1.DeploymentProgressing, "DeploymentPaused")
	s.awaitText("scaling while paused", "1=3", s.revisions)
	s.change(`{"paused":false}`)
	s.awaitRollout("1=0 2=3")

	s.kubectl("annotate", "deployment/web", "kubernetes.io/change-cause=third image")
	s.awaitRollout("1=0 2=3")
	s.kubectl("rollout", "undo", "deployment/web")
	s.awaitRollout("2=0 3=3")
	if history := strings.Join(strings.Fields(s.kubectl("rollout", "history", "deployment/web")), " "); !strings.HasSuffix(history, "2 third image 3 <none>") {
		t.Errorf("history: %s", history)
	}
	s.setImage("4")
	s.awaitRollout("2=0 3=0 4=3")
	s.change(`{"revisionHistoryLimit":1}`)
	s.awaitText("the history to be cut", "3=0 4=3", s.revisions)
}

func TestMinReadySecondsDelaysAvailability(t *testing.T) {
	began := time.Now()
	s := newSite(shared(t), 2, func(spec *appsv1.DeploymentSpec) { spec.MinReadySeconds = 2 })
	s.awaitRollout("1=2")
	// A pod's times are stored to the second.
	if due := began.Truncate(time.Second).Add(2 * time.Second); time.Now().Before(due) {
		t.Errorf("available after only %s", time.Since(began))
	}
	if rs := s.sets()[0]; rs.Spec.MinReadySeconds != 2 || rs.Status.AvailableReplicas != 2 {
		t.Errorf("the ReplicaSet has minReadySeconds %d and status %+v", rs.Spec.MinReadySeconds, rs.Status)
	}
}

func TestHashCollisionPicksAnotherName(t *testing.T) {
	s := newSite(shared(t), 1, nil)
	s.awaitRollout("1=1")
	// A set that is edited keeps the name, but no longer has the template.
	s.kubectl("set", "image", "replicaset/"+s.sets()[0].Name, "web=example.test/web:edited")
	s.awaitText("a second ReplicaSet", "1=0 2=1", s.revisions)
	if count := s.get().Status.CollisionCount; count == nil || *count != 1 {
		t.Errorf("collisionCount is %v", count)
	}
}

func TestRefusedPodsAreReportedAndRetriedSlowly(t *testing.T) {
	s := newSite(shared(t), 50, func(spec *appsv1.DeploymentSpec) { spec.Template.Spec.ServiceAccountName = "robot" })
	s.awaitCondition(appsv1.DeploymentReplicaFailure, "FailedCreate")
	throughout(t, 500*time.Millisecond, "only the first try is for all pods", func() error {
		if event := s.awaitReason("FailedCreate"); event.Count > 50+30 || !strings.Contains(event.Message, `serviceaccount "robot" not found`) {
			return fmt.Errorf("%d times: %s", event.Count, event.Message)
		}
		return nil
	})
	s.kubectl("create", "serviceaccount", "robot")
	s.awaitRollout("1=50")
	s.awaitCondition(appsv1.DeploymentReplicaFailure, "")
}

func TestReplicationControllerAdoptsAndReleases(t *testing.T) {
	s, template := site{shared(t)}, siteTemplate()
	template.Name = "stray"
	_, err := s.client.CoreV1().Pods(s.ns).Create(s.ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
	must(t, err)
	_, err = s.client.CoreV1().ReplicationControllers(s.ns).Create(s.ctx, &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ReplicationControllerSpec{Replicas: new(int32(2)), Template: new(siteTemplate())},
	}, metav1.CreateOptions{})
	must(t, err)
	owners := func() (text string) {
		for _, pod := range s.podList().Items {
			text += fmt.Sprintf("%.3s:%d ", pod.Name, len(pod.OwnerReferences))
		}
		return text
	}
	s.awaitText("adoption", "str:1 web:1 ", owners)
	s.kubectl("label", "pod/stray", "app-")
	s.awaitText("release", "str:0 web:1 web:1 ", owners)
	s.kubectl("annotate", "pod/stray", corev1.PodDeletionCost+"=5")
	s.kubectl("wait", "pod/stray", "--for=condition=Ready")
	s.kubectl("label", "pod/stray", "app=web")
	s.awaitText("adoption of one too many", "str:1 web:1 ", owners)
	s.kubectl("wait", "rc/web", "--for=jsonpath={.status.readyReplicas}=2")
}

func TestWebExampleReplacesADeletedPod(t *testing.T) {
	s := site{shared(t)}
	s.kubectl("apply", "-f", "../../examples/web.yaml")
	s.awaitRollout("1=6")
	victim := s.podList().Items[0].Name
	s.kubectl("delete", "pod", victim)
	s.awaitText("six ready pods", "6", func() string {
		return fmt.Sprint(len(slices.DeleteFunc(s.podList().Items, func(pod corev1.Pod) bool { return pod.Name == victim || !podfacts.Ready(&pod) })))
	})
}
