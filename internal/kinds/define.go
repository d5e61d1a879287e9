package kinds

import (
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

var builtIn []*Kind

// BuiltIn returns every kind that this package defines, ordered by resource name.
func BuiltIn() []*Kind {
	return slices.SortedFunc(slices.Values(builtIn), func(a, b *Kind) int { return strings.Compare(a.Name, b.Name) })
}

// define adds a built-in kind. Each kind's file calls it once.
func define[T api.Object](resource api.Type[T], rules Rules[T]) *Kind {
	kind := New(resource, rules)
	kind.builtIn = true
	builtIn = append(builtIn, kind)
	return kind
}

// New makes a Kind from rules that are written for one Go type.
func New[T api.Object](resource api.Type[T], r Rules[T]) *Kind {
	k := &Kind{Resource: resource.Resource, Rules: Rules[api.Object]{
		ShortNames: r.ShortNames, Categories: r.Categories, ValidName: r.ValidName,
		CreateWithStatus: r.CreateWithStatus, OrphanByDefault: r.OrphanByDefault, CreateOnUpdate: r.CreateOnUpdate,
		Singular: r.Singular, ListKind: r.ListKind, Screen: r.Screen, ReplicasPath: r.ReplicasPath,
		ReturnDeleted: r.ReturnDeleted, Urgency: r.Urgency, Retention: r.Retention,

		Validate: ofPair(r.Validate), ValidateStatus: ofPair(r.ValidateStatus),
		Warnings: ofOne(r.Warnings), Claims: ofOne(r.Claims), Held: ofOne(r.Held), Node: ofOne(r.Node),
		Fields: map[string]func(api.Object) string{},
	}}
	if k.ValidName == nil {
		k.ValidName = check.SubdomainName
	}
	k.Default = func(obj api.Object) {
		if r.Default != nil {
			r.Default(api.As[T](obj))
		}
	}
	k.Prepare = func(obj, old api.Object) {
		if r.Prepare != nil {
			r.Prepare(api.As[T](obj), api.As[T](old))
		}
	}
	k.Admit = func(cluster Cluster, obj, old api.Object) error {
		if r.Admit == nil {
			return nil
		}
		return r.Admit(cluster, api.As[T](obj), api.As[T](old))
	}
	k.BeginDelete = func(obj api.Object, requestedGrace *int64) (int64, error) {
		if r.BeginDelete == nil {
			return 0, nil
		}
		return r.BeginDelete(api.As[T](obj), requestedGrace)
	}
	if r.SpecChanged != nil {
		k.SpecChanged = ofPair(r.SpecChanged)
	}
	for name, read := range r.Fields {
		k.Fields[name] = ofOne(read)
	}
	for _, c := range r.Columns {
		cell := func(obj api.Object, now time.Time) any { return c.Cell(api.As[T](obj), now) }
		k.Columns = append(k.Columns, Column[api.Object]{c.TableColumnDefinition, cell})
	}
	for _, s := range r.Subresources {
		k.Subresources = append(k.Subresources, s.forAnyKind())
	}
	if r.CopyStatus != nil {
		k.CopyStatus = func(to, from api.Object) { r.CopyStatus(api.As[T](to), api.As[T](from)) }
		k.Subresources = append(k.Subresources, k.statusSubresource())
	}
	return k
}

func (k *Kind) statusSubresource() Subresource[api.Object] {
	return Subresource[api.Object]{
		Name: "status", Body: k.Resource, Verbs: []string{"get", "patch", "update"},
		View: func(obj api.Object) (api.Object, error) { return obj, nil },
		Apply: func(obj, body api.Object) error {
			if problems := k.ValidateStatus(body, obj); len(problems) > 0 {
				return Invalid(k.Resource, obj.GetName(), problems)
			}
			k.CopyStatus(obj, body)
			return nil
		},
	}
}

func (s Subresource[T]) forAnyKind() Subresource[api.Object] {
	erased := Subresource[api.Object]{
		Name: s.Name, Body: s.Body, Verbs: s.Verbs,
		Apply: func(obj, body api.Object) error { return s.Apply(api.As[T](obj), body) },
	}
	if s.View != nil {
		erased.View = func(obj api.Object) (api.Object, error) { return s.View(api.As[T](obj)) }
	}
	return erased
}

// Invalid is the refusal of an object that has these problems.
func Invalid(resource *api.Resource, name string, problems field.ErrorList) error {
	return apierrors.NewInvalid(resource.GroupKind(), name, problems)
}

// ofOne lets rule take any object. A rule that was left out gives R's zero value.
func ofOne[T api.Object, R any](rule func(T) R) func(api.Object) R {
	return func(obj api.Object) (result R) {
		if rule != nil {
			result = rule(api.As[T](obj))
		}
		return result
	}
}

// ofPair is ofOne for a rule that also takes the old object.
func ofPair[T api.Object, R any](rule func(obj, old T) R) func(obj, old api.Object) R {
	return func(obj, old api.Object) (result R) {
		if rule != nil {
			result = rule(api.As[T](obj), api.As[T](old))
		}
		return result
	}
}
