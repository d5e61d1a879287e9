package owned

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skiff-k8s/skiff/internal/controller"
)

func TestSelectorAgreesWithPackageLabels(t *testing.T) {
	operators := []metav1.LabelSelectorOperator{metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist}
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		key := func() string { return []string{"a", "b", "c"}[random.IntN(3)] }
		value := func() string { return []string{"", "x", "y"}[random.IntN(3)] }
		some := func(most int) map[string]string {
			set := map[string]string{}
			for range random.IntN(most + 1) {
				set[key()] = value()
			}
			return set
		}
		selector := &metav1.LabelSelector{MatchLabels: some(1)}
		for range random.IntN(3) {
			i := random.IntN(len(operators))
			want := metav1.LabelSelectorRequirement{Key: key(), Operator: operators[i]}
			if i < 2 {
				want.Values = []string{value(), value()}
			}
			selector.MatchExpressions = append(selector.MatchExpressions, want)
		}
		if seed%100 == 0 {
			selector = nil
		}
		reference, err := metav1.LabelSelectorAsSelector(selector)
		if set := some(4); err != nil || Compile(selector).Matches(set) != reference.Matches(labels.Set(set)) {
			t.Fatalf("seed %d: %v on %v (%v)", seed, selector, set, err)
		}
	}
}

func TestSelectEachAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	some := func() map[string]string {
		set := map[string]string{}
		for range random.IntN(4) {
			set[[]string{"a", "b", "c"}[random.IntN(3)]] = []string{"", "x", "y"}[random.IntN(3)]
		}
		return set
	}
	selectors, pods := map[int]Selector{-1: Compile(nil)}, make([]*corev1.Pod, 100)
	for i := range pods {
		selectors[i], pods[i] = Compile(&metav1.LabelSelector{MatchLabels: some()}), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: some()}}
	}
	picked := map[int][]*corev1.Pod{}
	for i, pod := range SelectEach(selectors, slices.Values(pods)) {
		picked[i] = append(picked[i], pod)
	}
	for i, selector := range selectors {
		want := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !selector.Matches(pod.Labels) })
		if !slices.Equal(picked[i], want) {
			t.Errorf("%v picked %d pods, want %d", selector, len(picked[i]), len(want))
		}
	}
}

func TestTemplateHash(t *testing.T) {
	template := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"a": "1", "b": "2", "c": "3", "d": "4"}}}
	hash := TemplateHash(template, nil)
	for range 20 {
		if again := TemplateHash(template.DeepCopy(), new(int32(0))); again != hash {
			t.Fatalf("got %s, then %s", hash, again)
		}
	}
	if TemplateHash(template, new(int32(1))) == hash {
		t.Error("a collision does not change the hash")
	}
	if template.Spec.Hostname = "other"; TemplateHash(template, nil) == hash {
		t.Error("the spec does not change the hash")
	}
}

func TestLull(t *testing.T) {
	lull, began := Lull{}, time.Unix(1000, 0)
	for i, step := range []struct {
		at                time.Duration
		stale, final, due bool
	}{
		{0, true, false, false},
		{statusLull - 1, true, false, false},
		{statusLull, true, false, true}, // Further changes do not put it off.
		{statusLull + 1, true, false, false},
		{statusLull + 2, true, true, true},
		{time.Hour, false, true, false},
	} {
		pass := &controller.Pass{Now: began.Add(step.at)}
		if due := lull.Due(pass, step.stale, step.final); due != step.due || pass.Revisit.IsZero() == (step.stale && !due) {
			t.Errorf("step %d: due %v, revisit %v", i, due, pass.Revisit)
		}
	}
	if len(lull) > 0 {
		t.Error("a settled key is remembered")
	}
}

func TestProbationEndsAfterMinReadySeconds(t *testing.T) {
	ready := Readiness{Ready: true, Since: 1000}
	early := NewProbation(5, time.Unix(1004, 0))
	if early.Available(Readiness{}) || early.Available(ready) {
		t.Error("available while not ready, or after 4 of 5 seconds")
	}
	if at, waiting := early.Next(); !waiting || at.Unix() != 1005 {
		t.Errorf("the next turns available at %v, %v", at, waiting)
	}
	if !NewProbation(5, time.Unix(1005, 0)).Available(ready) {
		t.Error("not available after 5 of 5 seconds")
	}
}
