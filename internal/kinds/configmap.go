package kinds

import (
	"bytes"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

var _ = define(api.ConfigMaps, Rules[*corev1.ConfigMap]{
	ShortNames: []string{"cm"},
	Validate:   checked(validateConfigMap),
	Columns:    columns(number("Data", "How many keys it has.", func(cm *corev1.ConfigMap) int { return len(cm.Data) + len(cm.BinaryData) })),
})

func validateConfigMap(root *check.Field, cm, old *corev1.ConfigMap) {
	size := validateData(root.Child("data"), cm.Data) + validateData(root.Child("binaryData"), cm.BinaryData)
	root.Child("").MaxBytes(size, corev1.MaxSecretSize)
	for key := range cm.BinaryData {
		if _, both := cm.Data[key]; both {
			root.Child("data").Key(key).Invalid(key, "is also a key of binaryData")
		}
	}
	if old != nil && ptr.Deref(old.Immutable, false) {
		frozen(root.Child("immutable"), ptr.Deref(cm.Immutable, false))
		frozen(root.Child("data"), maps.Equal(cm.Data, old.Data))
		frozen(root.Child("binaryData"), maps.EqualFunc(cm.BinaryData, old.BinaryData, bytes.Equal))
	}
}

// validateData checks the keys of a ConfigMap or a Secret, and returns the size of the values.
func validateData[V string | []byte](f *check.Field, data map[string]V) (size int) {
	for key, value := range data {
		f.Key(key).Is(key, check.DataKey)
		size += len(value)
	}
	return size
}

// frozen refuses a change to a ConfigMap or a Secret that is marked immutable.
func frozen(f *check.Field, unchanged bool) {
	if !unchanged {
		f.Forbidden("field is immutable when `immutable` is set")
	}
}
