package ownership

import (
	"math/rand"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds"
)

func TestCreateAgreesWithUpdate(t *testing.T) {
	random := randfill.New().RandSource(rand.NewSource(1)).NilChance(0.5).NumElements(1, 2).Funcs(
		func(*metav1.TypeMeta, randfill.Continue) {},
		func(*[]metav1.ManagedFieldsEntry, randfill.Continue) {},
		func(q *resource.Quantity, c randfill.Continue) { q.Set(c.Int63n(100)) },
		func(raw *runtime.RawExtension, _ randfill.Continue) { raw.Raw = []byte(`{"a":{"b":1}}`) },
	)
	for _, kind := range kinds.BuiltIn() {
		tracker, err := New(kind)
		if err != nil {
			t.Fatal(err)
		}
		for range 5 {
			quick := kind.New()
			random.Fill(quick)
			general := quick.DeepCopyObject().(api.Object)
			quickErr, generalErr := tracker.create(quick, "tester"), tracker.update(general, nil, "tester", "")
			if (quickErr == nil) != (generalErr == nil) {
				t.Fatalf("%s: create: %v, update: %v", kind.Name, quickErr, generalErr)
			}
			if got, want := quick.GetManagedFields(), general.GetManagedFields(); !SameButForTimes(got, want) {
				t.Fatalf("%s: %s", kind.Name, cmp.Diff(want, got))
			}
		}
	}
}
