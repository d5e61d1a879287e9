package garbage

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/controller"
)

type object = metav1.PartialObjectMetadata

// thing is an object whose UID is its name. An owner is "NAME", for a ConfigMap, or "NAME VERSION KIND".
func thing(namespace, name string, owners ...string) *object {
	obj := &object{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}}
	for _, owner := range owners {
		words := strings.Fields(owner + " v1 ConfigMap")
		obj.OwnerReferences = append(obj.OwnerReferences, metav1.OwnerReference{UID: types.UID(words[0]), APIVersion: words[1], Kind: words[2], BlockOwnerDeletion: new(true)})
	}
	return obj
}

func held(finalizer string, obj *object) *object {
	obj.DeletionTimestamp, obj.Finalizers = &metav1.Time{}, []string{finalizer}
	return obj
}

func TestCollector(t *testing.T) {
	const widget, orphan, foreground = "w example.test/v1 Widget", metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents
	loose := held("hold", thing("ns", "b", "a"))
	loose.OwnerReferences[0].BlockOwnerDeletion = nil
	for name, test := range map[string]struct {
		objects []*object
		removed string
		want    string
	}{
		"an owner that arrives later in a snapshot": {objects: []*object{thing("ns", "b", "a"), thing("ns", "a")}},
		"an owner that goes":                        {[]*object{thing("ns", "a"), thing("ns", "b", "a")}, "a", "b:Background"},
		"an owner that never was":                   {objects: []*object{thing("ns", "b", "a")}, want: "b:Background"},
		"one owner of two":                          {objects: []*object{thing("ns", "a"), thing("ns", "b", "a", "x")}, want: "b:owners=1"},
		"an owner in another namespace":             {objects: []*object{thing("other", "a"), thing("ns", "b", "a")}, want: "b:Background"},
		"a cluster-wide owner":                      {objects: []*object{thing("", "a"), thing("ns", "b", "a v1 Node")}},
		"a cluster-wide dependent of a namespaced":  {[]*object{thing("ns", "a"), thing("", "b", "a")}, "a", ""},
		"an Event, which the cache lacks":           {objects: []*object{thing("ns", "b", "e v1 Event")}},
		"an unknown kind":                           {objects: []*object{thing("ns", "b", widget)}},
		"a kind that is defined later":              {objects: []*object{thing("ns", "b", widget), thing("", "widgets.example.test")}, want: "b:Background"},
		"a custom owner that was seen to go":        {[]*object{thing("ns", "w"), thing("ns", "b", widget)}, "w", "b:Background"},
		"orphaning starts with the dependents":      {objects: []*object{held(orphan, thing("ns", "a")), thing("ns", "b", "a")}, want: "b:owners=0"},
		"and ends with the owner":                   {[]*object{held(orphan, thing("ns", "a")), thing("ns", "b", "a")}, "b", "a:released"},
		"foreground passes down the tree": {
			objects: []*object{held(foreground, thing("ns", "a")), thing("ns", "b", "a"), thing("ns", "c", "b"), thing("ns", "d", "a")}, want: "b:Foreground d:Background",
		},
		"foreground waits for a blocking dependent": {objects: []*object{held(foreground, thing("ns", "a")), held("hold", thing("ns", "b", "a"))}},
		"but for no other":                          {objects: []*object{held(foreground, thing("ns", "a")), loose}, want: "a:released"},
		"a cycle does not wait for ever": {
			objects: []*object{held(foreground, thing("ns", "a", "b")), held(foreground, thing("ns", "b", "a"))}, want: "a:released b:released",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cache, queue := map[string]api.Object{}, map[types.UID]bool{}
			scopeOf := func(kind schema.GroupKind) (api.Scope, bool) {
				if cache["widgets."+kind.Group] != nil {
					return api.Namespaced, true
				}
				scope, served := builtInKinds()[kind]
				return scope, served
			}
			c := &collector{newGraph(func(_ string, key api.Key) api.Object { return cache[key.Name] }, scopeOf), func(uid types.UID) { queue[uid] = true }}
			change := func(name string, old, obj api.Object) {
				resource := "things"
				if strings.Contains(name, ".") {
					resource = definitions.Name
				}
				cache[name] = obj
				c.observe(resource, old, obj, 0)
				c.trigger(resource, old, obj)
			}
			// run returns what the passes that are due would write.
			run := func() (writes []string) {
				for uid := range queue {
					pass := &controller.Pass{Key: api.Key{Name: string(uid)}}
					c.reconcile(pass)
					for _, step := range pass.Steps {
						writes = append(writes, describe(step))
					}
				}
				slices.Sort(writes)
				return writes
			}
			for _, obj := range test.objects {
				change(obj.Name, nil, obj)
			}
			if test.removed != "" {
				clear(queue)
				change(test.removed, cache[test.removed], nil)
			}
			if got := strings.Join(run(), " "); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
			for name, obj := range cache {
				if obj != nil {
					change(name, obj, nil)
				}
			}
			if len(c.objects)+len(c.families) > 0 {
				t.Errorf("with everything gone, the graph holds %v and %v", c.objects, c.families)
			}
		})
	}
}

func describe(step *controller.Step) string {
	switch patch := string(step.Patch); {
	case step.DeleteOptions != nil:
		return fmt.Sprintf("%s:%s", step.Key.Name, *step.DeleteOptions.PropagationPolicy)
	case strings.Contains(patch, "finalizers"):
		return step.Key.Name + ":released"
	default:
		return fmt.Sprintf("%s:owners=%d", step.Key.Name, strings.Count(patch, `"uid"`))
	}
}
