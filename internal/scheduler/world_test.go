package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/scheduler/placement"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

var (
	errGone     = apierrors.NewNotFound(api.Pods.GroupResource(), "pod")
	errConflict = apierrors.NewConflict(api.Pods.GroupResource(), "pod", nil)
)

// world stands in for the cluster around a leading scheduler. The test says when writes land.
type world struct {
	*Scheduler
	t       testing.TB
	pods    map[string]*corev1.Pod
	nodes   map[string]*corev1.Node
	version api.Version

	inFlight []flight
	timers   []func()
	// onBind, if set, sees each binding as it is decided.
	onBind func(pod, node string)
	// selected is the node that each claim was annotated with.
	selected map[string]string
}

type flight struct {
	client.Write
	done func(client.Result)
}

func (f flight) target() string { return f.Object.(*corev1.Binding).Target.Name }

func newWorld(t testing.TB) *world {
	w := &world{
		Scheduler: &Scheduler{model: placement.NewModel()}, t: t,
		pods: map[string]*corev1.Pod{}, nodes: map[string]*corev1.Node{}, selected: map[string]string{},
	}
	w.failOver()
	return w
}

// failOver begins a new tenure, and voids the writes in flight as the fence would.
func (w *world) failOver() {
	w.end()
	w.inFlight, w.timers = nil, nil
	w.begin(outside{
		submit: func(write client.Write, done func(client.Result)) {
			f := flight{write, done}
			if write.Subresource == "binding" && w.onBind != nil {
				w.onBind(write.Key.Name, f.target())
			}
			w.inFlight = append(w.inFlight, f)
		},
		record: func(client.Event) {},
		after:  func(_ time.Duration, do func()) { w.timers = append(w.timers, do) },
	})
}

// parse reads an object's fields, in YAML's flow style.
func parse[T any](t testing.TB, fields string, args ...any) *T {
	t.Helper()
	var obj T
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{"+fields+"}", args...), &obj); err != nil {
		t.Fatal(err)
	}
	return &obj
}

// newNode is Ready, with room for 110 pods. fields are laid over it.
func newNode(t testing.TB, name, zone string, cpus int, fields string) *corev1.Node {
	node := parse[corev1.Node](t, "%s", fields)
	node.Name = name
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelHostname, name)
	if zone != "" {
		node.Labels["zone"], node.Labels[corev1.LabelTopologyZone] = zone, zone
	}
	if node.Status.Conditions == nil {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = corev1.ResourceList{"pods": resource.MustParse("110"), "memory": resource.MustParse("128Gi")}
	}
	node.Status.Allocatable["cpu"] = *resource.NewQuantity(int64(cpus), resource.DecimalSI)
	return node
}

// newPod is labelled app: its name up to the first dash. spec holds further fields.
func newPod(t testing.TB, name, cpu, spec string) *corev1.Pod {
	app, _, _ := strings.Cut(name, "-")
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name), Labels: map[string]string{"app": app}},
		Spec:       *parse[corev1.PodSpec](t, "%s", spec),
	}
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
		Image: "app:1", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
	})
	return pod
}

func (w *world) addNode(name, zone string, cpus int, fields string) {
	w.nodes[name] = newNode(w.t, name, zone, cpus, fields)
	w.model.SetNode(w.nodes[name])
}

func (w *world) add(name, cpu, spec string) { w.put(newPod(w.t, name, cpu, spec)) }

func (w *world) put(pod *corev1.Pod) {
	w.version++
	pod.ResourceVersion, w.pods[pod.Name] = w.version.String(), pod
	cached := pod.DeepCopy()
	placement.Trim(cached)
	w.setPod(cached)
}

func (w *world) remove(name string) {
	w.removePod(w.pods[name])
	delete(w.pods, name)
}

func (w *world) think() {
	for w.tenure.turn() {
	}
}

// land carries out the oldest write in flight, as an apiserver would.
func (w *world) land() {
	f := w.inFlight[0]
	w.inFlight = w.inFlight[1:]
	pod := w.pods[f.Key.Name]
	switch {
	case f.Resource != api.Pods.Name:
		w.selected[f.Key.Name] = f.Object.GetAnnotations()[storagefacts.AnnotationSelectedNode]
		f.done(client.Result{})
		return
	case pod == nil:
		f.done(client.Result{Err: errGone})
		return
	case f.IfVersion != 0 && f.IfVersion != api.VersionOf(pod):
		f.done(client.Result{Err: errConflict})
		return
	case f.Subresource == "binding":
		if pod.Spec.NodeName != "" {
			w.t.Fatalf("%s was bound twice", pod.Name)
		}
		pod.Spec.NodeName, pod.Status.NominatedNodeName = f.target(), ""
	case f.Verb == skiffv1.Write_VERB_UPDATE:
		pod.Status = f.Object.(*corev1.Pod).Status
	case f.Verb == skiffv1.Write_VERB_DELETE:
		pod.DeletionTimestamp = &metav1.Time{}
	}
	w.put(pod)
	f.done(client.Result{})
}

// settle runs until the scheduler has nothing more to do.
func (w *world) settle() {
	w.t.Helper()
	for round := 0; ; round++ {
		if w.think(); len(w.inFlight)+len(w.timers) == 0 {
			return
		} else if round == 1000 {
			w.t.Fatal("the scheduler never comes to rest")
		}
		for range len(w.inFlight) {
			w.land()
		}
		for _, do := range w.timers {
			do()
		}
		w.timers = nil
	}
}

// want settles, and checks that a pod's node, or the reason that it has none, contains text.
func (w *world) want(name, text string) {
	w.t.Helper()
	w.settle()
	pod := w.pods[name]
	got := "on " + pod.Spec.NodeName
	if pod.Spec.NodeName == "" {
		got = cmp.Or(podfacts.Condition(&pod.Status, corev1.PodScheduled), &corev1.PodCondition{Message: "untouched"}).Message
	}
	if !strings.Contains(got, text) {
		w.t.Fatalf("%s: got %q, want %q", name, got, text)
	}
}

func (w *world) terminating() (names []string) {
	for name, pod := range w.pods {
		if pod.DeletionTimestamp != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
