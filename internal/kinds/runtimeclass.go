package kinds

import (
	nodev1 "k8s.io/api/node/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

var runtimeClasses = api.Define[nodev1.RuntimeClass](nodev1.SchemeGroupVersion, "RuntimeClass", "runtimeclasses", api.ClusterWide)

var _ = defineInert(runtimeClasses, "every pod runs on its node's one runtime", Rules[*nodev1.RuntimeClass]{
	Validate: checked(func(root *check.Field, class, old *nodev1.RuntimeClass) {
		root.Child("handler").Is(class.Handler, check.DNSLabel)
		if old != nil {
			immutable(root.Child("handler"), class.Handler, old.Handler)
		}
	}),
	CreateOnUpdate: true,
	Columns:        columns(text("Handler", "The runtime's name for it.", func(class *nodev1.RuntimeClass) string { return class.Handler })),
})
