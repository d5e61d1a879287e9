package statefulset

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

func newPlanner(replicas, partition, maxUnavailable int32, parallel bool) planner {
	rolling := &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}
	if maxUnavailable > 0 {
		rolling.MaxUnavailable = new(intstr.FromInt32(maxUnavailable))
	}
	spec := &appsv1.StatefulSetSpec{Replicas: &replicas, UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: "RollingUpdate", RollingUpdate: rolling}}
	if parallel {
		spec.PodManagementPolicy = appsv1.ParallelPodManagement
	}
	return planner{spec, "n", owned.NewProbation(0, time.Now()), 500}
}

// membersOf reads a letter an ordinal: N and O are ready pods of the new and the old
// revision, n and o unready ones, t is terminating, f has failed, and _ is missing.
func membersOf(picture string) (members []*member) {
	for ordinal, letter := range picture {
		if letter != '_' {
			members = append(members, &member{Facts: facts{
				ordinal: ordinal, revision: strings.ToLower(string(letter)), terminating: letter == 't', finished: letter == 'f',
				Readiness: owned.Readiness{Ready: letter == 'N' || letter == 'O'},
			}})
		}
	}
	return members
}

func TestPlan(t *testing.T) {
	ordered, parallel := newPlanner(3, 0, 0, false), newPlanner(3, 0, 0, true)
	for i, c := range []struct {
		planner
		pods, want string
	}{
		{ordered, "", "+0"}, {ordered, "n", ""}, {ordered, "N_N", "+1"}, {ordered, "Nt", ""}, {ordered, "Nf", "-1"},
		{ordered, "NNNNN", "-4"}, {ordered, "NNNNt", ""}, {ordered, "nNNN", ""}, {ordered, "NNNnn", ""}, {ordered, "OOOO", "-3"},
		{ordered, "OOO", "-2"}, {ordered, "OOn", ""}, {ordered, "OON", "-1"}, {ordered, "oON", ""},
		{parallel, "_n", "+0+2"}, {parallel, "nNNNN", "-4-3"}, {parallel, "OO_", "+2"}, {parallel, "ooo", "-2"}, {parallel, "oON", "-1"},
		{newPlanner(3, 2, 0, false), "OON", ""}, {newPlanner(3, 0, 2, false), "OOO", "-2-1"}, {newPlanner(3, 0, 2, true), "nOO", "-2"},
		{newPlanner(0, 0, 0, false), "NN", "-1"},
	} {
		p, got := c.plan(membersOf(c.pods)), ""
		for _, ordinal := range p.create {
			got += fmt.Sprint("+", ordinal)
		}
		for _, m := range p.remove {
			got += fmt.Sprint("-", m.Facts.ordinal)
		}
		if got != c.want {
			t.Errorf("case %d, %q: got %q, want %q", i, c.pods, got, c.want)
		}
	}
}

func TestRolloutsEndAndKeepTheirBudget(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		replicas, partition, limit := random.IntN(8), random.IntN(3), random.IntN(4)
		pl := newPlanner(int32(replicas), int32(partition), int32(limit), seed%2 == 0)
		members := membersOf(strings.Repeat("O", replicas+random.IntN(3)))
		for range 300 {
			p := pl.plan(members)
			for _, m := range p.remove {
				m.Facts.terminating = m.Facts.terminating || random.IntN(3) > 0
			}
			for _, ordinal := range p.create {
				if slices.ContainsFunc(members, func(m *member) bool { return m.Facts.ordinal == ordinal }) {
					t.Fatalf("seed %d: ordinal %d is created while it exists", seed, ordinal)
				}
				members = append(members, &member{Facts: facts{ordinal: ordinal, revision: "n"}})
			}
			slices.SortFunc(members, func(a, b *member) int { return cmp.Compare(a.Facts.ordinal, b.Facts.ordinal) })
			down := replicas
			members = slices.DeleteFunc(members, func(m *member) bool {
				if m.Facts.ordinal < replicas && pl.healthy(m) {
					down--
				}
				m.Facts.Ready = m.Facts.Ready || random.IntN(2) == 0
				return m.Facts.terminating && random.IntN(2) == 0
			})
			if down > max(limit, 1) {
				t.Fatalf("seed %d: %d pods are down", seed, down)
			}
		}
		if status := pl.status(members, "o"); int(status.Replicas) != replicas || int(status.UpdatedReplicas) != max(replicas-partition, 0) {
			t.Fatalf("seed %d: it ended at %+v", seed, status)
		}
	}
}

func TestSplitOrdinal(t *testing.T) {
	for name, want := range map[string]string{"web-0": "web 0", "a-1-20": "a-1 20", "web-03": " 0", "web-": " 0", "7": " 0"} {
		if stem, ordinal := splitOrdinal(name); fmt.Sprint(stem, " ", ordinal) != want {
			t.Errorf("%s: got %q and %d", name, stem, ordinal)
		}
	}
}
