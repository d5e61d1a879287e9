package check

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/journal"
)

func at(second float64) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(second * float64(time.Second)))
}

// story writes a history by hand. Each change comes a second after the last.
type story struct {
	History
	clock float64
	// leaders maps a role to the process and term that write in its name.
	leaders map[string]Change
}

const manager, scheduler = "controller-manager", "scheduler"

func (s *story) write(by, resource string, obj api.Object) *Change {
	s.clock++
	change := s.leaders[by]
	if change.Process == "" {
		change.Process = by
	}
	change.Version, change.At, change.Resource, change.Key = api.Version(s.clock), at(s.clock), resource, api.KeyOf(obj)
	change.Object = obj.DeepCopyObject().(api.Object)
	change.Created = !slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Object.GetUID() == obj.GetUID() })
	s.Changes, s.End = append(s.Changes, change), at(s.clock+1)
	return &s.Changes[len(s.Changes)-1]
}

func (s *story) elect(role, process string, term uint64) {
	s.leaders[role] = Change{Process: process, Lease: role, Term: term}
	s.write(role, api.Leases.Name, &metav1.PartialObjectMetadata{ObjectMeta: named(role)})
}

func (s *story) fault(verb Verb, victim string) {
	s.Faults = append(s.Faults, Fault{Verb: verb, Victims: []string{victim}, Begun: at(s.clock + 0.6), From: at(s.clock + 0.6), To: at(s.clock + 1.4)})
}

// call records a call that began just before the clock's time and ended just after.
func (s *story) call(op Op, value string, version api.Version, answer Answer) *Call {
	s.Calls = append(s.Calls, Call{Server: "apiserver-1", Op: op, Name: "r", Value: value, Version: version, Answer: answer, Start: at(s.clock - 0.2), End: at(s.clock + 0.2)})
	return &s.Calls[len(s.Calls)-1]
}

func (s *story) put(value string) api.Version {
	change := s.write("admin", api.ConfigMaps.Name, &corev1.ConfigMap{ObjectMeta: named("r")})
	s.call(Put, value, change.Version, OK)
	s.Stored["apiserver-1"]["r"] = change.Version
	s.Watches[0].Got = append(s.Watches[0].Got, Delivery{Server: "apiserver-1", Version: change.Version, At: change.At})
	s.Watches[0].Through = change.Version
	return change.Version
}

func (s *story) note(event journal.Event, pod *corev1.Pod, ip string) {
	nodelet := strings.Replace(pod.Spec.NodeName, "node", "nodelet", 1)
	s.Journals[nodelet] = append(s.Journals[nodelet], journal.Entry{At: at(s.clock + 0.5), Event: event, Node: pod.Spec.NodeName, Pod: api.KeyOf(pod), UID: pod.UID, IP: ip})
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "test", Name: name, UID: types.UID(name), Generation: 1}
}

func cpus(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func node(n string, ready corev1.ConditionStatus) *corev1.Node {
	room := cpus("2")
	room[corev1.ResourcePods] = resource.MustParse("110")
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node-" + n, UID: types.UID(n), Labels: map[string]string{"host": n}, Annotations: map[string]string{api.AnnotationNodelet: "nodelet-" + n}},
		Status:     corev1.NodeStatus{Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
}

func podOf(resource *api.Resource, owner, name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpus("1")}}},
	}}
	pod.Labels = map[string]string{"app": owner}
	if resource != nil {
		pod.OwnerReferences = []metav1.OwnerReference{resource.ControllerRef(new(named(owner)))}
	}
	return pod
}

// launch has a pod created, bound, started and reported Ready.
func (s *story) launch(pod *corev1.Pod, node, ip string) *corev1.Pod {
	s.write(manager, api.Pods.Name, pod)
	pod.Spec.NodeName = node
	s.write(scheduler, api.Pods.Name, pod)
	s.note(journal.Started, pod, ip)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	s.write("nodelet", api.Pods.Name, pod)
	return pod
}

func (s *story) scale(generation, observed int64, replicas int32) {
	set := &appsv1.ReplicaSet{ObjectMeta: named("web"), Spec: appsv1.ReplicaSetSpec{Replicas: &replicas}}
	set.Generation, set.Status.ObservedGeneration = generation, observed
	s.write("admin", api.ReplicaSets.Name, set)
}

// good returns a history that exercises every promise and keeps it. node-1 is full, and node-2 empty.
func good() (s *story, web, db *corev1.Pod) {
	s = &story{leaders: map[string]Change{}, History: History{
		Namespace: "test", Stored: map[string]map[string]api.Version{"apiserver-1": {}}, Journals: map[string][]journal.Entry{}, Watches: make([]Watch, 1),
	}}
	s.elect(manager, manager+"-1", 1)
	s.elect(scheduler, scheduler+"-1", 1)
	s.write("nodelet-1", api.Nodes.Name, node("1", corev1.ConditionTrue))
	s.write("nodelet-2", api.Nodes.Name, node("2", corev1.ConditionTrue))
	s.scale(1, 0, 1)
	s.write("admin", api.StatefulSets.Name, &appsv1.StatefulSet{ObjectMeta: named("db")})
	web = s.launch(podOf(api.ReplicaSets.Resource, "web", "web-a"), "node-1", "ip-1")
	db = s.launch(podOf(api.StatefulSets.Resource, "db", "db-0"), "node-1", "ip-2")
	s.put("one")
	s.fault(Kill, "apiserver-1")
	s.fault(Freeze, manager+"-1")
	s.fault(Freeze, "nodelet-1")
	s.elect(manager, manager+"-2", 2)
	s.put("two")
	s.clock++
	return s, web, db
}

func TestAGoodHistoryKeepsEveryPromise(t *testing.T) {
	s, _, _ := good()
	for _, verdict := range All(&s.History) {
		if verdict.Outcome != Held {
			t.Errorf("%+v", verdict)
		}
	}
	var signs []string
	for _, recovery := range Recoveries(&s.History)[:2] {
		signs = append(signs, time.Duration(recovery.Seconds*1e9).Round(time.Millisecond).String()+" "+recovery.Sign)
	}
	if want := []string{"1.6s a write was acknowledged", "400ms controller-manager-2 took over"}; !slices.Equal(signs, want) {
		t.Errorf("the recoveries are %q, want %q", signs, want)
	}
}

func TestWithoutFaultsNoPromiseIsExercised(t *testing.T) {
	s, _, _ := good()
	s.Faults = nil
	for _, verdict := range append(All(&s.History), All(&History{})...) {
		if verdict.Outcome != NotExercised {
			t.Errorf("%+v", verdict)
		}
	}
}

func TestBadHistories(t *testing.T) {
	// Each adds to the good history. An empty want means that what it adds is allowed.
	for _, test := range []struct {
		promise, want string
		add           func(s *story, web, db *corev1.Pod)
	}{
		{"durable", "was lost", func(s *story, _, _ *corev1.Pod) { s.Stored["apiserver-1"]["r"]-- }},
		{"durable", "not among the store's changes", func(s *story, _, _ *corev1.Pod) { s.call(Put, "ghost", 3, OK) }},

		{"linearizable", "answered from the past", func(s *story, _, _ *corev1.Pod) { s.call(Get, "one", 1, OK) }},
		{"linearizable", "no order", func(s *story, _, _ *corev1.Pod) { s.call(Swap, "three", 99, OK).Expect = "one" }},
		{"linearizable", "no order", func(s *story, _, _ *corev1.Pod) { s.call(Put, "three", 0, Refused); s.call(Get, "three", 99, OK) }},
		{"linearizable", "", func(s *story, _, _ *corev1.Pod) {
			s.call(Put, "late", 0, Unknown)
			s.call(Put, "never", 0, Unknown)
			s.put("three")
			s.clock++
			s.call(Get, "late", 99, OK)
		}},

		{"gapless", "missed", func(s *story, _, _ *corev1.Pod) { s.Watches[0].Got = s.Watches[0].Got[1:] }},
		{"gapless", "repeated", func(s *story, _, _ *corev1.Pod) { s.Watches[0].Got = append(s.Watches[0].Got, s.Watches[0].Got[1]) }},
		{"gapless", "never got", func(s *story, _, _ *corev1.Pod) { s.Watches[0].Got = s.Watches[0].Got[:1] }},
		{"gapless", "did not rise", func(s *story, _, _ *corev1.Pod) { s.Changes[3].Version = s.Changes[2].Version }},

		{"fenced", "after term 2 had begun", func(s *story, _, _ *corev1.Pod) { s.elect(manager, manager+"-1", 1) }},
		{"fenced", "with no fence", func(s *story, web, _ *corev1.Pod) { s.write("scheduler-3", api.Pods.Name, web) }},

		{"exact", "had 2 pods where its spec allowed 1", func(s *story, _, _ *corev1.Pod) {
			s.scale(2, 1, 2)
			s.scale(3, 3, 1)
			s.write(manager, api.Pods.Name, podOf(api.ReplicaSets.Resource, "web", "web-b"))
		}},
		{"exact", "", func(s *story, _, _ *corev1.Pod) { // The create was on its way when the spec was lowered.
			s.scale(2, 1, 2)
			s.scale(3, 2, 1)
			s.write(manager, api.Pods.Name, podOf(api.ReplicaSets.Resource, "web", "web-b"))
		}},
		{"exact", "had 3 pods where its replicas and surge allowed 2", func(s *story, _, _ *corev1.Pod) {
			s.deploy(1)
			s.replica("old", 1, "old-a")
			s.replica("new", 1, "new-a")
			s.replica("old", 0) // Its pod is still there.
			s.replica("newer", 1, "newer-a")
		}},
		{"exact", "", func(s *story, _, _ *corev1.Pod) { // The old pod was on its way when its set shrank.
			s.deploy(1)
			s.replica("old", 1)
			s.replica("new", 1, "new-a")
			s.replica("old", 0, "old-a")
			s.replica("newer", 1, "newer-a")
		}},
		{"exact", "", func(s *story, _, _ *corev1.Pod) { // So was the new one, when the Deployment shrank.
			s.deploy(2)
			s.replica("old", 2, "old-a", "old-b")
			s.deploy(1)
			s.replica("new", 1, "new-a")
		}},
		{"exact", "ordinal 1", func(s *story, _, _ *corev1.Pod) {
			s.write(manager, api.Pods.Name, podOf(api.StatefulSets.Resource, "db", "db-1"))
		}},
		{"exact", "DaemonSet agent had 2", func(s *story, _, _ *corev1.Pod) {
			s.write("admin", api.DaemonSets.Name, &appsv1.DaemonSet{ObjectMeta: named("agent")})
			s.launch(podOf(api.DaemonSets.Resource, "agent", "agent-a"), "node-2", "")
			second := podOf(api.DaemonSets.Resource, "agent", "agent-b")
			second.Spec.NodeName = "node-2"
			s.write(manager, api.Pods.Name, second)
		}},
		{"exact", "for 1 completions", func(s *story, _, _ *corev1.Pod) {
			s.write("admin", api.Jobs.Name, &batchv1.Job{ObjectMeta: named("task"), Spec: batchv1.JobSpec{Completions: new(int32(1))}})
			done := podOf(api.Jobs.Resource, "task", "task-a")
			done.Status.Phase = corev1.PodSucceeded
			s.write("nodelet-2", api.Pods.Name, done)
			s.write(manager, api.Pods.Name, podOf(api.Jobs.Resource, "task", "task-b"))
		}},
		{"exact", "two Jobs", func(s *story, _, _ *corev1.Pod) {
			for _, name := range []string{"a", "b"} {
				job := &batchv1.Job{ObjectMeta: podOf(api.CronJobs.Resource, "tick", name).ObjectMeta}
				job.Annotations = map[string]string{batchv1.CronJobScheduledTimestampAnnotation: "noon"}
				s.write(manager, api.Jobs.Name, job)
			}
		}},
		{"exact", "two Services", func(s *story, _, _ *corev1.Pod) {
			for _, name := range []string{"a", "b"} {
				s.write("admin", api.Services.Name, &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{ClusterIP: "ip-9"}})
			}
		}},
		{"exact", "had the address ip-1", func(s *story, _, _ *corev1.Pod) { s.launch(podOf(nil, "", "twin"), "node-2", "ip-1") }},

		{"fits", "has 2 cpu for the 3", func(s *story, _, _ *corev1.Pod) { s.launch(podOf(nil, "", "third"), "node-1", "") }},
		{"fits", "bound again", func(s *story, web, _ *corev1.Pod) {
			web.Spec.NodeName = "node-2"
			s.write(scheduler, api.Pods.Name, web)
		}},
		{"fits", "node selector", func(s *story, _, _ *corev1.Pod) {
			pod := podOf(nil, "", "picky")
			pod.Spec.NodeSelector = map[string]string{"host": "1"}
			s.launch(pod, "node-2", "")
		}},
		{"fits", "anti-affinity", func(s *story, _, _ *corev1.Pod) {
			pod := podOf(nil, "shy", "shy")
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: "host", LabelSelector: &metav1.LabelSelector{}},
			}}}
			s.launch(pod, "node-2", "")
			s.launch(podOf(nil, "", "guest"), "node-2", "")
		}},
		{"fits", "makes 2 such pods where host is 2", func(s *story, _, _ *corev1.Pod) {
			s.launch(even("a"), "node-2", "")
			s.launch(even("b"), "node-2", "")
		}},
		{"fits", "beyond a skew of 1", func(s *story, _, _ *corev1.Pod) { // A burst hides nothing.
			s.bind(s.pend(even("a"), even("b"), even("c")), "node-2")
		}},
		{"fits", "", func(s *story, _, _ *corev1.Pod) { // The binding that evened it out was overtaken.
			pods := s.pend(even("a"), even("b"), even("c"))
			s.bind(pods[:2], "node-2")
			s.bind(pods[2:], "node-1")
		}},
		{"fits", "", func(s *story, _, _ *corev1.Pod) { s.bind(s.unevenOnItsWay(), "node-2") }},
		{"fits", "beyond a skew of 1", func(s *story, _, _ *corev1.Pod) { // A new leader must know better.
			pods := s.unevenOnItsWay()
			s.elect(scheduler, scheduler+"-2", 2)
			s.bind(pods, "node-2")
		}},
		{"fits", "", func(s *story, _, _ *corev1.Pod) { // node-1 is not one of its domains.
			for _, pod := range []*corev1.Pod{even("a"), even("b")} {
				pod.Spec.NodeSelector = map[string]string{"host": "2"}
				s.launch(pod, "node-2", "")
			}
		}},
		{"fits", "beyond a skew of 1", func(s *story, _, _ *corev1.Pod) {
			s.launch(even("a"), "node-1", "")
			s.launch(even("b"), "node-2", "")
			pod := even("c")
			pod.Spec.TopologySpreadConstraints[0].MinDomains = new(int32(3))
			s.launch(pod, "node-2", "")
		}},
		{"fits", "near no pod", func(s *story, _, _ *corev1.Pod) { s.launch(near("web", "a"), "node-2", "") }},
		{"fits", "near no pod", func(s *story, _, _ *corev1.Pod) { s.launch(near("nobody", "a"), "node-2", "") }},
		{"fits", "near no pod", func(s *story, _, _ *corev1.Pod) { // Only one can be the first of its group.
			pods := s.pend(near("near", "a"), near("near", "b"))
			s.bind(pods[:1], "node-1")
			s.bind(pods[1:], "node-2")
		}},
		{"fits", "", func(s *story, _, _ *corev1.Pod) {
			s.launch(near("near", "a"), "node-2", "")
			s.launch(near("near", "b"), "node-2", "")
		}},
		{"fits", "", func(s *story, web, _ *corev1.Pod) { // Its companion went while the binding was on its way.
			pods := s.pend(near("web", "a"))
			s.write("admin", api.Pods.Name, web).Deleted = true
			s.bind(pods, "node-1")
		}},

		{"single", "started on node-2 while it ran on node-1", func(s *story, _, db *corev1.Pod) { s.replace(db) }},
		{"single", "while it ran", func(s *story, _, db *corev1.Pod) { // It outlived its nodelet.
			s.note(journal.Opened, db, "")
			s.note(journal.Found, db, "")
			s.replace(db)
		}},
		{"single", "", func(s *story, _, db *corev1.Pod) { s.note(journal.Stopped, db, ""); s.replace(db) }},

		{"steady", "node-2 was given up", func(s *story, _, _ *corev1.Pod) { s.write(manager, api.Nodes.Name, node("2", corev1.ConditionUnknown)) }},
		{"steady", "", func(s *story, _, _ *corev1.Pod) {
			s.fault(Isolate, "nodelet-2")
			s.write(manager, api.Nodes.Name, node("2", corev1.ConditionUnknown))
		}},
		{"steady", "was disturbed", func(s *story, web, _ *corev1.Pod) { web.Status.Conditions = nil; s.write(manager, api.Pods.Name, web) }},
		{"steady", "nobody had deleted it", func(s *story, web, _ *corev1.Pod) { s.note(journal.Stopped, web, "") }},
		{"steady", "nobody had deleted it", func(s *story, web, _ *corev1.Pod) { s.note(journal.Opened, web, ""); s.note(journal.Started, web, "") }},

		{"converges", "has 1 pods, and should have 2", func(s *story, _, _ *corev1.Pod) { s.scale(2, 2, 2) }},
		{"converges", "does not run", func(s *story, web, _ *corev1.Pod) { s.note(journal.Stopped, web, "") }},
		{"converges", "though it fits on node-2", func(s *story, _, _ *corev1.Pod) { s.write("admin", api.Pods.Name, podOf(nil, "", "waiting")) }},
		{"converges", "though it fits on node-1", func(s *story, _, _ *corev1.Pod) { s.pend(near("web", "a")) }},
		{"converges", "", func(s *story, _, _ *corev1.Pod) { s.pend(near("nobody", "a")) }},
		{"converges", "runs on", func(s *story, _, _ *corev1.Pod) {
			s.write("admin", api.Pods.Name, s.launch(podOf(nil, "", "stray"), "node-2", "")).Deleted = true
		}},
		{"converges", "has stopped", func(s *story, _, _ *corev1.Pod) { s.Casualties = []Event{{Text: "scheduler-1 has stopped"}} }},
	} {
		t.Run(test.promise+"/"+test.want, func(t *testing.T) {
			s, web, db := good()
			test.add(s, web, db)
			verdicts := All(&s.History)
			got := verdicts[slices.IndexFunc(verdicts, func(v Verdict) bool { return v.Promise == test.promise })]
			if test.want == "" && got.Outcome != Held || test.want != "" && (got.Outcome != Violated || len(got.Proof) == 0 || !strings.Contains(got.Summary, test.want)) {
				t.Errorf("%+v", got)
			}
		})
	}
}

// replace removes a StatefulSet's pod from the cluster, and runs its successor on node-2.
func (s *story) replace(pod *corev1.Pod) {
	s.write(manager, api.Pods.Name, pod).Deleted = true
	successor := podOf(api.StatefulSets.Resource, "db", pod.Name)
	successor.UID = "successor"
	s.launch(successor, "node-2", "ip-3")
}

// deploy stores a Deployment that may surge by one pod.
func (s *story) deploy(replicas int32) {
	s.write("admin", api.Deployments.Name, &appsv1.Deployment{ObjectMeta: named("app"), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("25%"))}},
	}})
}

// replica sizes one of that Deployment's ReplicaSets, and then creates pods for it.
func (s *story) replica(name string, size int32, pods ...string) {
	set := &appsv1.ReplicaSet{ObjectMeta: podOf(api.Deployments.Resource, "app", name).ObjectMeta, Spec: appsv1.ReplicaSetSpec{Replicas: &size}}
	set.Generation = int64(s.clock)
	s.write(manager, api.ReplicaSets.Name, set)
	for _, pod := range pods {
		s.pend(podOf(api.ReplicaSets.Resource, name, pod))
	}
}

func (s *story) pend(pods ...*corev1.Pod) []*corev1.Pod {
	for _, pod := range pods {
		s.write(manager, api.Pods.Name, pod)
	}
	return pods
}

func (s *story) bind(pods []*corev1.Pod, node string) {
	for _, pod := range pods {
		pod.Spec.NodeName = node
		s.write(scheduler, api.Pods.Name, pod)
	}
}

// even returns a pod that must be spread over the nodes, and asks for no room.
func even(name string) *corev1.Pod {
	pod := podOf(nil, "even", name)
	pod.Spec.Containers, pod.Spec.TopologySpreadConstraints = nil, []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: "host", WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
	}
	return pod
}

// unevenOnItsWay returns a pending pod for which node-2 was right, until a pod on node-1 was deleted.
func (s *story) unevenOnItsWay() []*corev1.Pod {
	first := s.launch(even("a"), "node-1", "")
	s.launch(even("b"), "node-2", "")
	pods := s.pend(even("c"))
	s.write("admin", api.Pods.Name, first).Deleted = true
	return pods
}

// near returns a pod that must share a node with one of an app, and asks for no room.
func near(app, name string) *corev1.Pod {
	pod := podOf(nil, "near", name)
	pod.Spec.Containers, pod.Spec.Affinity = nil, &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: "host", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
	}}}
	return pod
}
