package kinds

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

const highestUserPriority = 1_000_000_000

// SystemPriorities are the classes that every cluster has, and the only ones above highestUserPriority.
var SystemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

var _ = define(api.PriorityClasses, Rules[*schedulingv1.PriorityClass]{
	ShortNames: []string{"pc"},
	Default: func(class *schedulingv1.PriorityClass) {
		fill.Nil(&class.PreemptionPolicy, corev1.PreemptLowerPriority)
	},
	Admit:       admitPriorityClass,
	Validate:    checked(validatePriorityClass),
	SpecChanged: func(_, _ *schedulingv1.PriorityClass) bool { return false },
	BeginDelete: func(class *schedulingv1.PriorityClass, _ *int64) (int64, error) {
		if _, system := SystemPriorities[class.Name]; system {
			return 0, forbidden(api.PriorityClasses.Resource, class, fmt.Errorf("%s is a system class, and cannot be deleted", class.Name))
		}
		return 0, nil
	},
	Columns: append(columns(
		number("Value", "The priority of pods of this class.", func(class *schedulingv1.PriorityClass) int32 { return class.Value }),
		boolean("Global-Default", "Whether pods that name no class get this one.", func(class *schedulingv1.PriorityClass) bool { return class.GlobalDefault })),
		text("PreemptionPolicy", "Whether its pods may displace lower ones.", func(class *schedulingv1.PriorityClass) string {
			return string(ptr.Deref(class.PreemptionPolicy, ""))
		}),
	),
})

func admitPriorityClass(cluster Cluster, class, _ *schedulingv1.PriorityClass) error {
	if current := priorityClassFor(cluster, ""); class.GlobalDefault && current != nil && current.Name != class.Name {
		return forbidden(api.PriorityClasses.Resource, class, fmt.Errorf("PriorityClass %s is already the default, and there can be only one", current.Name))
	}
	return nil
}

func validatePriorityClass(root *check.Field, class, old *schedulingv1.PriorityClass) {
	if strings.HasPrefix(class.Name, "system-") {
		if value, known := SystemPriorities[class.Name]; !known || value != class.Value || class.GlobalDefault {
			root.Child("metadata").Child("name").Forbidden(`names that start with "system-" are reserved`)
		}
	} else if class.Value > highestUserPriority {
		root.Child("value").Forbidden(fmt.Sprintf("must be at most %d", highestUserPriority))
	}
	check.OptionalOneOf(root.Child("preemptionPolicy"), class.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	if old == nil {
		return
	}
	if class.Value != old.Value {
		root.Child("value").Forbidden("may not be changed in an update")
	}
	immutableDeep(root.Child("preemptionPolicy"), class.PreemptionPolicy, old.PreemptionPolicy)
}

// priorityClassFor returns the named class, or the default one for no name, or nil.
// Should racing writes have made two defaults, the lower counts.
func priorityClassFor(cluster Cluster, name string) (found *schedulingv1.PriorityClass) {
	if value, system := SystemPriorities[name]; system {
		return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}
	}
	if name != "" {
		return lookup(cluster, api.PriorityClasses, api.Key{Name: name})
	}
	for obj := range cluster.List(api.PriorityClasses.Resource, "") {
		if class := api.As[*schedulingv1.PriorityClass](obj); class.GlobalDefault && (found == nil || class.Value < found.Value) {
			found = class
		}
	}
	return found
}
