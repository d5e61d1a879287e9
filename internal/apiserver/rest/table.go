package rest

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/kinds"
	"github.com/skiff-k8s/skiff/internal/store"
)

// tableKind returns the kind whose columns show the answer, or nil if it has no table.
func (req *request) tableKind() *kinds.Kind {
	switch kind := req.target.Kind; req.body {
	case kind.Shown(kind.Resource):
		return kind
	case kinds.Scale.Resource:
		return kinds.Scale
	}
	return nil
}

// putTable writes entries as the rows of their kind's table. A watch names the columns only once.
func (req *request) putTable(out *output, meta metav1.ListMeta, entries []*store.Entry, withColumns bool) error {
	var definitions []metav1.TableColumnDefinition
	if withColumns {
		for _, column := range req.tableKind().Columns {
			definitions = append(definitions, column.TableColumnDefinition)
		}
	}
	columns, err := json.Marshal(definitions)
	if err != nil {
		return err
	}
	now := time.Now()
	return out.putJSONList(req.form.metaVersion.WithKind("Table"), meta, `"columnDefinitions":`+string(columns)+`,"rows":`, entries,
		func(buf []byte, entry *store.Entry) ([]byte, error) { return req.appendRow(buf, entry, now) })
}

func (req *request) appendRow(buf []byte, entry *store.Entry, now time.Time) ([]byte, error) {
	kind := req.tableKind()
	obj, err := entry.Decode(kind.Resource)
	if err != nil {
		return buf, err
	}
	cells := make([]any, len(kind.Columns))
	for i, column := range kind.Columns {
		cells[i] = column.Cell(obj, now)
	}
	encoded, err := json.Marshal(cells)
	if err != nil {
		return buf, err
	}
	buf = append(append(append(buf, `{"cells":`...), encoded...), `,"object":`...)
	switch req.form.rows {
	case metav1.IncludeObject:
		buf, err = req.appendObject(buf, entry)
	case metav1.IncludeMetadata:
		if encoded, err = metadataJSON(entry); err == nil {
			buf = appendTyped(buf, req.form.metaVersion.WithKind("PartialObjectMetadata"), encoded)
		}
	default:
		buf = append(buf, "null"...)
	}
	return append(buf, '}'), err
}
