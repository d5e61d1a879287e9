package scheduler

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
)

var seeds = flag.Uint64("seeds", 50, "how many random histories the property tests try")

const required = "requiredDuringSchedulingIgnoredDuringExecution"

// history is a world to which random things happen. Each binding is held to the plain rules.
type history struct {
	*world
	random     *rand.Rand
	namespaces map[string]labels.Set
	// specs are reused, so that pods have lookalikes.
	specs []string
}

func forEachHistory(t *testing.T, priorities int, check func(*history)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			h := newHistory(t, seed, priorities)
			for range 12 {
				for range 1 + h.random.IntN(20) {
					h.step()
				}
				check(h)
			}
		})
	}
}

func newHistory(t *testing.T, seed uint64, priorities int) *history {
	h := &history{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), namespaces: map[string]labels.Set{}}
	h.onBind = func(pod, node string) {
		if broken := h.plainFor(pod).objection(h.pods[pod], h.nodes[node]); broken != "" {
			t.Fatalf("binding %s to %s breaks: %s", pod, node, broken)
		}
	}
	for range 6 {
		h.specs = append(h.specs, h.randomSpec(priorities))
		h.changeNode()
	}
	h.model.SetVolume(parse[corev1.PersistentVolume](t, "metadata: {name: anywhere}"))
	h.model.SetVolume(parse[corev1.PersistentVolume](t, "metadata: {name: zonal}, spec: {%s}", reachableFrom("zone", "a")))
	for _, namespace := range []string{"default", "other"} {
		const claim = "metadata: {namespace: %s, name: %s}, spec: {volumeName: %s, accessModes: [%s]}, status: {phase: Bound}"
		h.model.SetClaim(parse[corev1.PersistentVolumeClaim](t, claim, namespace, claimInZoneA, "zonal", "ReadWriteMany"))
		h.model.SetClaim(parse[corev1.PersistentVolumeClaim](t, claim, namespace, claimForOnePod, "anywhere", "ReadWriteOncePod"))
	}
	return h
}

func (h *history) oneOf(choices ...string) string { return choices[h.random.IntN(len(choices))] }

// rarely returns one of the fields, with its comma, once in n times.
func (h *history) rarely(n int, fields ...string) string {
	if h.random.IntN(n) > 0 {
		return ""
	}
	return h.oneOf(fields...) + ", "
}

func (h *history) randomSpec(priorities int) string {
	selector := func() string {
		return "labelSelector: " + h.oneOf("{matchLabels: {app: web}}", "{matchLabels: {app: db}}", "{}", "null",
			"{matchExpressions: [{key: app, operator: In, values: [web, job, web]}]}", "{matchExpressions: [{key: app, operator: NotIn, values: [db]}]}")
	}
	terms := func() string {
		term := func() string {
			return "{" + h.rarely(3, "namespaces: [other, default]", "namespaceSelector: {}", "namespaceSelector: {matchLabels: {team: red}}") +
				selector() + ", topologyKey: " + h.oneOf("zone", corev1.LabelHostname) + "}"
		}
		return "{" + required + ": [" + h.rarely(4, term()) + term() + "]}"
	}
	spread := func(key string) string {
		return "{" + h.rarely(4, "minDomains: 3") + h.rarely(3, "nodeAffinityPolicy: Ignore") + h.rarely(3, "nodeTaintsPolicy: Honor") + selector() +
			", topologyKey: " + key + ", maxSkew: " + h.oneOf("1", "1", "2") + ", whenUnsatisfiable: " + h.oneOf("DoNotSchedule", "DoNotSchedule", "ScheduleAnyway") + "}"
	}
	const sidecar, initial = "{restartPolicy: Always, resources: {requests: {cpu: 1}}}", "{resources: {requests: {cpu: 2}}}"
	return h.rarely(5, "nodeSelector: {zone: a}", "nodeSelector: {disk: ssd}") +
		h.rarely(3, "tolerations: [{operator: Exists}]", "tolerations: [{key: reserved, value: gpu}]") +
		h.rarely(5, "initContainers: ["+sidecar+", "+initial+"]", "initContainers: ["+initial+", "+sidecar+"]", "overhead: {cpu: 500m}") +
		h.rarely(3, "containers: [{resources: {requests: {example.com/gpu: 1}}}]", "containers: [{resources: {requests: {memory: 5Gi}}}]",
			"containers: [{ports: [{hostPort: 80, protocol: "+h.oneOf("TCP", "UDP")+", hostIP: '"+h.oneOf("", "10.0.0.1", "10.0.0.2")+"'}]}]") +
		h.rarely(7, mounts(claimInZoneA), mounts(claimForOnePod)) +
		h.rarely(2, "topologySpreadConstraints: ["+h.rarely(3, spread(corev1.LabelHostname))+spread("zone")+"]") +
		"affinity: {" + h.rarely(4, "podAffinity: "+terms()) + h.rarely(3, "podAntiAffinity: "+terms()) +
		h.rarely(6, "nodeAffinity: {"+required+": {nodeSelectorTerms: ["+h.rarely(2, "{matchExpressions: [{key: zone, operator: NotIn, values: [b]}]}")+
			"{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]}}") +
		fmt.Sprint("}, priority: ", h.random.IntN(priorities))
}

func (h *history) nodeName() string { return fmt.Sprint("n", h.random.IntN(6)) }

func (h *history) changeNode() {
	h.addNode(h.nodeName(), h.oneOf("a", "a", "b", "b", "c", ""), 2+h.random.IntN(6), h.rarely(2, "metadata: {labels: {disk: ssd}}")+
		h.rarely(4, "spec: {unschedulable: true}", "spec: {taints: [{key: reserved, value: gpu, effect: "+h.oneOf("NoSchedule", "NoExecute", "PreferNoSchedule")+"}]}")+
		"status: {"+h.rarely(10, "conditions: [{type: Ready, status: 'False'}]")+
		"allocatable: {memory: 12Gi, example.com/gpu: "+h.oneOf("0", "2")+", pods: "+h.oneOf("3", "110")+"}}")
}

func (h *history) step() {
	var pod *corev1.Pod
	if names := slices.Sorted(maps.Keys(h.pods)); len(names) > 0 {
		pod = h.pods[h.oneOf(names...)]
	}
	switch roll := h.random.IntN(30); {
	case roll < 10 || pod == nil:
		pod = newPod(h.t, fmt.Sprint(h.oneOf("web-", "db-", "job-"), h.version), h.oneOf("0", "1", "1", "2"), h.rarely(10, "nodeName: "+h.nodeName())+h.oneOf(h.specs...))
		pod.Namespace = h.oneOf("default", "default", "other")
		h.put(pod)
	case roll < 13:
		h.remove(pod.Name)
	case roll == 13:
		pod.Labels = map[string]string{"app": h.oneOf("web", "db", "job")}
		h.put(pod)
	case roll == 14 && pod.Spec.NodeName != "":
		pod.DeletionTimestamp = &metav1.Time{}
		h.put(pod)
	case roll == 15 && pod.Spec.NodeName != "":
		pod.Status.Phase = corev1.PodSucceeded
		h.put(pod)
	case roll == 16:
		h.changeNode()
	case roll == 17 && h.random.IntN(3) == 0:
		name := h.nodeName()
		delete(h.nodes, name)
		h.model.RemoveNode(name)
	case roll == 18:
		namespace := metav1.ObjectMeta{Name: h.oneOf("default", "other"), Labels: map[string]string{"team": h.oneOf("red", "blue")}}
		h.namespaces[namespace.Name] = namespace.Labels
		h.model.SetNamespace(&corev1.Namespace{ObjectMeta: namespace})
	case roll == 19 && h.random.IntN(3) == 0:
		h.failOver()
	case roll == 20 && len(h.inFlight) > 0 && h.inFlight[0].Subresource == "binding":
		refused := h.inFlight[0]
		h.inFlight = h.inFlight[1:]
		refused.done(client.Result{Err: errConflict})
	case roll < 25 && len(h.inFlight) > 0:
		h.land()
	default:
		h.think()
	}
}

// plainFor is the cluster around one pod, as it will be if every binding in flight lands.
func (h *history) plainFor(name string) plain {
	headedFor := map[string]string{}
	for _, f := range h.inFlight {
		if f.Subresource == "binding" {
			headedFor[f.Key.Name] = f.target()
		}
	}
	p := plain{nodes: h.nodes, namespaces: h.namespaces}
	for _, pod := range h.pods {
		other := *pod
		if other.Spec.NodeName += headedFor[pod.Name]; pod.Name != name && other.Spec.NodeName != "" && !podfacts.Finished(pod) {
			p.others = append(p.others, &other)
		}
	}
	return p
}

// There is one priority, since a nomination keeps room that the plain rules know nothing of.
func TestDecisionsMatchThePlainRules(t *testing.T) {
	forEachHistory(t, 1, func(h *history) {
		for name, pod := range h.pods {
			if podfacts.Finished(pod) {
				continue
			}
			rules, verdicts := h.plainFor(name), h.model.Explain(h.model.Pod(pod.UID)).Nodes
			if len(verdicts) != len(h.nodes) {
				h.t.Fatalf("%d verdicts for %d nodes", len(verdicts), len(h.nodes))
			}
			for _, verdict := range verdicts {
				if broken := rules.objection(pod, h.nodes[verdict.Name]); verdict.Fits != (broken == "") {
					h.t.Fatalf("%s on %s: the model objects %q, the plain rules %q", name, verdict.Name, strings.Join(verdict.Reasons, ", "), broken)
				}
			}
		}
	})
}

func TestNoWaitingPodIsForgotten(t *testing.T) {
	forEachHistory(t, 3, func(h *history) {
		for h.settle(); len(h.terminating()) > 0; h.settle() {
			h.remove(h.terminating()[0])
		}
		for waiting := range h.model.Unbound() {
			pod := h.pods[waiting.Object.Name]
			rules := h.plainFor(pod.Name)
			for _, node := range h.nodes {
				if rules.objection(pod, node) == "" {
					h.t.Fatalf("%s waits, but fits on %s", pod.Name, node.Name)
				}
			}
			if _, failure := h.model.Decide(waiting); failure.Nominated != "" {
				h.t.Fatalf("%s waits, but could preempt on %s", pod.Name, failure.Nominated)
			}
			if podfacts.Condition(&pod.Status, corev1.PodScheduled) == nil || pod.Status.NominatedNodeName != "" {
				h.t.Fatalf("%s waits with the status %+v", pod.Name, pod.Status)
			}
		}
	})
}
