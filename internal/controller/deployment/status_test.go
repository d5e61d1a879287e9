package deployment

import (
	"maps"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

func TestProgressingThroughARollout(t *testing.T) {
	now := time.Unix(1000, 0)
	r := &rollout{
		Deployment: &appsv1.Deployment{Spec: appsv1.DeploymentSpec{ProgressDeadlineSeconds: new(int32(60))}},
		goal:       goal{replicas: 2}, current: &appsv1.ReplicaSet{}, members: []member{{current: true}}, revision: "1",
	}
	pods := func(active, available int32) func() {
		return func() { r.members[0].Census = owned.Census{Active: active, Ready: available, Available: available} }
	}
	wait := func(d time.Duration) func() { return func() { now = now.Add(d) } }
	for i, step := range []struct {
		do      func()
		want    string
		ticking bool
	}{
		{pods(0, 0), reasonCreated, true},
		{wait(50 * time.Second), reasonCreated, true},
		{pods(2, 0), reasonUpdated, true},
		{wait(50 * time.Second), reasonUpdated, true},
		{func() { r.Spec.Paused = true }, reasonPaused, false},
		{wait(time.Hour), reasonPaused, false},
		{func() { r.Spec.Paused = false }, reasonResumed, true},
		{wait(61 * time.Second), reasonTimedOut, false},
		{pods(2, 1), reasonUpdated, true},
		{wait(61 * time.Second), reasonTimedOut, false},
		{func() { r.revision, r.current.Generation = "2", 5 }, reasonFound, true},
		{pods(2, 2), reasonComplete, false},
		{pods(2, 0), reasonComplete, false},
		{wait(time.Hour), reasonComplete, false},
	} {
		step.do()
		status, deadline := r.status(now)
		if got := (&conditions{list: status.Conditions}).get(appsv1.DeploymentProgressing).Reason; got != step.want || deadline.IsZero() == step.ticking {
			t.Fatalf("step %d: got %s with deadline %v, want %s", i, got, deadline, step.want)
		}
		r.Status, r.Annotations = status, map[string]string{api.AnnotationRevision: r.revision}
		if again, _ := r.status(now); !sameStatus(again, status) {
			t.Fatalf("step %d: the status does not settle: %+v, then %+v", i, status, again)
		}
	}
}

func TestUndoRenumbersTheSetThatItReuses(t *testing.T) {
	set := func(annotations map[string]string) *appsv1.ReplicaSet {
		return &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}
	}
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
		"team": "web", corev1.LastAppliedConfigAnnotation: "{}", api.AnnotationRevision: "4",
	}}}
	reused := set(map[string]string{api.AnnotationRevision: "3", api.AnnotationRevisionHistory: "1"})
	got := annotateCurrent(d, reused, []*appsv1.ReplicaSet{reused, set(map[string]string{api.AnnotationRevision: "4"}), set(nil)})
	if want := map[string]string{"team": "web", api.AnnotationRevision: "5", api.AnnotationRevisionHistory: "1,3"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if reused.Annotations[api.AnnotationRevision] != "3" {
		t.Error("the cached ReplicaSet was changed")
	}
}

func TestNewSetIsCurrentAndValidlyNamed(t *testing.T) {
	for _, name := range []string{"web", strings.Repeat("a", 253), strings.Repeat("a.", 126) + "a", "a" + strings.Repeat("a.", 125) + "a"} {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{}}}
		sets := []*appsv1.ReplicaSet{newSet(d)}
		if problems := validation.IsDNS1123Subdomain(sets[0].Name); len(problems) > 0 || findCurrent(d, sets) != 0 {
			t.Errorf("%s: %v, current %d", sets[0].Name, problems, findCurrent(d, sets))
		}
		if d.Spec.Template.Labels = map[string]string{"new": ""}; findCurrent(d, sets) >= 0 {
			t.Error("a changed label makes no new template")
		}
	}
}
