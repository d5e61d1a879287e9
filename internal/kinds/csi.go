package kinds

import (
	"cmp"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

// The kinds that a storage driver's chart ships or reads.

const noCSI = "it calls no CSI driver"

type (
	csiDriver       = storagev1.CSIDriver
	attachment      = storagev1.VolumeAttachment
	attributesClass = storagev1.VolumeAttributesClass
)

var _ = defineInert(api.Define[csiDriver](storagev1.SchemeGroupVersion, "CSIDriver", "csidrivers", api.ClusterWide), noCSI, Rules[*csiDriver]{
	Default: defaultCSIDriver,
	Validate: checked(func(root *check.Field, driver, _ *csiDriver) {
		f := root.Child("spec")
		check.OptionalOneOf(f.Child("fsGroupPolicy"), driver.Spec.FSGroupPolicy,
			storagev1.FileFSGroupPolicy, storagev1.NoneFSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
		for _, mode := range driver.Spec.VolumeLifecycleModes {
			check.OneOf(f.Child("volumeLifecycleModes"), mode, storagev1.VolumeLifecyclePersistent, storagev1.VolumeLifecycleEphemeral)
		}
	}),
	Columns: columns(
		boolean("AttachRequired", "Whether its volumes are attached first.", func(d *csiDriver) bool { return ptr.Deref(d.Spec.AttachRequired, true) }),
		boolean("PodInfoOnMount", "Whether it is told about the pod.", func(d *csiDriver) bool { return ptr.Deref(d.Spec.PodInfoOnMount, false) }),
		boolean("StorageCapacity", "Whether it reports its free space.", func(d *csiDriver) bool { return ptr.Deref(d.Spec.StorageCapacity, false) }),
		text("TokenRequests", "The audiences of the tokens it wants.", func(d *csiDriver) string {
			return cmp.Or(commas(each(d.Spec.TokenRequests, func(r storagev1.TokenRequest) string { return r.Audience })), unset)
		}),
		boolean("RequiresRepublish", "Whether mounts are repeated.", func(d *csiDriver) bool { return ptr.Deref(d.Spec.RequiresRepublish, false) }),
		text("Modes", "The kinds of volume it serves.", func(d *csiDriver) string {
			return commas(each(d.Spec.VolumeLifecycleModes, func(mode storagev1.VolumeLifecycleMode) string { return string(mode) }))
		}),
	),
})

func defaultCSIDriver(driver *csiDriver) {
	spec := &driver.Spec
	fill.Nil(&spec.AttachRequired, true)
	fill.Nil(&spec.PodInfoOnMount, false)
	fill.Nil(&spec.StorageCapacity, false)
	fill.Nil(&spec.RequiresRepublish, false)
	fill.Nil(&spec.SELinuxMount, false)
	fill.Nil(&spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
	if len(spec.VolumeLifecycleModes) == 0 {
		spec.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
	}
}

var _ = defineInert(api.Define[storagev1.CSINode](storagev1.SchemeGroupVersion, "CSINode", "csinodes", api.ClusterWide), noCSI, Rules[*storagev1.CSINode]{
	Columns: columns(number("Drivers", "How many drivers the node has.", func(node *storagev1.CSINode) int { return len(node.Spec.Drivers) })),
})

var _ = defineInert(api.Define[storagev1.CSIStorageCapacity](storagev1.SchemeGroupVersion, "CSIStorageCapacity", "csistoragecapacities", api.Namespaced),
	noCSI, Rules[*storagev1.CSIStorageCapacity]{Columns: creationColumns[*storagev1.CSIStorageCapacity]()})

var _ = defineInert(api.Define[attachment](storagev1.SchemeGroupVersion, "VolumeAttachment", "volumeattachments", api.ClusterWide), noCSI, Rules[*attachment]{
	CopyStatus: func(to, from *attachment) { to.Status = from.Status },
	Columns: columns(
		text("Attacher", "The driver.", func(a *attachment) string { return a.Spec.Attacher }),
		text("PV", "The volume.", func(a *attachment) string { return ptr.Deref(a.Spec.Source.PersistentVolumeName, "") }),
		text("Node", "The node.", func(a *attachment) string { return a.Spec.NodeName }),
		boolean("Attached", "Whether it is done.", func(a *attachment) bool { return a.Status.Attached }),
	),
})

var _ = defineInert(api.Define[attributesClass](storagev1.SchemeGroupVersion, "VolumeAttributesClass", "volumeattributesclasses", api.ClusterWide),
	noCSI, Rules[*attributesClass]{
		ShortNames: []string{"vac"},
		Validate: checked(func(root *check.Field, class, _ *attributesClass) {
			root.Child("driverName").RequiredIs(strings.ToLower(class.DriverName), check.LabelKey)
		}),
		Columns: columns(text("DriverName", "The driver that it is for.", func(class *attributesClass) string { return class.DriverName })),
	})
