package daemonset

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

func TestNodesAreJudged(t *testing.T) {
	spec := &corev1.PodSpec{NodeSelector: map[string]string{"logs": "on"}, Tolerations: []corev1.Toleration{{Key: "known", Operator: "Exists"}}}
	for _, c := range []struct {
		label string
		taint corev1.Taint
		want  welcome
	}{
		{"off", corev1.Taint{}, unwelcome},
		{"on", corev1.Taint{Key: "other", Effect: "PreferNoSchedule"}, wanted},
		{"on", corev1.Taint{Key: "other", Effect: "NoSchedule"}, tolerated},
		{"on", corev1.Taint{Key: "other", Effect: "NoExecute"}, unwelcome},
		{"on", corev1.Taint{Key: "known", Effect: "NoExecute"}, wanted},
		{"on", corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: "NoExecute"}, wanted},
		{"on", corev1.Taint{Key: corev1.TaintNodeNetworkUnavailable, Effect: "NoSchedule"}, tolerated},
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"logs": c.label}}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{c.taint}}}
		if got := newPlacement(spec, slices.Values([]*corev1.Node{})).judge(node); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestRolloutsEndAndKeepTheirBudget(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		nodes, surge, unavailable := 1+random.IntN(8), 0, 1+random.IntN(3)
		if seed%2 == 0 {
			surge, unavailable = unavailable, 0
		}
		strategy := appsv1.DaemonSetUpdateStrategy{Type: "RollingUpdate", RollingUpdate: &appsv1.RollingUpdateDaemonSet{
			MaxSurge: new(intstr.FromInt(surge)), MaxUnavailable: new(intstr.FromInt(unavailable)),
		}}
		var sites []site
		members := []*member{{Facts: facts{node: "gone"}}, {Facts: facts{node: "0", hash: "old", created: 1}}}
		for i := range nodes {
			sites = append(sites, site{fmt.Sprint(i), wanted})
			members = append(members, &member{Facts: facts{node: fmt.Sprint(i), hash: "old", Readiness: owned.Readiness{Ready: true}}})
		}
		var p plan
		for round := range int64(300) {
			slices.SortFunc(members, func(a, b *member) int { return inOrder(&a.Facts, &b.Facts) })
			p = planFor(strategy, "new", owned.NewProbation(0, time.Now()), sites, members)
			for _, m := range p.remove {
				m.Facts.terminating = random.IntN(3) > 0
			}
			for _, node := range p.create {
				members = append(members, &member{Facts: facts{node: node, hash: "new", created: round + 2}})
			}
			serving, present := map[string]bool{}, 0
			members = slices.DeleteFunc(members, func(m *member) bool {
				f := &m.Facts
				if stray := f.node == "gone" || f.created == 1; !stray {
					present++
					if f.Ready = f.Ready || random.IntN(2) == 0; f.Ready && !f.terminating {
						serving[f.node] = true
					}
				}
				return f.terminating && random.IntN(2) == 0
			})
			if len(serving) < nodes-unavailable || present > nodes+surge {
				t.Fatalf("seed %d: %d pods serve %d of %d nodes", seed, present, len(serving), nodes)
			}
		}
		if done := min(p.status.UpdatedNumberScheduled, p.status.NumberAvailable); int(done) != nodes || len(members) != nodes {
			t.Fatalf("seed %d: it ended with %d pods and %+v", seed, len(members), p.status)
		}
	}
}
