package crd

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/skiff-k8s/skiff/internal/apiserver/openapi"
)

// schema is that of one version of a definition. What is costly is built when first needed.
type schema struct {
	kind       runtimeschema.GroupVersionKind
	structural *structural.Structural
	values     func() (validation.SchemaValidator, error)
	rules      func() *cel.Validator
	published  func() string
}

func newSchema(kind runtimeschema.GroupVersionKind, given *apiextensionsv1.CustomResourceValidation) (*schema, error) {
	if given == nil || given.OpenAPIV3Schema == nil {
		return nil, fmt.Errorf("version %s has no schema", kind.Version)
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(given.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	shape, err := structural.NewStructural(&props)
	if err != nil {
		return nil, err
	}
	shape = shape.DeepCopy() // its defaults are about to change, and are shared with props
	if err := defaulting.PruneDefaults(shape); err != nil {
		return nil, err
	}
	return &schema{
		kind: kind, structural: shape,
		values: sync.OnceValues(func() (validation.SchemaValidator, error) {
			validator, _, err := validation.NewSchemaValidator(&props)
			return validator, err
		}),
		rules:     sync.OnceValue(func() *cel.Validator { return cel.NewValidator(shape, true, celconfig.PerCallLimit) }),
		published: sync.OnceValue(func() string { return publish(shape) }),
	}, nil
}

// validate checks obj. On an update, a value that did not change is not held to a
// rule that came after it, so tightening a schema does not lock existing objects.
func (s *schema) validate(obj, old *Object) (problems field.ErrorList) {
	values, err := s.values()
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}
	whole := obj.whole()
	var before any
	var ratchet []cel.Option
	if old == nil {
		problems = validation.ValidateCustomResource(nil, whole, values)
	} else {
		before = old.whole()
		pair := common.NewCorrelatedObject(whole, before, &model.Structural{Structural: s.structural})
		problems = validation.ValidateCustomResourceUpdate(nil, whole, before, values, validation.WithRatcheting(pair))
		ratchet = []cel.Option{cel.WithRatcheting(pair)}
	}
	problems = append(problems, objectmeta.Validate(context.Background(), nil, whole, s.structural, false)...)
	if old == nil || len(listtype.ValidateListSetsAndMaps(nil, s.structural, old.Content)) == 0 {
		problems = append(problems, listtype.ValidateListSetsAndMaps(nil, s.structural, obj.Content)...)
	}
	rules := s.rules()
	if rules == nil {
		return problems
	}
	if slices.ContainsFunc(problems, upsetsRules) {
		return append(problems, field.Invalid(nil, nil, "some validation rules were not checked, as the object has other errors: correct those first"))
	}
	broken, _ := rules.Validate(context.Background(), nil, s.structural, whole, before, celconfig.RuntimeCELCostBudget, ratchet...)
	return append(problems, broken...)
}

// upsetsRules reports a problem after which CEL rules would meet values of the wrong shape or size.
func upsetsRules(problem *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, problem.Type)
}

// publish returns the schema as OpenAPI, with the fields that every object has.
func publish(shape *structural.Structural) string {
	root := shape.ToKubeOpenAPI()
	addCommonFields(root, true)
	text, _ := json.Marshal(root) // it holds only what was decoded from JSON
	return string(text)
}

func addCommonFields(s *spec.Schema, isObject bool) {
	for name, property := range s.Properties {
		addCommonFields(&property, false)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		addCommonFields(s.Items.Schema, false)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		addCommonFields(s.AdditionalProperties.Schema, false)
	}
	if embedded, _ := s.Extensions.GetBool("x-kubernetes-embedded-resource"); !isObject && !embedded {
		return
	}
	s.SetProperty("apiVersion", *spec.StringProperty().WithDescription("The group and version of this object's schema."))
	s.SetProperty("kind", *spec.StringProperty().WithDescription("The kind of this object."))
	s.SetProperty("metadata", *spec.ComposedSchema(*spec.RefSchema(openapi.ObjectMetaRef)).WithDescription("The metadata that every object has."))
}
