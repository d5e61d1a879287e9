package crd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds"
)

// Defined is what one definition adds to the API.
type Defined struct {
	// Stored is the storage version, served or not. Callers that name no version get it.
	Stored *kinds.Kind
	Served []*kinds.Kind
}

// Define returns the kinds of a valid definition.
func Define(def *Definition) (defined Defined, err error) {
	for i := range def.Spec.Versions {
		version := &def.Spec.Versions[i]
		served := version.Served && (version.Storage || !convertsByWebhook(def))
		if !served && !version.Storage {
			continue
		}
		kind, err := defineVersion(def, version)
		if err != nil {
			return Defined{}, fmt.Errorf("define %s: %w", def.Name, err)
		}
		if version.Storage {
			defined.Stored = kind
		}
		if served {
			defined.Served = append(defined.Served, kind)
		}
	}
	if defined.Stored == nil {
		return Defined{}, fmt.Errorf("define %s: no storage version", def.Name)
	}
	return defined, nil
}

func defineVersion(def *Definition, version *apiextensionsv1.CustomResourceDefinitionVersion) (*kinds.Kind, error) {
	names := def.Spec.Names
	gvk := runtimeschema.GroupVersionKind{Group: def.Spec.Group, Version: version.Name, Kind: names.Kind}
	schema, err := newSchema(gvk, version.Schema)
	if err != nil {
		return nil, err
	}
	resource := &api.Resource{
		GroupVersionKind: gvk, Plural: names.Plural, Name: def.Name, Custom: true, Namespaced: def.Spec.Scope == apiextensionsv1.NamespaceScoped,
		New: func() api.Object { return &Object{Content: map[string]any{}, schema: schema} },
	}
	rules := kinds.Rules[*Object]{
		Singular: names.Singular, ListKind: names.ListKind, ShortNames: names.ShortNames, Categories: names.Categories,
		Default: defaultObject, Validate: schema.validate,
		SpecChanged: func(obj, old *Object) bool { return !sameJSON(obj.Content, old.Content) },
		Fields:      map[string]func(*Object) string{},
		Columns:     printerColumns(version.AdditionalPrinterColumns),
	}
	for _, selectable := range version.SelectableFields {
		rules.Fields[strings.TrimPrefix(selectable.JSONPath, ".")] = func(obj *Object) string {
			if value := obj.at(selectable.JSONPath); value != nil {
				return fmt.Sprint(value)
			}
			return ""
		}
	}
	if version.Deprecated {
		warning := ptr.Deref(version.DeprecationWarning, fmt.Sprintf("%s %s is deprecated", gvk.GroupVersion(), gvk.Kind))
		rules.Warnings = func(*Object) []string { return []string{warning} }
	}
	subresources := ptr.Deref(version.Subresources, apiextensionsv1.CustomResourceSubresources{})
	if subresources.Scale != nil {
		addScale(&rules, resource, subresources.Scale)
	}
	if subresources.Status != nil {
		addStatus(&rules)
	}
	return kinds.New(api.Type[*Object]{Resource: resource}, rules), nil
}

// sameJSON compares encodings, since 1 and 1.0 are one number.
func sameJSON(a, b map[string]any) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

func fieldNames(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

// at returns the value at a path such as ".spec.replicas", or nil.
func (o *Object) at(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Content, fieldNames(path)...)
	return value
}

// withStatus returns obj with the status of from. It shares their values.
func withStatus(obj, from *Object) *Object {
	mixed := *obj
	mixed.Content = maps.Clone(obj.Content)
	delete(mixed.Content, "status")
	if status, present := from.Content["status"]; present {
		mixed.Content["status"] = status
	}
	return &mixed
}

func addStatus(rules *kinds.Rules[*Object]) {
	validate := rules.Validate
	rules.CopyStatus = func(to, from *Object) { to.Content = withStatus(to, from).Content }
	rules.ValidateStatus = func(obj, old *Object) field.ErrorList { return validate(withStatus(old, obj), old) }
	rules.SpecChanged = func(obj, old *Object) bool { return !sameJSON(withStatus(obj, old).Content, old.Content) }
}

func addScale(rules *kinds.Rules[*Object], resource *api.Resource, paths *apiextensionsv1.CustomResourceSubresourceScale) {
	validateSchema := rules.Validate
	validate := func(obj, old *Object) field.ErrorList {
		problems := validateSchema(obj, old)
		for _, path := range []string{paths.SpecReplicasPath, paths.StatusReplicasPath} {
			value := obj.at(path)
			if count, whole := value.(int64); value != nil && (!whole || count < 0 || count > math.MaxInt32) {
				problems = append(problems, field.Invalid(field.NewPath(path), value, "should be a non-negative integer of 32 bits"))
			}
		}
		return problems
	}
	view := func(obj *Object) (api.Object, error) {
		desired, _ := obj.at(paths.SpecReplicasPath).(int64)
		current, _ := obj.at(paths.StatusReplicasPath).(int64)
		selector, _ := obj.at(ptr.Deref(paths.LabelSelectorPath, "")).(string)
		return &autoscalingv1.Scale{
			ObjectMeta: metav1.ObjectMeta{
				Name: obj.Name, Namespace: obj.Namespace, UID: obj.UID, ResourceVersion: obj.ResourceVersion, CreationTimestamp: obj.CreationTimestamp,
			},
			Spec:   autoscalingv1.ScaleSpec{Replicas: int32(desired)},
			Status: autoscalingv1.ScaleStatus{Replicas: int32(current), Selector: selector},
		}, nil
	}
	apply := func(obj *Object, body api.Object) error {
		old := obj.DeepCopyObject().(*Object)
		if err := unstructured.SetNestedField(obj.Content, int64(body.(*autoscalingv1.Scale).Spec.Replicas), fieldNames(paths.SpecReplicasPath)...); err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
		defaultObject(obj)
		if problems := validate(obj, old); len(problems) > 0 {
			return kinds.Invalid(resource, obj.Name, problems)
		}
		return nil
	}
	rules.Validate = validate
	rules.ReplicasPath = fieldNames(paths.SpecReplicasPath)
	rules.Subresources = []kinds.Subresource[*Object]{{Name: "scale", Body: api.Scales.Resource, Verbs: []string{"get", "patch", "update"}, View: view, Apply: apply}}
}
