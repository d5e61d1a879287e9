// Package crd serves custom resources: the CustomResourceDefinition kind, and the kinds
// that each definition makes. They are ordinary kinds, so the pipeline, the store and
// the doors treat them like any other. Only the apiserver imports it, as it links CEL.
//
// A definition is established by the write that creates it. Its names are claims, taken
// in that same transaction, so there is no moment at which they are still in doubt.
package crd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds"
)

// Definition is a CustomResourceDefinition.
type Definition = apiextensionsv1.CustomResourceDefinition

// Definitions is the resource of CustomResourceDefinitions.
var Definitions = api.Define[Definition](apiextensionsv1.SchemeGroupVersion, "CustomResourceDefinition", "customresourcedefinitions", api.ClusterWide)

// Kind is the kind of CustomResourceDefinitions.
var Kind = kinds.New(Definitions, kinds.Rules[*Definition]{
	ShortNames: []string{"crd", "crds"}, Categories: []string{"api-extensions"}, ReturnDeleted: true,
	Screen:   screenDefinition,
	Default:  func(def *Definition) { apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(def) },
	Prepare:  establish,
	Admit:    admitNames,
	Validate: validateDefinition,
	Warnings: func(def *Definition) []string {
		if convertsByWebhook(def) {
			return []string{"spec.conversion: skiff calls no webhooks, so it serves only the storage version"}
		}
		return nil
	},
	Claims: func(def *Definition) (claims []string) {
		for _, name := range namesOf(def) {
			claims = append(claims, name.claim)
		}
		slices.Sort(claims)
		return slices.Compact(claims)
	},
	CopyStatus: func(to, from *Definition) { to.Status = *from.Status.DeepCopy() },
	ValidateStatus: func(def, old *Definition) field.ErrorList {
		return validateInternal(old, nil, func(internal, _ *apiextensions.CustomResourceDefinition) field.ErrorList {
			return validation.ValidateCustomResourceDefinitionStoredVersions(def.Status.StoredVersions, internal.Spec.Versions, field.NewPath("status", "storedVersions"))
		})
	},
	SpecChanged: func(def, old *Definition) bool { return !equality.Semantic.DeepEqual(&def.Spec, &old.Spec) },
	BeginDelete: beginDelete,
	Columns: []kinds.Column[*Definition]{kinds.NameColumn[*Definition](), {
		TableColumnDefinition: metav1.TableColumnDefinition{Name: "Created At", Type: "date", Description: "When the definition was created."},
		Cell:                  func(def *Definition, _ time.Time) any { return def.CreationTimestamp.UTC().Format(time.RFC3339) },
	}},
})

func convertsByWebhook(def *Definition) bool {
	return def.Spec.Conversion != nil && def.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

func setCondition(def *Definition, condition apiextensionsv1.CustomResourceDefinitionConditionType, reason, message string) {
	apihelpers.SetCRDCondition(def, apiextensionsv1.CustomResourceDefinitionCondition{
		Type: condition, Status: apiextensionsv1.ConditionTrue, Reason: reason, Message: message,
	})
}

func establish(def, _ *Definition) {
	def.Status.AcceptedNames = def.Spec.Names
	setCondition(def, apiextensionsv1.NamesAccepted, "NoConflicts", "no conflicts found")
	setCondition(def, apiextensionsv1.Established, "InitialNamesAccepted", "the initial names have been accepted")
	for _, version := range def.Spec.Versions {
		if version.Storage && !slices.Contains(def.Status.StoredVersions, version.Name) {
			def.Status.StoredVersions = append(def.Status.StoredVersions, version.Name)
		}
	}
}

// beginDelete holds a definition until its objects are gone.
func beginDelete(def *Definition, _ *int64) (int64, error) {
	if def.DeletionTimestamp == nil {
		if !slices.Contains(def.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer) {
			def.Finalizers = append(def.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer)
		}
		setCondition(def, apiextensionsv1.Terminating, "InstanceDeletionInProgress", "its objects are being deleted")
	}
	return 0, nil
}

// name is one of the names by which clients know a definition's objects.
type name struct {
	path         *field.Path
	value, claim string
}

func namesOf(def *Definition) (names []name) {
	path, given := field.NewPath("spec", "names"), def.Spec.Names
	add := func(path *field.Path, sort, value string) {
		names = append(names, name{path, value, fmt.Sprintf("%s/%s/%s", sort, def.Spec.Group, value)})
	}
	add(path.Child("plural"), "resource", given.Plural)
	add(path.Child("singular"), "resource", given.Singular)
	for i, short := range given.ShortNames {
		add(path.Child("shortNames").Index(i), "resource", short)
	}
	add(path.Child("kind"), "kind", given.Kind)
	add(path.Child("listKind"), "kind", given.ListKind)
	return names
}

// admitNames says which name is taken. The claims are what make sure of it.
func admitNames(cluster kinds.Cluster, def, old *Definition) error {
	if old == nil && cluster.Get(Definitions.Resource, api.KeyOf(def)) != nil {
		return nil // to be refused as AlreadyExists
	}
	var problems field.ErrorList
	for _, wanted := range namesOf(def) {
		held := old != nil && slices.ContainsFunc(namesOf(old), func(had name) bool { return had.claim == wanted.claim })
		if !held && cluster.Claimed(wanted.claim) {
			problems = append(problems, field.Invalid(wanted.path, wanted.value, "is already in use by another definition in this group"))
		}
	}
	if len(problems) > 0 {
		return kinds.Invalid(Definitions.Resource, def.Name, problems)
	}
	return nil
}

func validateDefinition(def, old *Definition) field.ErrorList {
	problems := validateInternal(def, old, func(def, old *apiextensions.CustomResourceDefinition) field.ErrorList {
		def.Spec.SelectableFields = checkable(def.Spec.SelectableFields, def.Spec.Validation)
		for i, version := range def.Spec.Versions {
			def.Spec.Versions[i].SelectableFields = checkable(version.SelectableFields, version.Schema)
		}
		if old == nil {
			return validation.ValidateCustomResourceDefinition(context.Background(), def)
		}
		def.ResourceVersion, old.ResourceVersion = "1", "1" // the store compares versions
		return validation.ValidateCustomResourceDefinitionUpdate(context.Background(), def, old)
	})
	spec := field.NewPath("spec")
	for _, builtIn := range append(kinds.BuiltIn(), kinds.Aliases()...) {
		if builtIn.Group == def.Spec.Group && (builtIn.Plural == def.Spec.Names.Plural || builtIn.Kind == def.Spec.Names.Kind) {
			problems = append(problems, field.Invalid(spec.Child("names"), def.Spec.Names.Plural, "clashes with the built-in "+builtIn.Name))
		}
	}
	// The apiserver answers these groups itself, with kinds that package kinds does not list.
	if slices.Contains([]string{Definitions.Group, api.PodMetrics.Group, api.TokenRequests.Group, "authorization.k8s.io"}, def.Spec.Group) {
		problems = append(problems, field.Invalid(spec.Child("group"), def.Spec.Group, "is reserved"))
	}
	for i, version := range def.Spec.Versions {
		for j, column := range version.AdditionalPrinterColumns {
			if _, err := parsePath(column.JSONPath); err != nil {
				path := spec.Child("versions").Index(i).Child("additionalPrinterColumns").Index(j).Child("jsonPath")
				problems = append(problems, field.Invalid(path, column.JSONPath, err.Error()))
			}
		}
	}
	if len(problems) > 0 {
		return problems
	}
	if _, err := Define(def); err != nil {
		return field.ErrorList{field.Invalid(spec.Child("versions"), field.OmitValueType{}, err.Error())}
	}
	return nil
}

// checkable hides the selectable fields of a schema that will be refused as not structural,
// since the library would panic on them.
func checkable(fields []apiextensions.SelectableField, schema *apiextensions.CustomResourceValidation) []apiextensions.SelectableField {
	if len(fields) > 0 && schema != nil {
		if shape, _ := structural.NewStructural(schema.OpenAPIV3Schema); shape == nil {
			return nil
		}
	}
	return fields
}

// validateInternal gives check copies of def and old in the library's own form.
func validateInternal(def, old *Definition, check func(def, old *apiextensions.CustomResourceDefinition) field.ErrorList) field.ErrorList {
	var internal [2]*apiextensions.CustomResourceDefinition
	for i, one := range []*Definition{def, old} {
		if one == nil {
			continue
		}
		internal[i] = new(apiextensions.CustomResourceDefinition)
		if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(one.DeepCopy(), internal[i], nil); err != nil {
			return field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}
		}
	}
	return check(internal[0], internal[1])
}
