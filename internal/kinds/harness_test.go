package kinds

import (
	"iter"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/yaml"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// memory is a Cluster that holds what a test puts in it.
type memory struct {
	objects map[*api.Resource][]api.Object
	claims  map[string]bool
}

func newMemory() *memory {
	return &memory{map[*api.Resource][]api.Object{}, map[string]bool{}}
}

func (m *memory) Get(resource *api.Resource, key api.Key) api.Object {
	for _, obj := range m.objects[resource] {
		if api.KeyOf(obj) == key {
			return obj
		}
	}
	return nil
}

func (m *memory) List(resource *api.Resource, _ string) iter.Seq[api.Object] {
	return slices.Values(m.objects[resource])
}

func (m *memory) Claimed(claim string) bool { return m.claims[claim] }
func (m *memory) Timings() timings.Profile  { return timings.Kubernetes }

// judge runs a kind's rules in the pipeline's order, and stores nothing.
func (m *memory) judge(kind *Kind, obj, old api.Object) error {
	kind.Default(obj)
	if old == nil {
		obj.SetUID(uuid.NewUUID())
		obj.SetCreationTimestamp(metav1.Now())
		if kind.CopyStatus != nil && !kind.CreateWithStatus {
			kind.CopyStatus(obj, kind.New())
		}
		if kind.SpecChanged != nil {
			obj.SetGeneration(1)
		}
	}
	kind.Prepare(obj, old)
	if err := kind.Admit(m, obj, old); err != nil {
		return err
	}
	if problems := append(ValidateMeta(kind, obj, old), kind.Validate(obj, old)...); len(problems) > 0 {
		return Invalid(kind.Resource, obj.GetName(), problems)
	}
	return nil
}

// create judges obj and keeps it, with its claims.
func (m *memory) create(kind *Kind, obj api.Object) error {
	if err := m.judge(kind, obj, nil); err != nil {
		return err
	}
	m.objects[kind.Resource] = append(m.objects[kind.Resource], obj)
	for _, claim := range kind.Claims(obj) {
		m.claims[claim] = true
	}
	return nil
}

func kindNamed(name string) *Kind {
	return builtIn[slices.IndexFunc(builtIn, func(k *Kind) bool { return k.Kind == name })]
}

// parse reads an object from YAML, and names it if the text does not.
func parse[T api.Object](t testing.TB, resource api.Type[T], text string) T {
	t.Helper()
	obj := resource.New()
	obj.SetName("a")
	if resource.Namespaced {
		obj.SetNamespace("default")
	}
	must(t, yaml.UnmarshalStrict([]byte(text), obj))
	return api.As[T](obj)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
