package rest

import (
	"cmp"
	"encoding/json"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/openapi"
	"github.com/skiff-k8s/skiff/internal/store"
)

// Kubernetes' protobuf is a magic number and then a runtime.Unknown, which names the
// kind and holds the object's own encoding. These are the fields of the messages used.
const (
	protobufMagic = "k8s\x00"

	fieldTypeMeta, fieldRaw          protowire.Number = 1, 2 // runtime.Unknown
	fieldAPIVersion, fieldKind       protowire.Number = 1, 2 // runtime.TypeMeta
	fieldMetadata, fieldItems        protowire.Number = 1, 2 // every object, and every list
	fieldResourceVersion             protowire.Number = 6    // ObjectMeta
	fieldEventType, fieldEventObject protowire.Number = 1, 2 // WatchEvent
	fieldRawExtension                protowire.Number = 1    // runtime.RawExtension
)

// appendHead starts a field that will hold size bytes.
func appendHead(buf []byte, field protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(buf, field, protowire.BytesType), uint64(size))
}

func appendField[T string | []byte](buf []byte, field protowire.Number, value T) []byte {
	return append(appendHead(buf, field, len(value)), value...)
}

// fieldSize is the encoded size of a field that holds size bytes. All the tags above take one byte.
func fieldSize(size int) int { return 1 + protowire.SizeBytes(size) }

// appendEnvelope appends all that comes before an object of size bytes.
func appendEnvelope(buf []byte, kind schema.GroupVersionKind, size int) []byte {
	apiVersion := kind.GroupVersion().String()
	buf = appendHead(append(buf, protobufMagic...), fieldTypeMeta, fieldSize(len(apiVersion))+fieldSize(len(kind.Kind)))
	buf = appendField(appendField(buf, fieldAPIVersion, apiVersion), fieldKind, kind.Kind)
	return appendHead(buf, fieldRaw, size)
}

// appendVersion completes a stored body. Protobuf merges a message that occurs twice,
// so a second metadata field sets the resourceVersion with no decoding.
func appendVersion(buf []byte, version api.Version) []byte {
	if version == 0 {
		return buf
	}
	var room [20]byte
	digits := strconv.AppendUint(room[:0], uint64(version), 10)
	return appendField(appendHead(buf, fieldMetadata, fieldSize(len(digits))), fieldResourceVersion, digits)
}

func versionSize(version api.Version) int {
	var room [32]byte
	return len(appendVersion(room[:0], version))
}

// appendTyped appends a JSON object that lacks its kind and apiVersion, adding them.
// Both are made of letters, digits, dots, dashes and slashes, so need no escaping.
func appendTyped(buf []byte, kind schema.GroupVersionKind, object []byte) []byte {
	buf = append(append(buf, `{"kind":"`...), kind.Kind...)
	buf = append(append(buf, `","apiVersion":"`...), kind.GroupVersion().String()...)
	buf = append(buf, '"')
	if object[1] != '}' {
		buf = append(buf, ',')
	}
	return append(buf, object[1:]...)
}

// message is a value that has both encodings.
type message interface{ Marshal() ([]byte, error) }

// appendMessage appends value, which must not name its own kind.
func (f form) appendMessage(buf []byte, kind schema.GroupVersionKind, value message) ([]byte, error) {
	if f.protobuf {
		encoded, err := value.Marshal()
		return append(appendEnvelope(buf, kind, len(encoded)), encoded...), err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return buf, err
	}
	return appendTyped(buf, kind, encoded), nil
}

// itemKind is the kind that each object is sent as.
func (req *request) itemKind() schema.GroupVersionKind {
	if req.form.metadata {
		return req.form.metaVersion.WithKind("PartialObjectMetadata")
	}
	return req.body.GroupVersionKind
}

// itemSize is how much of the entry's encoding is sent.
func (req *request) itemSize(entry *store.Entry) int {
	if req.form.metadata {
		if field, _, size := protowire.ConsumeField(entry.Body()); field == fieldMetadata && size > 0 {
			return size
		}
	}
	return entry.BodySize()
}

// appendItem appends the first size bytes of the entry's encoding, and its resourceVersion.
func appendItem(buf []byte, entry *store.Entry, size int) []byte {
	return appendVersion(entry.AppendBody(buf)[:len(buf)+size], entry.Version)
}

// itemJSON returns the entry's encoding, which lacks the kind and apiVersion.
func (req *request) itemJSON(entry *store.Entry) ([]byte, error) {
	if req.form.metadata {
		return metadataJSON(entry)
	}
	return objectJSON(req.body, entry)
}

// objectJSON encodes an entry once for all lists and watchers.
func objectJSON(resource *api.Resource, entry *store.Entry) ([]byte, error) {
	form := resource.Version
	if resource.Custom { // what it shows depends on its schema, which can change
		form = resource.New().(openapi.Described).OpenAPISchema()
	}
	return entry.Rendered(form, func(entry *store.Entry) ([]byte, error) {
		obj, err := entry.Decode(resource)
		if err != nil {
			return nil, err
		}
		return json.Marshal(obj)
	})
}

func metadataJSON(entry *store.Entry) ([]byte, error) {
	meta, err := entry.Metadata()
	if err != nil {
		return nil, err
	}
	return json.Marshal(meta)
}

// converts reports whether objects are asked for under an alias, and so not as they are stored.
func (req *request) converts() bool {
	kind := req.target.Kind
	return kind.Shown(kind.Resource) != kind.Resource && !req.form.metadata
}

func (req *request) convert(entry *store.Entry) (*store.Entry, error) {
	obj, err := req.target.Kind.Decode(entry.Body(), 0)
	if err != nil {
		return nil, err
	}
	body, err := req.target.Kind.Show(obj).Marshal()
	return store.NewEntry(entry.Resource, entry.Key, entry.Version, body), err
}

// appendObject appends one entry as a complete object, in any form but a table.
func (req *request) appendObject(buf []byte, entry *store.Entry) (_ []byte, err error) {
	if req.converts() {
		if entry, err = req.convert(entry); err != nil {
			return buf, err
		}
	}
	if req.form.protobuf {
		size := req.itemSize(entry)
		return appendItem(appendEnvelope(buf, req.itemKind(), size+versionSize(entry.Version)), entry, size), nil
	}
	encoded, err := req.itemJSON(entry)
	if err != nil {
		return buf, err
	}
	return appendTyped(buf, req.itemKind(), encoded), nil
}

// putList writes a list as it goes, so that a long one is never all in memory.
func (req *request) putList(out *output, meta metav1.ListMeta, entries []*store.Entry) (err error) {
	if req.form.table {
		return req.putTable(out, meta, entries, true)
	}
	if req.converts() {
		for i := range entries {
			if entries[i], err = req.convert(entries[i]); err != nil {
				return err
			}
		}
	}
	itemKind := req.itemKind()
	kind := itemKind.GroupVersion().WithKind(itemKind.Kind + "List")
	if !req.form.metadata {
		kind.Kind = cmp.Or(req.target.Kind.ListKind, kind.Kind)
	}
	if req.form.protobuf {
		return req.putProtobufList(out, kind, meta, entries)
	}
	typedItems := req.form.metadata || req.body.Custom
	return out.putJSONList(kind, meta, `"items":`, entries, func(buf []byte, entry *store.Entry) ([]byte, error) {
		if typedItems {
			return req.appendObject(buf, entry)
		}
		encoded, err := req.itemJSON(entry)
		return append(buf, encoded...), err
	})
}

func (req *request) putProtobufList(out *output, kind schema.GroupVersionKind, meta metav1.ListMeta, entries []*store.Entry) error {
	encodedMeta, err := meta.Marshal()
	if err != nil {
		return err
	}
	size := fieldSize(len(encodedMeta))
	for _, entry := range entries {
		size += fieldSize(req.itemSize(entry) + versionSize(entry.Version))
	}
	out.buf = appendField(appendEnvelope(out.buf, kind, size), fieldMetadata, encodedMeta)
	for _, entry := range entries {
		size := req.itemSize(entry)
		out.buf = appendItem(appendHead(out.buf, fieldItems, size+versionSize(entry.Version)), entry, size)
		if err := out.spill(); err != nil {
			return err
		}
	}
	return nil
}

// putJSONList writes an object that has kind, meta, and then fields, the last of which takes the items.
func (out *output) putJSONList(kind schema.GroupVersionKind, meta metav1.ListMeta, fields string,
	entries []*store.Entry, appendOne func([]byte, *store.Entry) ([]byte, error),
) error {
	encodedMeta, err := json.Marshal(meta)
	if err != nil {
		return err
	}
	out.buf = appendTyped(out.buf, kind, []byte(`{"metadata":`+string(encodedMeta)+","+fields+"["))
	for i, entry := range entries {
		if i > 0 {
			out.buf = append(out.buf, ',')
		}
		if out.buf, err = appendOne(out.buf, entry); err != nil {
			return err
		}
		if err := out.spill(); err != nil {
			return err
		}
	}
	out.buf = append(out.buf, "]}"...)
	return nil
}
