package provenance

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// parse reads lines of "VERSION USER NAME VERB CAUSE". Each version is a millisecond.
func parse(lines ...string) (h history) {
	for _, line := range lines {
		change := &skiffv1.Change{Resource: "things", Type: skiffv1.Change_TYPE_MODIFIED, Provenance: &skiffv1.Provenance{}}
		var verb string
		_, _ = fmt.Sscan(line, &change.Version, &change.Provenance.User, &change.Name, &verb, &change.Provenance.Cause)
		switch change.Provenance.UnixMicros = int64(change.Version) * 1000; verb {
		case "create":
			change.Type = skiffv1.Change_TYPE_ADDED
		case "status", "binding":
			change.Provenance.Subresource = verb
		}
		h = append(h, change)
	}
	return h
}

func TestExplain(t *testing.T) {
	for name, c := range map[string]struct {
		history   history
		want      string
		compacted bool
	}{
		"causes are followed past other changes": {parse(
			"1 user set create 0", "2 user other create 0", "3 manager pod create 1", "5 scheduler pod binding 3", "9 nodelet pod status 5",
		), "1 3+2 5+2 9+4", false},
		"a later request does not hide the origin": {parse(
			"1 user set create 0", "2 manager pod create 1", "3 scheduler pod binding 2", "4 user pod update 0",
		), "1 2+1 3+1 4", false},
		"an earlier object of the same name is another": {parse(
			"1 user pod create 0", "2 user pod update 0", "3 user pod create 0",
		), "3", false},
		"a status that had not seen a request stands for it": {parse(
			"1 user set create 0", "2 user set update 0", "3 manager set status 1", "4 manager pod create 3",
		), "2 4+2", false},
		"a status that had seen it is a step": {parse(
			"1 user set create 0", "2 user set update 0", "3 manager set status 2", "4 manager pod create 3",
		), "2 3+1 4+1", false},
		"the cause is compacted":    {parse("7 manager pod create 3", "8 scheduler pod binding 7"), "7 8+1", true},
		"the creation is compacted": {parse("7 user pod update 0"), "7", true},
		"a cause in the future":     {parse("7 user pod create 8", "8 user pod update 7"), "7 8+1", true},
	} {
		chain := c.history.explain(Subject{"things", api.Key{Name: "pod"}})
		var steps []string
		for _, step := range chain.Steps {
			if steps = append(steps, fmt.Sprint(step.Version)); step.AfterMs != nil {
				steps[len(steps)-1] += fmt.Sprint("+", *step.AfterMs)
			}
		}
		if strings.Contains(chain.Steps[0].Note, "compacted") != c.compacted {
			t.Errorf("%s: the first step's note is %q", name, chain.Steps[0].Note)
		}
		if got := strings.Join(steps, " "); got != c.want || chain.Compacted != c.compacted {
			t.Errorf("%s: got %q, compacted %t; want %q, %t", name, got, chain.Compacted, c.want, c.compacted)
		}
	}
}

func TestDescribe(t *testing.T) {
	change := func(resource string, obj api.Object) *skiffv1.Change {
		body, _ := obj.Marshal()
		return &skiffv1.Change{Type: skiffv1.Change_TYPE_MODIFIED, Resource: resource, Body: body}
	}
	web := func(replicas int32, image string) *skiffv1.Change {
		d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &replicas}}
		d.Spec.Template.Spec.Containers = []corev1.Container{{Image: image}}
		return change(api.Deployments.Name, d)
	}
	secret := func(value string) *skiffv1.Change {
		return change(api.Secrets.Name, &corev1.Secret{Data: map[string][]byte{"password": []byte(value)}})
	}
	for want, pair := range map[string][2]*skiffv1.Change{
		"replicas 1 → 3, containers[0].image web:1 → web:2": {web(1, "web:1"), web(3, "web:2")},
		"changed":  {secret("old"), secret("new")},
		"wrote it": {nil, web(1, "web:1")},
	} {
		if got := describe(pair[1], pair[0]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
