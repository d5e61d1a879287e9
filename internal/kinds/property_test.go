package kinds

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skiff-k8s/skiff/internal/api"
)

var (
	oddTexts = []string{
		"", "a", "main", "a.b", "a/b", "A b", "-", "..", "/", "50%", "%", "None", "10.96.0.9", "::1", "TZ=", "@every", "0-", "metadata.labels['",
		"Always", "Never", "RollingUpdate", "Indexed", "NodePort", "LoadBalancer", "ExternalName", "Local", "Resource", "In", "Gt", "cpu", "storage",
	}
	oddNumbers    = []int64{0, 0, 1, 2, -1, 80, 30000, math.MaxInt32, math.MinInt32, math.MaxInt64}
	oddQuantities = []string{"0", "1", "-1", "100m", "1n", "1Gi", "9E", "1e30"}
)

func oneFrom[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// scramble gives each part of value, with this chance, an odd value or a new element.
func scramble(random *rand.Rand, value reflect.Value, chance float64) {
	change := random.Float64() < chance
	fresh := func(of reflect.Type) reflect.Value {
		element := reflect.New(of).Elem()
		scramble(random, element, max(chance, 0.3))
		return element
	}
	if !value.CanSet() {
		return
	}
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[resource.Quantity]() && change:
		value.Set(reflect.ValueOf(resource.MustParse(oneFrom(random, oddQuantities))))
	case value.Type() == reflect.TypeFor[resource.Quantity]():
	case kind == reflect.Struct:
		for i := range value.NumField() {
			scramble(random, value.Field(i), chance)
		}
	case kind == reflect.Pointer && !change && !value.IsNil():
		scramble(random, value.Elem(), chance)
	case kind == reflect.Slice && !change:
		for i := range value.Len() {
			scramble(random, value.Index(i), chance)
		}
	case !change:
	case kind == reflect.Pointer && value.IsNil():
		value.Set(fresh(value.Type().Elem()).Addr())
	case kind == reflect.Slice && random.IntN(4) > 0:
		value.Set(reflect.Append(value, fresh(value.Type().Elem())))
	case kind == reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(fresh(value.Type().Key()), fresh(value.Type().Elem()))
	case kind == reflect.String:
		value.SetString(oneFrom(random, oddTexts))
	case kind == reflect.Bool:
		value.SetBool(!value.Bool())
	case value.CanInt():
		value.SetInt(oneFrom(random, oddNumbers))
	default:
		value.SetZero()
	}
}

func clone(obj api.Object) api.Object { return obj.DeepCopyObject().(api.Object) }

// scrambled calls try with each manifest as it is, and with lightly and heavily scrambled copies.
func scrambled(t *testing.T, try func(t *testing.T, kind *Kind, obj, original api.Object)) {
	files, err := filepath.Glob("testdata/manifests/*.yaml")
	must(t, err)
	if len(files) == 0 {
		t.Fatal("no manifests")
	}
	for _, file := range files {
		for seed, m := range readManifests(t, file) {
			t.Run(m.title(), func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), 1))
				for _, chance := range slices.Repeat([]float64{0, 0.01, 0.03, 0.1, 0.3, 0.8}, 3) {
					obj := decode(t, m.kind, m.body)
					scramble(random, reflect.ValueOf(obj).Elem(), chance)
					try(t, m.kind, obj, decode(t, m.kind, m.body))
				}
			})
		}
	}
}

func TestDefaultsAreIdempotent(t *testing.T) {
	scrambled(t, func(t *testing.T, kind *Kind, obj, _ api.Object) {
		kind.Default(obj)
		again := clone(obj)
		kind.Default(again)
		if !equality.Semantic.DeepEqual(obj, again) {
			t.Errorf("defaults changed\n%v\nto\n%v", obj, again)
		}
	})
}

func TestRulesNeitherPanicNorChangeTheOldObject(t *testing.T) {
	scrambled(t, func(t *testing.T, kind *Kind, obj, old api.Object) {
		cluster := newMemory()
		_ = cluster.judge(kind, clone(obj), nil)
		_ = cluster.create(kind, old)
		before := clone(old)
		_ = cluster.judge(kind, obj, old)
		kind.Warnings(obj)
		kind.Claims(obj)
		kind.Held(obj)
		if kind.SpecChanged != nil && len(kind.Validate(obj, old)) == 0 {
			kind.SpecChanged(obj, old)
		}
		for _, read := range kind.Fields {
			read(obj)
		}
		for _, column := range kind.Columns {
			column.Cell(obj, time.Now())
		}
		for _, sub := range kind.Subresources {
			body := sub.Body.New()
			if sub.View != nil {
				if view, err := sub.View(obj); err == nil {
					body = view
				}
			}
			_ = sub.Apply(clone(old), body)
		}
		_, _ = kind.BeginDelete(obj, nil)
		if !equality.Semantic.DeepEqual(old, before) {
			t.Errorf("the old object was changed to %v", old)
		}
	})
}

// An object that is written back as it was read must be accepted, or a controller
// could not so much as remove a finalizer from it.
func TestWhatIsAcceptedCanBeWrittenBack(t *testing.T) {
	scrambled(t, func(t *testing.T, kind *Kind, obj, _ api.Object) {
		cluster := newMemory()
		if cluster.create(kind, obj) != nil {
			return
		}
		body, err := obj.Marshal()
		must(t, err)
		stored, err := kind.Decode(body, 1)
		must(t, err)
		again := clone(stored)
		must(t, cluster.judge(kind, again, stored))
		if !equality.Semantic.DeepEqual(again, stored) {
			t.Errorf("writing back changed\n%v\nto\n%v", stored, again)
		}
	})
}

func TestMetaAgreesWithTheLibrary(t *testing.T) {
	summary := func(problems field.ErrorList) []string {
		texts := each(problems, func(e *field.Error) string { return e.Field + ": " + string(e.Type) })
		slices.Sort(texts)
		return slices.Compact(texts)
	}
	kind, random := New(api.ConfigMaps, Rules[*corev1.ConfigMap]{}), rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		old := metav1.ObjectMeta{Name: "a", Namespace: "b", Generation: 1}
		scramble(random, reflect.ValueOf(&old).Elem(), 0.05)
		now := old.DeepCopy()
		scramble(random, reflect.ValueOf(now).Elem(), 0.05)
		now.ResourceVersion = "1"
		want := append(apivalidation.ValidateObjectMeta(now, true, apivalidation.NameIsDNSSubdomain, metadataPath),
			apivalidation.ValidateObjectMetaUpdate(now, &old, metadataPath)...)
		got := ValidateMeta(kind, &corev1.ConfigMap{ObjectMeta: *now}, &corev1.ConfigMap{ObjectMeta: old})
		if !slices.Equal(summary(got), summary(want)) {
			t.Fatalf("from %v to %v:\ngot  %v\nwant %v", &old, now, summary(got), summary(want))
		}
	}
}
