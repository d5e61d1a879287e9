package scheduler

import (
	"fmt"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/skiff-k8s/skiff/internal/client"
)

func mounts(claim string) string {
	return "volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]"
}

func reachableFrom(key, value string) string {
	return "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: " + key + ", operator: In, values: [" + value + "]}]}]}}"
}

func TestAssumptionOutlastsItsAcknowledgement(t *testing.T) {
	w := newWorld(t)
	w.addNode("n1", "a", 1, "")
	w.add("first", "1", "")
	w.think()
	w.inFlight[0].done(client.Result{Version: 99}) // and the cache never shows it
	w.inFlight = nil
	w.add("second", "1", "")
	w.want("second", "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod.")
}

func TestRefusedBindingFreesItsRoom(t *testing.T) {
	w := newWorld(t)
	w.addNode("n1", "a", 1, "")
	w.add("first", "1", "")
	w.add("second", "1", "")
	w.think()
	w.inFlight[0].done(client.Result{Err: errConflict})
	w.inFlight = w.inFlight[1:]
	w.want("second", "on n1")
	w.remove("second")
	w.want("first", "on n1")
}

func TestPreemptorWaitsForItsVictims(t *testing.T) {
	w := newWorld(t)
	w.addNode("n1", "a", 4, "")
	w.addNode("n2", "a", 3, "")
	w.add("low", "3", "nodeName: n1")
	w.add("other", "3", "nodeName: n2, priority: 1")
	w.add("high", "3", "priority: 10")
	w.want("high", "2 Insufficient cpu")
	w.failOver()
	w.add("thief", "2", "priority: 5, preemptionPolicy: Never")
	w.want("thief", "preemptionPolicy=Never")
	if got := fmt.Sprintf("%s %s", w.pods["high"].Status.NominatedNodeName, w.terminating()); got != "n1 [low]" {
		t.Fatalf("nominated and victims: %s", got)
	}
	w.remove("low")
	w.want("high", "on n1")
	w.want("thief", "2 Insufficient cpu")
}

func TestNominationKeepsRoomThatIsAlreadyFree(t *testing.T) {
	w := newWorld(t)
	w.addNode("n1", "a", 4, "")
	w.add("low", "2", "nodeName: n1")
	w.add("high", "4", "priority: 10")
	w.add("thief", "1", "")
	w.want("thief", "1 Insufficient cpu")
	w.remove("high")
	w.want("thief", "on n1")
}

func TestChoiceOfVictims(t *testing.T) {
	// Each running pod is "name node cpu priority". Nodes have 4 CPUs, and the preemptor needs 2.
	for name, c := range map[string]struct{ running, want string }{
		"the lowest priority":     {"a n1 4 2, b n2 4 1", "b"},
		"the lowest, though more": {"a n1 4 2, b n2 1 1, c n2 1 1, d n2 2 20", "b c"},
		"the fewest":              {"a n1 1 1, b n1 1 1, c n1 2 20, d n2 4 1", "d"},
		"the fewest on one node":  {"a n1 1 1, b n1 1 1, c n1 2 1, d n2 4 20", "c"},
		"around a budget":         {"guarded n1 4 1, b n2 4 5", "b"},
		"around one on one node":  {"guarded n1 2 1, b n1 2 5, c n2 4 20", "b"},
		"through one if need be":  {"guarded n1 4 1, b n2 4 20", "guarded"},
		"never an equal":          {"a n1 4 10, b n2 4 10", ""},
		"nobody in vain":          {"a n1 1 1, b n1 3 20, c n2 4 20", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addNode("n1", "a", 4, "")
			w.addNode("n2", "a", 4, "")
			w.model.SetBudget(parse[policyv1.PodDisruptionBudget](t, "metadata: {namespace: default}, spec: {selector: {matchLabels: {app: guarded}}}"))
			for pod := range strings.SplitSeq(c.running, ",") {
				f := strings.Fields(pod)
				w.add(f[0], f[2], "nodeName: "+f[1]+", priority: "+f[3])
			}
			w.add("high", "2", "priority: 10")
			if w.settle(); strings.Join(w.terminating(), " ") != c.want {
				t.Errorf("victims %v, want %s", w.terminating(), c.want)
			}
		})
	}
}

func TestOnePodAmongManyNodes(t *testing.T) {
	const preferred = "preferredDuringSchedulingIgnoredDuringExecution"
	const nearDB = "{" + preferred + ": [{weight: 10, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {app: db}}}}]}"
	// Without a reason, the pod goes to n2, since db takes up some of n1.
	for name, c := range map[string]struct{ n1, n2, db, spec, want string }{
		"least allocated":       {want: "on n2"},
		"image locality":        {n1: "status: {images: [{names: ['docker.io/library/app:1'], sizeBytes: 500000000}]}", want: "on n1"},
		"a soft taint":          {n2: "spec: {taints: [{key: k, effect: PreferNoSchedule}]}", want: "on n1"},
		"preferred affinity":    {spec: "affinity: {podAffinity: " + nearDB + "}", want: "on n1"},
		"another's affinity":    {db: ", affinity: {podAffinity: " + strings.Replace(nearDB, "db", "web", 1) + "}", want: "on n1"},
		"soft anti-affinity":    {n1: "status: {images: [{names: ['app:1'], sizeBytes: 500000000}]}", spec: "affinity: {podAntiAffinity: " + nearDB + "}", want: "on n2"},
		"a gate":                {spec: "schedulingGates: [{name: wait}]", want: "untouched"},
		"another scheduler":     {spec: "schedulerName: other", want: "untouched"},
		"an absurd request":     {spec: "overhead: {memory: 1e30}", want: "2 Insufficient memory"},
		"an extended resource":  {spec: "overhead: {example.com/gpu: 1}", want: "2 Insufficient example.com/gpu"},
		"a missing claim":       {spec: mounts("data"), want: `0/2 nodes are available: persistentvolumeclaim "data" not found.`},
		"cordoned and unready":  {n1: "spec: {unschedulable: true}", n2: "status: {conditions: []}", want: "1 node(s) had untolerated taint(s), 1 node(s) were unschedulable."},
		"soft spread, by label": {n2: "metadata: {labels: {k: v}}", spec: "topologySpreadConstraints: [{topologyKey: k, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]", want: "on n2"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addNode("n1", "a", 32, c.n1)
			w.addNode("n2", "b", 32, c.n2)
			w.add("db", "1", "nodeName: n1"+c.db)
			w.add("web", "1", c.spec)
			w.want("web", c.want)
		})
	}
}

func TestNoSampleMissesThePreferredNode(t *testing.T) {
	w := newWorld(t)
	for i := range 500 {
		w.addNode(fmt.Sprint("n", i), "a", 32, "")
	}
	w.add("web", "1", "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: "+
		"[{weight: 1, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n444]}]}}]}}")
	w.want("web", "on n444")
}

func TestReplicasSpreadByDefault(t *testing.T) {
	w := newWorld(t)
	w.addNode("n1", "a", 32, "")
	w.addNode("n2", "b", 32, "")
	w.add("hog", "8", "nodeName: n1")
	for i, node := range []string{"on n2", "on n1"} {
		pod := newPod(t, fmt.Sprint("web-", i), "10m", "")
		pod.OwnerReferences = ownedBy("web")
		w.put(pod)
		w.want(pod.Name, node)
	}
}

func TestWaitForFirstConsumer(t *testing.T) {
	w := newWorld(t)
	w.addNode("n1", "a", 32, "")
	w.addNode("n2", "b", 1, "")
	const claim = "metadata: {namespace: default, name: %s}, spec: {storageClassName: disks, volumeName: '%s'}, status: {phase: %s}"
	for _, name := range []string{"first", "second"} {
		w.model.SetClaim(parse[corev1.PersistentVolumeClaim](t, claim, name, "", "Pending"))
		w.add(name, "1", mounts(name))
	}
	w.want("first", "pod has unbound immediate PersistentVolumeClaims")
	w.model.SetClass(parse[storagev1.StorageClass](t, "metadata: {name: disks}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer"))
	w.want("first", "2 node(s) didn't find available persistent volumes to bind")

	w.model.SetVolume(parse[corev1.PersistentVolume](t, "metadata: {name: disk}, spec: {storageClassName: disks, %s}", reachableFrom("zone", "b")))
	w.add("thief", "1", "nodeSelector: {zone: b}")
	w.want("thief", "1 Insufficient cpu")
	if got := fmt.Sprint(w.selected, w.pods["first"].Spec.NodeName); got != "map[first:n2]" {
		t.Fatalf("selected nodes, and the first pod's own: %s", got)
	}
	w.model.SetClaim(parse[corev1.PersistentVolumeClaim](t, claim, "first", "disk", "Bound"))
	w.want("first", "on n2")
}

func TestWaitingPodsCostNoDecisions(t *testing.T) {
	w := newWorld(t)
	w.addNode("n1", "a", 4, "")
	w.add("hog", "3", "nodeName: n1")
	failures := func() float64 {
		var metric dto.Metric
		_ = decisionsUnschedulable.Write(&metric)
		return metric.GetCounter().GetValue()
	}
	before := failures()
	wantFailures := func(want float64) {
		t.Helper()
		if w.settle(); failures()-before != want {
			t.Fatalf("%v failed decisions, want %v", failures()-before, want)
		}
	}
	for i := range 10_000 {
		w.add(fmt.Sprint("stuck", i), "4", "nodeSelector: {zone: a}")
	}
	w.want("stuck9999", "1 Insufficient cpu")
	wantFailures(1)

	w.add("small", "1", "")
	w.want("small", "on n1")
	w.remove("small")
	w.addNode("n1", "a", 4, "metadata: {labels: {unrelated: label}}")
	w.addNode("n2", "b", 32, "")
	wantFailures(1)

	w.remove("hog")
	w.want("stuck0", "on n1")
	wantFailures(1)
}
