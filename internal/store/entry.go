package store

import (
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// Entry is one object at one version, still encoded. It is shared and never changes.
// What is derived from it is worked out when first needed, once for all readers.
type Entry struct {
	Resource string
	Key      api.Key
	Version  api.Version
	// Node is the node that the object belongs to, if any.
	Node string
	// Body is the object's protobuf encoding, without its resourceVersion.
	Body       []byte
	Provenance *skiffv1.Provenance

	batch     uint64
	labels    atomic.Pointer[map[string]string]
	shared    atomic.Pointer[api.Object]
	rendering atomic.Pointer[rendering]
}

type rendering struct {
	form  string
	bytes []byte
}

// Metadata decodes the object's metadata alone.
func (e *Entry) Metadata() (*metav1.PartialObjectMetadata, error) {
	var meta metav1.PartialObjectMetadata
	err := meta.Unmarshal(e.Body)
	meta.ResourceVersion = e.Version.String()
	return &meta, err
}

// Labels returns the object's labels.
func (e *Entry) Labels() map[string]string {
	if known := e.labels.Load(); known != nil {
		return *known
	}
	meta, _ := e.Metadata() // an object that cannot be decoded has no labels to match
	labels := meta.Labels
	e.labels.Store(&labels)
	return labels
}

// Shared returns the decoded object, which must not be changed. The entry keeps it,
// so use it for objects that many requests consult, and Resource.Decode for the rest.
func (e *Entry) Shared(resource *api.Resource) (api.Object, error) {
	if known := e.shared.Load(); known != nil {
		return *known, nil
	}
	obj, err := resource.Decode(e.Body, e.Version)
	if err == nil {
		e.shared.Store(&obj)
	}
	return obj, err
}

// Rendered returns what render makes of the entry, and remembers it as the named form.
// Only the last form is remembered.
func (e *Entry) Rendered(form string, render func(*Entry) ([]byte, error)) ([]byte, error) {
	if known := e.rendering.Load(); known != nil && known.form == form {
		return known.bytes, nil
	}
	bytes, err := render(e)
	if err == nil {
		e.rendering.Store(&rendering{form, bytes})
	}
	return bytes, err
}

// At returns the same state of the object under another version and provenance.
func (e *Entry) At(version api.Version, provenance *skiffv1.Provenance) *Entry {
	return &Entry{Resource: e.Resource, Key: e.Key, Version: version, Node: e.Node, Body: e.Body, Provenance: provenance}
}

// forget drops what was derived, once the entry is only history.
func (e *Entry) forget() {
	e.labels.Store(nil)
	e.shared.Store(nil)
	e.rendering.Store(nil)
}

// size estimates the memory that the entry holds.
func (e *Entry) size() int {
	const overhead = 500
	return len(e.Body) + overhead
}

// Change is one committed write.
type Change struct {
	// Entry is the object after the change, or the last state of a deleted one.
	*Entry
	// Previous is the object before. It is nil if the object is new.
	Previous *Entry
	Deleted  bool
}
