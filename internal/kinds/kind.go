// Package kinds holds what is particular to each kind of object: its names, defaults,
// validation, table columns and subresources. One file defines one kind. The store,
// the request pipeline and both doors work from these definitions alone.
//
// For a write, the pipeline calls a kind's rules in this order: Default, Prepare,
// Admit, Validate, Warnings, Claims. Rules may change obj, never old, and do no I/O.
package kinds

import (
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// Rules is the definition of a kind whose objects are of type T. Every field may be
// left out. Where a rule takes old, it is nil on create.
type Rules[T api.Object] struct {
	// Singular is the singular of the plural name, if that is not the kind in lower case.
	Singular string
	// ListKind is the kind of a list, if that is not the kind followed by "List".
	ListKind   string
	ShortNames []string
	Categories []string
	// ValidName checks a name, or a generateName prefix. The default wants a DNS subdomain.
	ValidName func(name string, prefix bool) []string

	// Screen may refuse an encoded object that would be unsafe to decode.
	Screen func(encoded []byte) error
	// Default fills in what the sender left out.
	Default func(obj T)
	// Prepare sets the fields that the server owns, such as a new object's status.
	Prepare func(obj, old T)
	// Admit does what depends on other objects, such as looking up a priority.
	Admit func(cluster Cluster, obj, old T) error
	// Validate checks all but the metadata and the status.
	Validate func(obj, old T) field.ErrorList
	// Warnings names what is stored but not acted on.
	Warnings func(obj T) []string
	// Claims lists names, such as "ip/10.96.0.7", that no two objects may hold at once.
	// They are taken in the same transaction as the write.
	Claims func(obj T) []string

	// CopyStatus gives the kind a status subresource, the only way to change its status.
	CopyStatus func(to, from T)
	// CreateWithStatus keeps the status of a new object, which is otherwise dropped.
	CreateWithStatus bool
	// ValidateStatus checks a write to the status subresource. Only the status of obj is sure to be set.
	ValidateStatus func(obj, old T) field.ErrorList
	// SpecChanged gives the kind a generation, and says when it rises.
	SpecChanged func(obj, old T) bool
	// Subresources are those besides status.
	Subresources []Subresource[T]
	// ReplicasPath is the field that the scale subresource sets, if that is not spec.replicas.
	ReplicasPath []string

	// BeginDelete is called for each request to delete obj. It may refuse, or mark obj
	// as terminating, and returns the grace period in seconds: zero to delete now.
	BeginDelete func(obj T, requestedGrace *int64) (grace int64, err error)
	// Held reports that something besides metadata.finalizers keeps obj from going.
	Held func(obj T) bool
	// OrphanByDefault makes a delete that names no policy leave the dependents.
	OrphanByDefault bool
	// ReturnDeleted answers a delete with the object that went, and not with a Status.
	ReturnDeleted bool
	// CreateOnUpdate lets an update create a missing object.
	CreateOnUpdate bool

	// Fields are the field selectors besides metadata.name and metadata.namespace.
	Fields map[string]func(obj T) string
	// Node names the node that obj belongs to. Watches are indexed by it.
	Node func(obj T) string
	// Columns are the table's, the name included.
	Columns []Column[T]

	// Urgency is these writes' place in the queue for the store.
	Urgency api.Urgency
	// Retention, if set, deletes an object this long after its last change.
	Retention time.Duration
}

// Column is one column of a kind's table. Those of Priority 1 show with -o wide.
type Column[T api.Object] struct {
	metav1.TableColumnDefinition
	// Cell returns a string, an int64, a bool or nil, as the definition's Type says.
	Cell func(obj T, now time.Time) any
}

// Subresource is a part of an object that is read or written by itself.
type Subresource[T api.Object] struct {
	Name string
	// Body is the kind that is sent and returned.
	Body *api.Resource
	// Verbs are some of get, create, update and patch.
	Verbs []string
	// View returns obj as a Body. It may be nil if the only verb is create.
	View func(obj T) (api.Object, error)
	// Apply checks body and makes the change to obj. None of the kind's other rules
	// run, but for SpecChanged.
	Apply func(obj T, body api.Object) error
}

// Cluster is what Admit may look at: this apiserver's cache. If Admit refuses, it is
// asked again once the cache is known to be current.
type Cluster interface {
	// Get returns the object, or nil. It is shared, and must not be changed.
	Get(resource *api.Resource, key api.Key) api.Object
	// List returns the shared objects in a namespace, or in all if it is empty.
	List(resource *api.Resource, namespace string) iter.Seq[api.Object]
	// Claimed reports whether any object holds this claim.
	Claimed(claim string) bool
	Timings() timings.Profile
}

// Kind is a resource with its rules, for callers that handle every kind alike.
// No function in its rules is nil, but for Screen, CopyStatus and SpecChanged.
type Kind struct {
	*api.Resource
	Rules[api.Object]
	builtIn bool
	alias   *alias
}

// Subresource returns the named subresource, status included, or nil.
func (k *Kind) Subresource(name string) *Subresource[api.Object] {
	for i := range k.Subresources {
		if k.Subresources[i].Name == name {
			return &k.Subresources[i]
		}
	}
	return nil
}
