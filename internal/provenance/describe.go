package provenance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

const mostFields, longestValue = 3, 40

// resources are those whose changes are told field by field. Of others only the metadata
// is read. Secrets are left out so that their values are never shown.
var resources = func() map[string]*api.Resource {
	byName := map[string]*api.Resource{}
	for _, r := range []*api.Resource{
		api.Pods.Resource, api.Nodes.Resource, api.Namespaces.Resource, api.Services.Resource, api.ConfigMaps.Resource,
		api.Deployments.Resource, api.ReplicaSets.Resource, api.StatefulSets.Resource, api.DaemonSets.Resource,
		api.ReplicationControllers.Resource, api.Jobs.Resource, api.CronJobs.Resource, api.Leases.Resource,
		api.PersistentVolumes.Resource, api.PersistentVolumeClaims.Resource, api.EndpointSlices.Resource,
		api.HorizontalPodAutoscalers.Resource, api.PodDisruptionBudgets.Resource, api.ServiceAccounts.Resource,
	} {
		byName[r.Name] = r
	}
	return byName
}()

func decode(change *skiffv1.Change) api.Object {
	var obj api.Object = &metav1.PartialObjectMetadata{}
	if known := resources[change.Resource]; known != nil {
		obj = known.New()
	}
	_ = obj.Unmarshal(change.Body) // An apiserver encoded it.
	return obj
}

// describe says what a change did. before may be nil.
func describe(change, before *skiffv1.Change) string {
	if change.Type == skiffv1.Change_TYPE_DELETED {
		return "removed"
	}
	obj := decode(change)
	pod, _ := obj.(*corev1.Pod)
	switch {
	case change.Type == skiffv1.Change_TYPE_ADDED:
		if replicas, has := fieldsOf(obj)["spec.replicas"]; has {
			return "created with replicas " + replicas
		}
		return "created"
	case pod != nil && change.GetProvenance().GetSubresource() == "binding":
		return "bound to " + pod.Spec.NodeName
	case pod != nil && isStatus(change):
		return podState(pod)
	case before == nil:
		return "wrote " + cmp.Or(change.GetProvenance().GetSubresource(), "it")
	}
	old := decode(before)
	if old.GetDeletionTimestamp() == nil && obj.GetDeletionTimestamp() != nil {
		return "deleted: terminating"
	}
	if holder, elected := holderOf(change); elected && holder == "" {
		return "freed"
	} else if elected {
		return "held by " + holder
	}
	what := cmp.Or(difference(fieldsOf(old), fieldsOf(obj)), "changed")
	if isStatus(change) {
		return "status: " + what
	}
	return what
}

// holderOf returns who holds the lease after a change, if that was a move in an election.
func holderOf(change *skiffv1.Change) (holder string, elected bool) {
	lease, _ := decode(change).(*coordinationv1.Lease)
	if lease == nil || change.GetProvenance().GetLease() != change.Name {
		return "", false
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), true
}

func podState(pod *corev1.Pod) string {
	state := string(pod.Status.Phase)
	if podfacts.Ready(pod) {
		return state + ", Ready"
	}
	for _, condition := range pod.Status.Conditions {
		refused := condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse
		if refused || condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			return state + ", " + condition.Reason + ": " + condition.Message
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return state + ", " + waiting.Reason
		}
	}
	return state + ", " + cmp.Or(pod.Status.Reason, "not Ready")
}

// fieldsOf flattens an object into paths and values, without its bookkeeping.
func fieldsOf(obj api.Object) map[string]string {
	obj.SetManagedFields(nil)
	tree, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	fields := map[string]string{}
	flatten("", tree, fields)
	maps.DeleteFunc(fields, func(path, _ string) bool {
		return strings.HasSuffix(path, "Time") || strings.HasSuffix(path, "eneration") || strings.HasSuffix(path, ".timeAdded") ||
			strings.HasSuffix(path, corev1.LastAppliedConfigAnnotation)
	})
	return fields
}

func flatten(path string, value any, into map[string]string) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, field := range value {
			flatten(strings.TrimPrefix(path+"."+key, "."), field, into)
		}
	case []any:
		for i, item := range value {
			entry, _ := item.(map[string]any)
			switch kind, _ := entry["type"].(string); {
			case kind != "" && entry["status"] != nil: // A condition.
				flatten(path+"."+kind, entry["status"], into)
			case entry["effect"] != nil && entry["key"] != nil:
				flatten(fmt.Sprint(path, "[", entry["key"], ":", entry["effect"], "]"), "set", into)
			default:
				flatten(fmt.Sprint(path, "[", i, "]"), item, into)
			}
		}
	default:
		into[path] = fmt.Sprint(value)
	}
}

// difference lists the first few fields that differ, those of the spec first.
func difference(old, now map[string]string) string {
	all := maps.Clone(old)
	maps.Copy(all, now)
	var main, metadata []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if old[path] == now[path] {
			continue
		}
		told := fmt.Sprintf("%s %s → %s", shortPath(path), shortValue(old[path]), shortValue(now[path]))
		if strings.HasPrefix(path, "metadata.") {
			metadata = append(metadata, told)
		} else {
			main = append(main, told)
		}
	}
	if len(main) == 0 {
		main = metadata
	}
	if len(main) > mostFields {
		main = append(main[:mostFields], fmt.Sprintf("and %d more", len(main)-mostFields))
	}
	return strings.Join(main, ", ")
}

func shortPath(path string) string {
	for _, prefix := range []string{"metadata.", "spec.", "status.", "conditions.", "template.spec."} {
		path = strings.TrimPrefix(path, prefix)
	}
	return path
}

func shortValue(value string) string {
	if runes := []rune(value); len(runes) > longestValue {
		return string(runes[:longestValue]) + "…"
	}
	return cmp.Or(value, "none")
}
