package ownership

import (
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/schemaconv"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/openapi"
)

// model is all that the library's field manager asks about a kind: its types, and how to
// convert, default and create its objects. In skiff the versions of a kind have the same
// fields and the pipeline does the defaulting, so only the types take any work.
type model struct {
	resource *api.Resource
	typed.ParseableType
}

func newModel(resource *api.Resource) (*model, error) {
	name, schemas, err := openapi.Schemas(resource)
	if err != nil {
		return nil, err
	}
	types, err := schemaconv.ToSchemaFromOpenAPI(schemas, false)
	if err != nil {
		return nil, fmt.Errorf("read the schema of %s: %w", resource.Name, err)
	}
	m := &model{resource: resource}
	m.Schema, m.TypeRef.NamedType = types, &name
	return m, nil
}

func (m *model) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	switch obj := obj.(type) {
	case *unstructured.Unstructured:
		return m.FromUnstructured(obj.Object, options...)
	case openapi.Described:
		plain, err := toUnstructured(obj)
		if err != nil {
			return nil, err
		}
		return m.FromUnstructured(plain.Object, typed.AllowDuplicates)
	}
	// A Go value fits the schema that was generated from its type, so it is not checked.
	reflected, err := value.NewValueReflect(obj)
	return typed.AsTypedUnvalidated(reflected, m.Schema, m.TypeRef), err //nolint:staticcheck // Checking would walk it twice.
}

func (m *model) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	fields, ok := value.AsValue().Unstructured().(map[string]any)
	if !ok {
		return nil, errors.New("the merged value is not an object")
	}
	return &unstructured.Unstructured{Object: fields}, nil
}

func (m *model) New(schema.GroupVersionKind) (runtime.Object, error) { return m.resource.New(), nil }

func (*model) Default(runtime.Object) {}

func (*model) ConvertToVersion(obj runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return obj, nil
}

func (*model) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (*model) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}

// toUnstructured returns the fields that obj has as JSON.
func toUnstructured(obj any) (*unstructured.Unstructured, error) {
	text, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	plain := &unstructured.Unstructured{}
	return plain, kjson.UnmarshalCaseSensitivePreserveInts(text, &plain.Object)
}
