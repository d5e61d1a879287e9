package store

import (
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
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

	body       body
	provenance []byte

	batch     uint64
	labels    atomic.Pointer[map[string]string]
	shared    atomic.Pointer[api.Object]
	rendering atomic.Pointer[rendering]
}

type rendering struct {
	form  string
	bytes []byte
}

// NewEntry returns an entry for a state that is not stored as it is.
func NewEntry(resource string, key api.Key, version api.Version, encoded []byte) *Entry {
	return &Entry{Resource: resource, Key: key, Version: version, body: body{bytes: encoded}}
}

// Body returns the object's protobuf encoding, without its resourceVersion. It must not be changed.
func (e *Entry) Body() []byte {
	if !e.body.packed {
		return e.body.bytes
	}
	return e.body.appendTo(nil)
}

// AppendBody is Body for a caller that has room for it.
func (e *Entry) AppendBody(buf []byte) []byte { return e.body.appendTo(buf) }

// BodySize is the length of Body.
func (e *Entry) BodySize() int { return e.body.len() }

// Provenance says how this version came about.
func (e *Entry) Provenance() *skiffv1.Provenance {
	provenance := &skiffv1.Provenance{}
	_ = proto.Unmarshal(e.provenance, provenance) // one that cannot be decoded tells nothing
	return provenance
}

// Written is when this version was.
func (e *Entry) Written() time.Time { return time.UnixMicro(e.Provenance().UnixMicros) }

// Decode returns a new copy of the object.
func (e *Entry) Decode(resource *api.Resource) (api.Object, error) {
	return resource.Decode(e.Body(), e.Version)
}

// Metadata decodes the object's metadata alone.
func (e *Entry) Metadata() (*metav1.PartialObjectMetadata, error) {
	var meta metav1.PartialObjectMetadata
	err := meta.Unmarshal(e.Body())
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
// so use it for objects that many requests consult, and Decode for the rest.
func (e *Entry) Shared(resource *api.Resource) (api.Object, error) {
	if known := e.shared.Load(); known != nil {
		return *known, nil
	}
	obj, err := e.Decode(resource)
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

// At returns the same state of the object under another version.
func (e *Entry) At(version api.Version) *Entry {
	return &Entry{Resource: e.Resource, Key: e.Key, Version: version, Node: e.Node, body: e.body}
}

// forget drops what was derived, once the entry is only history.
func (e *Entry) forget() {
	e.labels.Store(nil)
	e.shared.Store(nil)
	e.rendering.Store(nil)
}

// size is what the entry counts for in quotas and limits, however well it packs.
func (e *Entry) size() int {
	const overhead = 500
	return e.BodySize() + overhead
}

// Change is one committed write.
type Change struct {
	// Entry is the object after the change, or the last state of a deleted one.
	*Entry
	// Previous is the object before. It is nil if the object is new.
	Previous *Entry
	Deleted  bool
}

// Before returns the object as it was before the change, under the change's version and provenance.
func (c *Change) Before() *Entry {
	before := c.Previous.At(c.Version)
	before.provenance = c.provenance
	return before
}
