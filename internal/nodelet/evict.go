package nodelet

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// criticalPriority is that of system-cluster-critical. Such pods are never evicted.
const criticalPriority = 2_000_000_000

// suspect is a pod that could be evicted to free memory.
type suspect struct {
	pod           *pod
	priority      int32
	used, request int64
}

// evictsBefore puts first the pods that use more than they asked for, which every
// BestEffort pod does and no Guaranteed one; then the lowest priority; then the furthest over.
func evictsBefore(a, b suspect) int {
	within := func(s suspect) int {
		if s.used > s.request {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(within(a), within(b)), cmp.Compare(a.priority, b.priority), cmp.Compare(b.used-b.request, a.used-a.request))
}

// MemoryShort tells the nodelet, from any goroutine, that a node has just been measured
// and found short of memory. It evicts one pod; the next measurement says if that was enough.
func (n *Nodelet) MemoryShort(name string) {
	n.runner.Post(n.ctx, func() {
		var suspects []suspect
		for p := range n.nodes[name].pods {
			if p.Ending != nil && p.Ending.Reason == lifecycle.ReasonEvicted && !p.Stopped() {
				return // its memory is not back yet
			}
			var usage lifecycle.Usage
			p.addUsage(&usage)
			request, priority := requestsOf(p.Object)[corev1.ResourceMemory], ptr.Deref(p.Object.Spec.Priority, 0)
			if p.Ending == nil && usage.MemoryBytes > 0 && priority < criticalPriority {
				suspects = append(suspects, suspect{p, priority, usage.MemoryBytes, request.Value()})
			}
		}
		if len(suspects) == 0 {
			return
		}
		victim := slices.MinFunc(suspects, evictsBefore)
		slog.Warn("evicting a pod to free memory", "pod", api.KeyOf(victim.pod.Object), "bytes", victim.used)
		victim.pod.End(time.Now(), lifecycle.ReasonEvicted, fmt.Sprintf("The node was low on resource: memory. The pod was using %s, and its request is %s.",
			resource.NewQuantity(victim.used, resource.BinarySI), resource.NewQuantity(victim.request, resource.BinarySI)))
		n.podQueue.Add(victim.pod.key)
	})
}
