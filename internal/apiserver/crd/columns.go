package crd

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/util/jsonpath"
	kjson "sigs.k8s.io/json"

	"github.com/skiff-k8s/skiff/internal/kinds"
)

// printerColumns returns the name, and then the given columns or else the age.
func printerColumns(given []apiextensionsv1.CustomResourceColumnDefinition) []kinds.Column[*Object] {
	if len(given) == 0 {
		given = []apiextensionsv1.CustomResourceColumnDefinition{{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"}}
	}
	columns := []kinds.Column[*Object]{kinds.NameColumn[*Object]()}
	for _, c := range given {
		columns = append(columns, kinds.Column[*Object]{
			TableColumnDefinition: metav1.TableColumnDefinition{
				Name: c.Name, Type: c.Type, Format: c.Format, Priority: c.Priority, Description: cmp.Or(c.Description, "The value at "+c.JSONPath),
			},
			Cell: func(obj *Object, now time.Time) any { return cell(c.Type, obj.find(c.JSONPath), now) },
		})
	}
	return columns
}

// parsePath returns a new parser each time, since one keeps state while it runs.
func parsePath(path string) (*jsonpath.JSONPath, error) {
	parser := jsonpath.New("column").AllowMissingKeys(true)
	return parser, parser.Parse("{" + path + "}")
}

// find returns the first value at a JSONPath, or nil.
func (o *Object) find(path string) any {
	parser, err := parsePath(path)
	if err != nil {
		return nil
	}
	whole := o.whole()
	if strings.Contains(path, "metadata") {
		var meta map[string]any
		if text, err := json.Marshal(&o.ObjectMeta); err == nil && kjson.UnmarshalCaseSensitivePreserveInts(text, &meta) == nil {
			whole["metadata"] = meta
		}
	}
	var found [][]reflect.Value
	if found, err = parser.FindResults(whole); err != nil || len(found) == 0 || len(found[0]) == 0 || !found[0][0].IsValid() {
		return nil
	}
	return found[0][0].Interface()
}

// cell returns value as a column of this type shows it, or nil if it is of another.
func cell(columnType string, value any, now time.Time) any {
	text, isText := value.(string)
	fraction, isFraction := value.(float64)
	_, isWhole := value.(int64)
	_, isBool := value.(bool)
	switch {
	case columnType == "string" && isText, columnType == "boolean" && isBool,
		columnType == "integer" && isWhole, columnType == "number" && (isWhole || isFraction):
		return value
	case columnType == "integer" && isFraction:
		return int64(fraction)
	case columnType == "string" && value != nil:
		encoded, _ := json.Marshal(value) // it was decoded from JSON
		return string(encoded)
	case columnType == "date" && isText:
		then, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return "<invalid>"
		}
		return duration.HumanDuration(now.Sub(then))
	}
	return nil
}
