package client

import (
	"cmp"
	"fmt"
	"unicode/utf8"

	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// Write is one change to ask for. The functions below make the usual ones.
// Its Object is encoded later, and must not be changed once the write is submitted.
type Write struct {
	Verb        skiffv1.Write_Verb
	Resource    string
	Subresource string
	Key         api.Key

	// A write carries at most one of these three.
	Object        api.Object
	Patch         []byte
	DeleteOptions *metav1.DeleteOptions
	PatchType     types.PatchType

	// IfVersion and IfUID, where set, must match the stored object, or the write conflicts.
	IfVersion api.Version
	IfUID     types.UID

	// Actor and Cause are recorded as the change's provenance.
	Actor string
	Cause api.Version
	// FieldManager, if set, comes to own the changed fields, as server-side apply sees it.
	FieldManager string
	// ReturnObject asks for Result.Body.
	ReturnObject bool
}

// Result is how a Write ended.
type Result struct {
	// Version is that of the change, or the object's present one if nothing changed.
	Version api.Version
	Body    []byte
	// Err is nil if the write was committed. Otherwise it surely was not, unless
	// api.IsOutcomeUnknown says so.
	Err error
}

// Create stores a new object.
func Create[T api.Object](resource api.Type[T], obj T) Write {
	return Write{Verb: skiffv1.Write_VERB_CREATE, Resource: resource.Name, Key: api.KeyOf(obj), Object: obj}
}

// Update replaces all of an object but its status. It is conditional on the UID and
// resourceVersion of obj, where those are set.
func Update[T api.Object](resource api.Type[T], obj T) Write {
	return Write{
		Verb: skiffv1.Write_VERB_UPDATE, Resource: resource.Name, Key: api.KeyOf(obj), Object: obj,
		IfUID: obj.GetUID(), IfVersion: api.VersionOf(obj),
	}
}

// UpdateStatus replaces an object's status, on the same conditions as Update.
// Besides the status, obj needs only its Identity.
func UpdateStatus[T api.Object](resource api.Type[T], obj T) Write {
	write := Update(resource, obj)
	write.Subresource = "status"
	return write
}

// Scale sets an object's replicas, on the same conditions as Update.
func Scale(resource string, scale *autoscalingv1.Scale) Write {
	write := Update(api.Scales, scale)
	write.Resource, write.Subresource = resource, "scale"
	return write
}

// Identity is the metadata that tells which object, at which version, a write is about.
func Identity(obj metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}
}

// Patch changes part of obj, at whatever version it is, if it is still the same object.
func Patch(resource string, obj metav1.Object, patchType types.PatchType, patch []byte) Write {
	return Write{Verb: skiffv1.Write_VERB_PATCH, Resource: resource, Key: api.KeyOf(obj), IfUID: obj.GetUID(), PatchType: patchType, Patch: patch}
}

// Delete deletes obj, but not a later object of the same name. options may be nil.
func Delete(resource string, obj metav1.Object, options *metav1.DeleteOptions) Write {
	return Write{Verb: skiffv1.Write_VERB_DELETE, Resource: resource, Key: api.KeyOf(obj), IfUID: obj.GetUID(), DeleteOptions: options}
}

// DeleteCollection deletes all of a resource's objects in a namespace.
func DeleteCollection(resource, namespace string) Write {
	return Write{Verb: skiffv1.Write_VERB_DELETE_COLLECTION, Resource: resource, Key: api.Key{Namespace: namespace}}
}

// Bind assigns a pod to a node. It conflicts if the pod has one.
func Bind(pod metav1.Object, node string) Write {
	return Write{
		Verb: skiffv1.Write_VERB_CREATE, Resource: api.Pods.Name, Subresource: "binding", Key: api.KeyOf(pod), IfUID: pod.GetUID(),
		Object: &corev1.Binding{Target: corev1.ObjectReference{Kind: "Node", Name: node}},
	}
}

// RequestToken asks for a token for a ServiceAccount. The result's body is a TokenRequest.
func RequestToken(account api.Key, spec authenticationv1.TokenRequestSpec) Write {
	return Write{
		Verb: skiffv1.Write_VERB_CREATE, Resource: api.ServiceAccounts.Name, Subresource: "token", Key: account,
		Object: &authenticationv1.TokenRequest{Spec: spec}, ReturnObject: true,
	}
}

func (w *Write) String() string {
	return fmt.Sprintf("%s %s %s %s", w.Verb, w.Resource, cmp.Or(w.Subresource, "-"), w.Key)
}

func (w *Write) encode() (*skiffv1.Write, error) {
	if !utf8.ValidString(w.Key.Namespace) || !utf8.ValidString(w.Key.Name) {
		// gRPC would refuse the whole batch, in a way that looks like a lost reply.
		return nil, fmt.Errorf("the name %q is not UTF-8 text", w.Key)
	}
	body, err := w.Patch, error(nil)
	switch {
	case w.Object != nil:
		body, err = w.Object.Marshal()
	case w.DeleteOptions != nil:
		body, err = w.DeleteOptions.Marshal()
	}
	return &skiffv1.Write{
		Verb: w.Verb, Resource: w.Resource, Subresource: w.Subresource, Namespace: w.Key.Namespace, Name: w.Key.Name,
		Body: body, PatchType: string(w.PatchType), IfVersion: uint64(w.IfVersion), IfUid: string(w.IfUID),
		Actor: w.Actor, Cause: uint64(w.Cause), FieldManager: w.FieldManager, ReturnObject: w.ReturnObject,
	}, err
}
