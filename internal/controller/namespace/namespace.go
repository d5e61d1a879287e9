// Package namespace empties each namespace that has been deleted, and then lets it go.
//
// A namespace whose finalizer is removed by hand goes before it is empty. The objects
// that it leaves behind are deleted too.
package namespace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

type reconciler struct {
	cache      *client.Cache
	namespaces client.Table[*corev1.Namespace]
	lull       owned.Lull
	// swept holds the namespaces whose Events, which the cache lacks, have been deleted.
	swept map[api.Key]types.UID
}

// Register adds the namespace controller.
func Register(r *controller.Runner) {
	c := &reconciler{cache: r.Cache, namespaces: client.Watch(r.Cache, api.Namespaces), lull: owned.Notes[time.Time](r), swept: owned.Notes[types.UID](r)}
	queue := r.Add("namespace-controller", c.reconcile)
	controller.For(queue, c.namespaces)
	controller.OnEverything(queue, func(_ string, old, obj api.Object) {
		key := api.Key{Name: cmp.Or(obj, old).GetNamespace()}
		if ns := c.namespaces.Get(key); key.Name != "" && (ns == nil || ns.DeletionTimestamp != nil) {
			queue.Add(key)
		}
	})
}

func (c *reconciler) reconcile(pass *controller.Pass) {
	switch ns := c.namespaces.Get(pass.Key); {
	case ns == nil:
		delete(c.swept, pass.Key)
		delete(c.lull, pass.Key)
		// One by one and by UID, since the name may be in use again by the time these commit.
		for resource, stray := range c.cache.Objects(pass.Key.Name) {
			if stray.GetDeletionTimestamp() == nil {
				pass.Write(client.Delete(resource, stray, inBackground))
			}
		}
	case ns.DeletionTimestamp != nil:
		c.empty(pass, ns)
	}
}

var inBackground = &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}

func (c *reconciler) empty(pass *controller.Pass, ns *corev1.Namespace) {
	remaining, finalizers, undeleted, total := map[string]int{}, map[string]int{}, map[string]bool{}, 0
	for resource, obj := range c.cache.Objects(ns.Name) {
		total++
		remaining[resource]++
		for _, finalizer := range obj.GetFinalizers() {
			finalizers[finalizer]++
		}
		if obj.GetDeletionTimestamp() == nil {
			undeleted[resource] = true
		}
	}
	owned.Pace(pass, total)
	for resource := range undeleted {
		pass.Write(client.DeleteCollection(resource, ns.Name))
	}

	switch {
	case total > 0 || !slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes):
		c.report(pass, ns, remaining, finalizers)
	case c.swept[pass.Key] != ns.UID:
		pass.Write(client.DeleteCollection(api.Events.Name, ns.Name)).Done = func(result client.Result) {
			if result.Err == nil {
				c.swept[pass.Key] = ns.UID
			}
		}
		pass.RevisitAt(pass.Now)
	default:
		released := &corev1.Namespace{ObjectMeta: client.Identity(ns)}
		released.Spec.Finalizers = slices.DeleteFunc(slices.Clone(ns.Spec.Finalizers), func(name corev1.FinalizerName) bool { return name == corev1.FinalizerKubernetes })
		pass.Write(client.Update(api.Namespaces, released)).Subresource = "finalize"
	}
}

// report tells in the namespace's conditions what it is waiting for.
func (c *reconciler) report(pass *controller.Pass, ns *corev1.Namespace, remaining, finalizers map[string]int) {
	content := corev1.NamespaceCondition{Type: corev1.NamespaceContentRemaining, Status: corev1.ConditionFalse, Reason: "ContentRemoved", Message: "All content successfully removed"}
	if len(remaining) > 0 {
		content.Status, content.Reason = corev1.ConditionTrue, "SomeResourcesRemain"
		content.Message = "Some resources are remaining: " + list(remaining, "%s has %d resource instances")
	}
	held := corev1.NamespaceCondition{Type: corev1.NamespaceFinalizersRemaining, Status: corev1.ConditionFalse, Reason: "ContentHasNoFinalizers", Message: "No content is held by a finalizer"}
	if len(finalizers) > 0 {
		held.Status, held.Reason = corev1.ConditionTrue, "SomeFinalizersRemain"
		held.Message = "Some content in the namespace has finalizers remaining: " + list(finalizers, "%s in %d resource instances")
	}
	status := corev1.NamespaceStatus{Phase: ns.Status.Phase, Conditions: slices.Clone(ns.Status.Conditions)}
	for _, condition := range []corev1.NamespaceCondition{content, held} {
		condition.LastTransitionTime = metav1.NewTime(pass.Now)
		i := slices.IndexFunc(status.Conditions, func(old corev1.NamespaceCondition) bool { return old.Type == condition.Type })
		if i < 0 {
			status.Conditions = append(status.Conditions, condition)
			continue
		}
		if old := status.Conditions[i]; old.Status == condition.Status {
			condition.LastTransitionTime = old.LastTransitionTime
		}
		status.Conditions[i] = condition
	}
	if c.lull.Due(pass, !slices.Equal(status.Conditions, ns.Status.Conditions), false) {
		pass.Write(client.UpdateStatus(api.Namespaces, &corev1.Namespace{ObjectMeta: client.Identity(ns), Status: status}))
	}
}

func list(counts map[string]int, format string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf(format, name, counts[name]))
	}
	return strings.Join(parts, ", ")
}
