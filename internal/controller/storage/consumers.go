package storage

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// consumers looks after what ties claims to pods.
type consumers struct {
	claims client.Table[*claim]
	pods   client.Table[*corev1.Pod]
	users  client.Index[api.Key, *corev1.Pod]
}

func registerConsumers(r *controller.Runner, claims client.Table[*claim]) {
	cs := &consumers{claims: claims, pods: client.Watch(r.Cache, api.Pods)}
	cs.users = client.IndexByEach(cs.pods, claimsOf)
	protection, making := r.Add("pvc-protection-controller", cs.release), r.Add("ephemeral-volume-controller", cs.makeClaims)
	controller.On(protection, claims, func(old, c *claim) {
		if c != nil && c.DeletionTimestamp != nil {
			protection.Add(api.KeyOf(c))
		}
		if c == nil {
			for pod := range cs.users.Get(api.KeyOf(old)) {
				making.Add(api.KeyOf(pod))
			}
		}
	})
	controller.On(protection, cs.pods, func(old, pod *corev1.Pod) {
		if old != nil && pod != nil && !stopped(pod) {
			return
		}
		for _, key := range claimsOf(cmp.Or(pod, old)) {
			if c := claims.Get(key); c != nil && c.DeletionTimestamp != nil {
				protection.Add(key)
			}
			if old == nil {
				making.Add(api.KeyOf(pod))
			}
		}
	})
}

// claimsOf names the claims that a pod mounts.
func claimsOf(pod *corev1.Pod) (keys []api.Key) {
	for i := range pod.Spec.Volumes {
		switch mounted := &pod.Spec.Volumes[i]; {
		case mounted.PersistentVolumeClaim != nil:
			keys = append(keys, api.Key{Namespace: pod.Namespace, Name: mounted.PersistentVolumeClaim.ClaimName})
		case mounted.Ephemeral != nil:
			keys = append(keys, api.Key{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, mounted)})
		}
	}
	return keys
}

// stopped reports whether a deleted pod's nodelet is done with it, and only finalizers keep it.
func stopped(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0
}

// release lets a deleted claim go once no pod on a node has it. The scheduler places
// no further pods that use a deleted claim.
func (cs *consumers) release(pass *controller.Pass) {
	c := cs.claims.Get(pass.Key)
	if c == nil {
		return
	}
	for pod := range cs.users.Get(pass.Key) {
		if pod.Spec.NodeName != "" && !stopped(pod) {
			return
		}
	}
	unprotect(pass, api.PersistentVolumeClaims.Name, c, claimProtection)
}

// makeClaims creates the claims of a pod's ephemeral volumes. The pod owns them, so they go when it does.
func (cs *consumers) makeClaims(pass *controller.Pass) {
	pod := cs.pods.Get(pass.Key)
	if pod == nil || pod.DeletionTimestamp != nil {
		return
	}
	for i := range pod.Spec.Volumes {
		mounted := &pod.Spec.Volumes[i]
		if mounted.Ephemeral == nil {
			continue
		}
		failure := func(err error) client.Event {
			return client.Warning(api.Pods.Resource, pod, "FailedBinding", fmt.Sprintf("ephemeral volume %s: %v", mounted.Name, err))
		}
		name, template := ephemeral.VolumeClaimName(pod, mounted), mounted.Ephemeral.VolumeClaimTemplate
		if c := cs.claims.Get(api.Key{Namespace: pod.Namespace, Name: name}); c != nil {
			if err := ephemeral.VolumeIsForPod(pod, c); err != nil {
				pass.Record(failure(err))
			}
			continue
		}
		pass.Write(client.Create(api.PersistentVolumeClaims, &claim{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: pod.Namespace, Name: name, Labels: template.Labels, Annotations: template.Annotations,
				OwnerReferences: []metav1.OwnerReference{api.Pods.ControllerRef(pod)},
			},
			Spec: template.Spec,
		})).Failure = failure
	}
}
