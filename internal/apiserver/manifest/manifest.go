// Package manifest turns the JSON and YAML that people send into objects, within limits
// that keep a small text from becoming a large cost. Its errors are ready for the sender.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Doubts are the unknown and repeated fields of a text, which decoding leaves out.
type Doubts []error

// Judge returns what the doubts draw under a fieldValidation directive. The default is to warn.
func (d Doubts) Judge(directive string) (warnings []string, refusal error) {
	if len(d) == 0 || directive == metav1.FieldValidationIgnore {
		return nil, nil
	}
	for _, doubt := range d {
		warnings = append(warnings, doubt.Error())
	}
	if directive == metav1.FieldValidationStrict {
		return nil, errors.New("strict decoding error: " + strings.Join(warnings, ", "))
	}
	return warnings, nil
}

// Pruner is an object whose fields are known from a schema, and not from its Go type.
type Pruner interface {
	// UnmarshalPruned decodes JSON, and drops the fields that the schema does not have.
	UnmarshalPruned(text []byte) (Doubts, error)
}

// Unmarshal decodes JSON into value. Field names are case-sensitive.
func Unmarshal(text []byte, value any) (doubts Doubts, err error) {
	if pruner, ok := value.(Pruner); ok {
		doubts, err = pruner.UnmarshalPruned(text)
	} else {
		doubts, err = kjson.UnmarshalStrict(text, value)
	}
	if malformed, offset := kjson.SyntaxErrorOffset(err); malformed {
		err = fmt.Errorf("JSON line %d: %w", 1+bytes.Count(text[:min(int(offset), len(text))], []byte("\n")), err)
	}
	return doubts, err
}

// Decode returns the object of resource that the JSON text holds.
func Decode(resource *api.Resource, text []byte) (api.Object, Doubts, error) {
	err := ScreenQuantities(resource, text, func(obj api.Object, text []byte) error { return kjson.UnmarshalCaseSensitivePreserveInts(text, obj) })
	if err != nil {
		return nil, nil, err
	}
	obj := resource.New()
	doubts, err := Unmarshal(text, obj)
	if err != nil {
		return nil, nil, err
	}
	named := obj.GetObjectKind()
	if err := CheckType(resource, named.GroupVersionKind()); err != nil {
		return nil, nil, err
	}
	named.SetGroupVersionKind(schema.GroupVersionKind{})
	return obj, doubts, nil
}

// CheckType refuses a body that says that it is not of resource. One may leave it unsaid.
func CheckType(resource *api.Resource, said schema.GroupVersionKind) error {
	switch {
	case said.Kind != "" && said.Kind != resource.Kind:
		return fmt.Errorf("the kind in the data (%s) does not match the expected kind (%s)", said.Kind, resource.Kind)
	case !said.GroupVersion().Empty() && said.GroupVersion() != resource.GroupVersion():
		return fmt.Errorf("the API version in the data (%s) does not match the expected API version (%s)", said.GroupVersion(), resource.GroupVersion())
	}
	return nil
}

// Unreadable is the refusal of a body that was to be an object of resource.
func Unreadable(resource *api.Resource, why error) error {
	return apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %s: %v", resource.Kind, resource.Version, resource.Kind, why))
}
