package endpoints

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/skiff-k8s/skiff/internal/api"
)

func testPod(n int, ready corev1.ConditionStatus, httpPort int32) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "pod-" + strconv.Itoa(n)},
		Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "http", Protocol: "TCP", ContainerPort: httpPort}}}}},
		Status:     corev1.PodStatus{PodIP: fmt.Sprintf("10.244.%d.%d", n/256, n%256), Conditions: []corev1.PodCondition{{Type: "Ready", Status: ready}}},
	}
}

func testService() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "web", UID: "web-uid"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80, Protocol: "TCP", TargetPort: intstr.FromString("http")}}},
	}
}

func inZoneA(string) string { return "zone-a" }

// published stands in for the store.
type published struct {
	slices map[string]*discoveryv1.EndpointSlice
	names  int
}

// sync carries out one plan, and returns how many writes it took.
func (p *published) sync(svc *corev1.Service, pods map[int]*corev1.Pod) int {
	plan := planSlices(&layout{
		owner: api.Services.ControllerRef(svc), groups: podBackends(svc, slices.Collect(maps.Values(pods)), inZoneA),
		nextName: func() string { p.names++; return strconv.Itoa(p.names) },
	}, slices.Collect(maps.Values(p.slices)))
	for _, slice := range slices.Concat(plan.create, plan.update) {
		p.slices[slice.Name] = slice
	}
	for _, slice := range plan.remove {
		delete(p.slices, slice.Name)
	}
	return len(plan.create) + len(plan.update) + len(plan.remove)
}

func TestOneChangeWritesOneSlice(t *testing.T) {
	svc, pods, store := testService(), map[int]*corev1.Pod{}, &published{slices: map[string]*discoveryv1.EndpointSlice{}}
	add := func(from, to int) {
		for n := from; n < to; n++ {
			pods[n] = testPod(n, "True", 8080)
		}
	}
	for _, step := range []struct {
		name   string
		change func()
		writes int
	}{
		{"5,000 pods", func() { add(0, 5000) }, 50},
		{"nothing", func() {}, 0},
		{"one turns unready", func() { pods[7] = testPod(7, "False", 8080) }, 1},
		{"one is replaced", func() { delete(pods, 4000); add(5000, 5001) }, 1},
		{"one goes", func() { delete(pods, 9) }, 1},
		{"one comes", func() { add(5001, 5002) }, 1},
		{"the Service is made anew", func() { svc.UID = "other" }, 100},
	} {
		if step.change(); store.sync(svc, pods) != step.writes || len(store.slices) != 50 {
			t.Fatalf("%s: not done in %d writes, or left %d slices", step.name, step.writes, len(store.slices))
		}
	}
}

func TestSlicesListEachPodOnceAndSettle(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		svc, pods, store := testService(), map[int]*corev1.Pod{}, &published{slices: map[string]*discoveryv1.EndpointSlice{}}
		for range 20 {
			svc.Spec.TrafficDistribution = []*string{nil, nil, new("PreferSameNode")}[random.IntN(3)]
			for range random.IntN(300) {
				if n := random.IntN(600); random.IntN(3) == 0 {
					delete(pods, n)
				} else {
					pods[n] = testPod(n, []corev1.ConditionStatus{"True", "False"}[random.IntN(2)], 8080+random.Int32N(2))
				}
			}
			store.sync(svc, pods)
			var got, want []string
			for _, pod := range pods {
				want = append(want, fmt.Sprint(pod.Status.PodIP, pod.Spec.Containers[0].Ports[0].ContainerPort, pod.Status.Conditions[0].Status == "True"))
			}
			for _, slice := range store.slices {
				if len(slice.Endpoints) == 0 || len(slice.Endpoints) > perSlice {
					t.Fatalf("seed %d: a slice has %d endpoints", seed, len(slice.Endpoints))
				}
				for _, endpoint := range slice.Endpoints {
					got = append(got, fmt.Sprint(endpoint.Addresses[0], *slice.Ports[0].Port, *endpoint.Conditions.Ready))
				}
			}
			slices.Sort(got)
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Fatalf("seed %d: slices list %v, want %v", seed, got, want)
			}
			if writes := store.sync(svc, pods); writes != 0 {
				t.Fatalf("seed %d: a second plan has %d writes", seed, writes)
			}
		}
	}
}

func TestWhatAPodPublishes(t *testing.T) {
	terminate := func(_ *corev1.Service, pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }
	for _, test := range []struct {
		name   string
		change func(*corev1.Service, *corev1.Pod)
		// want is the endpoint's ready, serving, terminating and hostname, then the lengths of the two lists in Endpoints.
		want string
	}{
		{"ready", func(*corev1.Service, *corev1.Pod) {}, `true true false "" 1 0`},
		{"not ready", func(_ *corev1.Service, pod *corev1.Pod) { pod.Status.Conditions = nil }, `false false false "" 0 1`},
		{"terminating", terminate, `false true true "" 0 0`},
		{"published regardless", func(svc *corev1.Service, pod *corev1.Pod) {
			terminate(svc, pod)
			svc.Spec.PublishNotReadyAddresses, pod.Status.Conditions = true, nil
		}, `true false true "" 1 0`},
		{"in the subdomain", func(_ *corev1.Service, pod *corev1.Pod) { pod.Spec.Hostname, pod.Spec.Subdomain = "a", "web" }, `true true false "a" 1 0`},
		{"in another subdomain", func(_ *corev1.Service, pod *corev1.Pod) { pod.Spec.Hostname, pod.Spec.Subdomain = "a", "db" }, `true true false "" 1 0`},
		{"without the named port", func(_ *corev1.Service, pod *corev1.Pod) { pod.Spec.Containers[0].Ports[0].Protocol = "UDP" }, `true true false "" 0 0`},
		{"with the port in a sidecar", func(_ *corev1.Service, pod *corev1.Pod) {
			pod.Spec.InitContainers, pod.Spec.Containers = pod.Spec.Containers, nil
			pod.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}, `true true false "" 1 0`},
		{"of a Service with no ports", func(svc *corev1.Service, _ *corev1.Pod) { svc.Spec.Ports = nil }, `true true false "" 1 0`},
	} {
		svc, pod := testService(), testPod(1, "True", 8080)
		test.change(svc, pod)
		gs := podBackends(svc, []*corev1.Pod{pod}, inZoneA)
		b := slices.Collect(maps.Values(gs))[0].backends[0]
		subsets, _ := subsetsOf(svc, gs)
		first := append(subsets, subset{})[0]
		if got := fmt.Sprintf("%v %v %v %q %d %d", b.ready, b.serving, b.terminating, b.hostname, len(first.Addresses), len(first.NotReadyAddresses)); got != test.want {
			t.Errorf("a pod %s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestEndpointsKeepTheReadyWhenTruncated(t *testing.T) {
	var pods []*corev1.Pod
	for n := range 1200 {
		pods = append(pods, testPod(n, []corev1.ConditionStatus{"False", "True", "True"}[n%3], 8080))
	}
	subsets, truncated := subsetsOf(testService(), podBackends(testService(), pods, inZoneA))
	if ready, unready := len(subsets[0].Addresses), len(subsets[0].NotReadyAddresses); !truncated || ready != 800 || unready != 200 {
		t.Errorf("%d ready, %d not, truncated %v", ready, unready, truncated)
	}
}

// As in the cache, a batch of changes is stored whole before any of it is announced.
func TestSelectionAgreesWithAScan(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		someLabels := func() map[string]string {
			set := map[string]string{}
			for range random.IntN(4) {
				set[[]string{"a", "b", "c"}[random.IntN(3)]] = []string{"", "x"}[random.IntN(2)]
			}
			return set
		}
		pods, services := map[string]*corev1.Pod{}, map[string]*corev1.Service{}
		s := newSelection(func(string) iter.Seq[*corev1.Pod] { return maps.Values(pods) })
		scan := func(svc *corev1.Service) (names []string) {
			for _, pod := range pods {
				if addressed(pod) && labels.SelectorFromValidatedSet(svc.Spec.Selector).Matches(labels.Set(pod.Labels)) {
					names = append(names, pod.Name)
				}
			}
			return slices.Sorted(slices.Values(names))
		}
		last := map[string][]string{}
		for range 50 {
			var announcements []func()
			woken := map[string]bool{}
			for _, n := range random.Perm(12)[:random.IntN(5)] {
				pod, svc := testPod(n, "True", 80), testService()
				name, gone := pod.Name, random.IntN(3) == 0
				pod.Labels, svc.Spec.Selector, svc.Name = someLabels(), someLabels(), name
				pod.Status.Phase = []corev1.PodPhase{"Running", "Running", "Failed"}[random.IntN(3)]
				if n < 8 {
					old := pods[name]
					if pods[name] = pod; gone {
						pod = nil
						delete(pods, name)
					}
					announcements = append(announcements, func() { s.podChanged(old, pod, func(key api.Key) { woken[key.Name] = true }) })
				} else {
					old := services[name]
					if services[name], woken[name] = svc, true; gone {
						svc = nil
						delete(services, name)
					}
					announcements = append(announcements, func() { s.serviceChanged(old, svc) })
				}
			}
			for _, announce := range announcements {
				announce()
			}
			for name, svc := range services {
				if !selects(svc) {
					continue
				}
				got, want := slices.Sorted(maps.Keys(s.podsOf(svc))), scan(svc)
				if !slices.Equal(got, want) || !woken[name] && !slices.Equal(last[name], want) {
					t.Fatalf("seed %d: %s selects %v, want %v; it had %v, and was woken: %v", seed, name, got, want, last[name], woken[name])
				}
				last[name] = want
			}
		}
		for _, svc := range services {
			s.serviceChanged(svc, nil)
		}
		if len(s.shapes) != 0 {
			t.Fatalf("seed %d: shapes outlive their Services", seed)
		}
	}
}
