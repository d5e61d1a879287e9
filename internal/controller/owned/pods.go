package owned

import (
	"encoding/binary"
	"hash/fnv"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

const randomSuffix = 5

// NewPod returns a randomly named pod that owner, an object of resource, controls.
// Its labels and annotations are its own. The slices and pointers in its spec, and its
// finalizers, are shared with the template: copy one before changing it.
func NewPod(resource *api.Resource, owner metav1.Object, template *corev1.PodTemplateSpec) *corev1.Pod {
	prefix := owner.GetName() + "-"
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), Name: RandomName(prefix), GenerateName: prefix,
			Labels: maps.Clone(template.Labels), Annotations: maps.Clone(template.Annotations), Finalizers: template.Finalizers,
			OwnerReferences: []metav1.OwnerReference{resource.ControllerRef(owner)},
		},
		Spec: template.Spec,
	}
}

// RandomName completes prefix as the apiserver would a generateName.
func RandomName(prefix string) string {
	const longest = 63
	return prefix[:min(len(prefix), longest-randomSuffix)] + rand.String(randomSuffix)
}

// CreatePod asks for pod, with an Event on its owner that tells how that went.
func CreatePod(pass *controller.Pass, resource *api.Resource, owner metav1.Object, pod *corev1.Pod) *controller.Step {
	step := pass.Write(client.Create(api.Pods, pod), client.Normal(resource, owner, "SuccessfulCreate", "Created pod: "+pod.Name))
	step.Failure = func(err error) client.Event {
		message := err.Error()
		// Without the random part, repeats count up one Event.
		if len(pod.Name) == len(pod.GenerateName)+randomSuffix {
			message = strings.ReplaceAll(message, pod.Name, pod.GenerateName)
		}
		return client.Warning(resource, owner, "FailedCreate", "Error creating: "+message)
	}
	return step
}

// DeletePod asks to delete pod, with an Event on its owner that tells how that went.
func DeletePod(pass *controller.Pass, resource *api.Resource, owner metav1.Object, pod *corev1.Pod) *controller.Step {
	step := pass.Write(client.Delete(api.Pods.Name, pod, nil), client.Normal(resource, owner, "SuccessfulDelete", "Deleted pod: "+pod.Name))
	step.Failure = func(err error) client.Event {
		return client.Warning(resource, owner, "FailedDelete", "Error deleting: "+err.Error())
	}
	return step
}

// Refused reports whether a write failed for a reason that trying again is unlikely to mend.
func Refused(err error) bool {
	return err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) &&
		!apierrors.IsServiceUnavailable(err) && !apierrors.IsTooManyRequests(err)
}

// Census counts an owner's active pods.
type Census struct{ Active, Ready, Available int32 }

// Add counts pod if it is active. If it only waits to become available, the pass asks to be repeated then.
func (c *Census) Add(pass *controller.Pass, pod *corev1.Pod, minReadySeconds int32) {
	if !podfacts.Active(pod) {
		return
	}
	c.Active++
	probation := NewProbation(minReadySeconds, pass.Now)
	if probation.Available(ReadinessOf(pod)) {
		c.Ready++
		c.Available++
	} else if later, waiting := probation.Next(); waiting {
		c.Ready++
		pass.RevisitAt(later)
	}
}

// TemplateHash names a template in at most ten characters, fit for a name or a label.
// Raising collisions, which may be nil, gives the same template another hash.
func TemplateHash(template *corev1.PodTemplateSpec, collisions *int32) string {
	encoded, _ := template.Marshal() // It cannot fail, and writes maps in key order.
	if collisions != nil && *collisions != 0 {
		encoded = binary.LittleEndian.AppendUint32(encoded, uint32(*collisions))
	}
	hash := fnv.New32a()
	hash.Write(encoded)
	return rand.SafeEncodeString(strconv.FormatUint(uint64(hash.Sum32()), 10))
}
