package kinds

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// inAll is the category of the kinds that `kubectl get all` lists.
var inAll = []string{"all"}

// checked makes a Validate rule from a function that reports on the fields under root.
func checked[T api.Object](validate func(root *check.Field, obj, old T)) func(obj, old T) field.ErrorList {
	return func(obj, old T) (problems field.ErrorList) {
		validate(check.Root(&problems), obj, old)
		return problems
	}
}

// immutable refuses a change to a plain value.
func immutable[T comparable](f *check.Field, value, old T) {
	if value != old {
		f.Immutable(value, false)
	}
}

// immutableDeep refuses a change to a value of any shape. It uses reflection.
func immutableDeep[T any](f *check.Field, value, old T) {
	f.Immutable(value, equality.Semantic.DeepEqual(value, old))
}

// forbidden is the refusal of an Admit or BeginDelete rule.
func forbidden(resource *api.Resource, obj api.Object, why error) error {
	name := obj.GetName()
	if name == "" {
		name = obj.GetGenerateName()
	}
	return apierrors.NewForbidden(resource.GroupResource(), name, why)
}

// lookup returns the shared object with this key, or nil.
func lookup[T api.Object](cluster Cluster, resource api.Type[T], key api.Key) T {
	return api.As[T](cluster.Get(resource.Resource, key))
}

// counts are the numbers in a status, by field name.
type counts map[string]int32

func (c counts) validate(status *check.Field) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		check.AtLeast(status.Child(name), new(c[name]), 0)
	}
}

// exists reports whether obj is not nil, where its type is a parameter.
func exists[T api.Object](obj T) bool {
	var missing T
	return api.Object(obj) != api.Object(missing)
}

// warned is checked for a Warnings rule.
func warned[T api.Object](inspect func(root *check.Field, obj T)) func(T) []string {
	return func(obj T) []string { return check.Warnings(func(root *check.Field) { inspect(root, obj) }) }
}
