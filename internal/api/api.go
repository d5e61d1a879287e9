// Package api is the vocabulary that every part of skiff shares: what an object,
// a resource, a key and a version are, and the few names that components agree on.
package api

import (
	"cmp"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Object is any object that skiff serves. Its protobuf encoding, which always has
// the metadata as field 1, is what etcd stores and what gRPC carries.
type Object interface {
	metav1.Object
	runtime.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// As returns obj as a T, which is nil if obj is.
func As[T Object](obj Object) T {
	typed, _ := obj.(T)
	return typed
}

// Key names an object within its resource.
type Key struct{ Namespace, Name string }

// KeyOf returns the key of obj.
func KeyOf(obj metav1.Object) Key { return Key{obj.GetNamespace(), obj.GetName()} }

func (k Key) String() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

// Compare orders keys as lists do: by namespace, then by name.
func (k Key) Compare(other Key) int {
	if k.Namespace != other.Namespace {
		return cmp.Compare(k.Namespace, other.Namespace)
	}
	return cmp.Compare(k.Name, other.Name)
}

// Version is a resourceVersion. Every change in a cluster has its own, and later
// changes have higher ones. Zero stands for none.
type Version uint64

func (v Version) String() string {
	if v == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(v), 10)
}

// ParseVersion reads a resourceVersion. An empty one is zero.
func ParseVersion(text string) (Version, error) {
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("invalid resourceVersion %q: not a whole number", text)
	}
	return Version(n), nil
}

// VersionOf returns the version of an object that came from the cluster.
func VersionOf(obj metav1.Object) Version {
	version, _ := ParseVersion(obj.GetResourceVersion())
	return version
}

// Resource is one collection of objects.
type Resource struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// Name identifies the resource in the store and over gRPC: "pods", "deployments.apps".
	Name string
	// Custom marks a resource that a CustomResourceDefinition describes.
	Custom bool
	// New returns an empty object.
	New func() Object
}

// GroupResource is the resource as errors name it.
func (r *Resource) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.Plural}
}

// PatchTypes returns the media types of the patches that the resource takes. A strategic
// merge patch needs the merge keys in a Go type's tags, which a custom resource lacks.
func (r *Resource) PatchTypes() []string {
	accepted := []string{string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyYAMLPatchType)}
	if r.Custom {
		return accepted
	}
	return append(accepted, string(types.StrategicMergePatchType))
}

// Decode returns a new object from its stored bytes, at the given version.
func (r *Resource) Decode(body []byte, version Version) (Object, error) {
	obj := r.New()
	if err := obj.Unmarshal(body); err != nil {
		return nil, fmt.Errorf("decode %s: %w", r.Kind, err)
	}
	obj.SetResourceVersion(version.String())
	return obj, nil
}

// ControllerRef returns the owner reference by which owner, of this resource, controls an object.
func (r *Resource) ControllerRef(owner metav1.Object) metav1.OwnerReference {
	return *metav1.NewControllerRef(owner, r.GroupVersionKind)
}

// Type is a Resource whose objects are known to be of Go type T.
type Type[T Object] struct{ *Resource }

// Scope says whether a resource's objects live in namespaces.
type Scope bool

// The two scopes.
const (
	Namespaced  Scope = true
	ClusterWide Scope = false
)

// Define describes the resource whose objects are of type *S.
func Define[S any, T interface {
	*S
	Object
}](version schema.GroupVersion, kind, plural string, scope Scope) Type[T] {
	return Type[T]{&Resource{
		GroupVersionKind: version.WithKind(kind),
		Plural:           plural,
		Namespaced:       bool(scope),
		Name:             version.WithResource(plural).GroupResource().String(),
		New:              func() Object { return T(new(S)) },
	}}
}

// Urgency is a write's place in the queue for the store.
type Urgency int

const (
	// Ordinary writes go in the order of their arrival.
	Ordinary Urgency = iota
	// Urgent writes show that a process is alive. They wait for no others.
	Urgent
	// Droppable writes go last, and are refused under overload.
	Droppable
)

// PathOf returns where the REST API serves a group and version: "api/v1", "apis/apps/v1".
func PathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "api/" + gv.Version
	}
	return "apis/" + gv.String()
}
