package kinds

import (
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

var _ = define(api.StorageClasses, Rules[*storagev1.StorageClass]{
	ShortNames: []string{"sc"}, ReturnDeleted: true,
	Default: func(class *storagev1.StorageClass) {
		fill.Nil(&class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
		fill.Nil(&class.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	},
	Validate: checked(validateStorageClass),
	Warnings: warned(func(root *check.Field, class *storagev1.StorageClass) {
		root.Child("allowVolumeExpansion").Ignored(ptr.Deref(class.AllowVolumeExpansion, false))
	}),
	Columns: storageClassColumns(),
})

func storageClassColumns() []Column[*storagev1.StorageClass] {
	table := columns(
		text("Provisioner", "What makes its volumes.", func(class *storagev1.StorageClass) string { return class.Provisioner }),
		text("ReclaimPolicy", "What becomes of a volume after its claim.", func(class *storagev1.StorageClass) string { return string(ptr.Deref(class.ReclaimPolicy, "")) }),
		text("VolumeBindingMode", "When a claim is bound.", func(class *storagev1.StorageClass) string { return string(ptr.Deref(class.VolumeBindingMode, "")) }),
		newColumn("AllowVolumeExpansion", "string", "Whether its volumes may grow.", func(class *storagev1.StorageClass, _ time.Time) any {
			return ptr.Deref(class.AllowVolumeExpansion, false)
		}),
	)
	table[0].Cell = func(class *storagev1.StorageClass, _ time.Time) any {
		if storagefacts.IsDefault(class) {
			return class.Name + " (default)"
		}
		return class.Name
	}
	return table
}

func validateStorageClass(root *check.Field, class, old *storagev1.StorageClass) {
	root.Child("provisioner").RequiredIs(strings.ToLower(class.Provisioner), check.LabelKey)
	check.OptionalOneOf(root.Child("reclaimPolicy"), class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain)
	check.OptionalOneOf(root.Child("volumeBindingMode"), class.VolumeBindingMode, storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
	for i, term := range class.AllowedTopologies {
		for j, requirement := range term.MatchLabelExpressions {
			f := root.Child("allowedTopologies").Index(i).Child("matchLabelExpressions").Index(j)
			f.Child("key").Is(requirement.Key, check.LabelKey)
			if len(requirement.Values) == 0 {
				f.Child("values").Required("")
			}
		}
	}
	if old == nil {
		return
	}
	fixed := func(name string, unchanged bool) {
		if !unchanged {
			root.Child(name).Forbidden("updates to " + name + " are forbidden")
		}
	}
	fixed("parameters", maps.Equal(class.Parameters, old.Parameters))
	fixed("provisioner", class.Provisioner == old.Provisioner)
	fixed("reclaimPolicy", ptr.Equal(class.ReclaimPolicy, old.ReclaimPolicy))
	immutableDeep(root.Child("volumeBindingMode"), class.VolumeBindingMode, old.VolumeBindingMode)
}
