package kinds

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = defineInert(api.Define[corev1.ResourceQuota](corev1.SchemeGroupVersion, "ResourceQuota", "resourcequotas", api.Namespaced),
	"nothing is counted or limited", Rules[*corev1.ResourceQuota]{
		ShortNames: []string{"quota"},
		Default:    func(quota *corev1.ResourceQuota) { podspec.RoundUp(quota.Spec.Hard) },
		Validate: checked(func(root *check.Field, quota, _ *corev1.ResourceQuota) {
			for name, amount := range quota.Spec.Hard {
				f := root.Child("spec").Child("hard").Key(string(name))
				f.Is(string(name), quotaResource)
				f.NotNegative(amount)
			}
		}),
		CopyStatus: func(to, from *corev1.ResourceQuota) { to.Status = from.Status },
		Columns: columns(
			text("Request", "What is requested, of what is allowed.", func(quota *corev1.ResourceQuota) string { return quotaUse(quota, false) }),
			text("Limit", "The sum of the limits, of what is allowed.", func(quota *corev1.ResourceQuota) string { return quotaUse(quota, true) }),
		),
	})

func quotaUse(quota *corev1.ResourceQuota, limits bool) string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		if used, hard := quota.Status.Used[name], quota.Status.Hard[name]; strings.HasPrefix(string(name), "limits.") == limits {
			texts = append(texts, fmt.Sprintf("%s: %s/%s", name, &used, &hard))
		}
	}
	return strings.Join(texts, ", ")
}

func quotaResource(name string) []string {
	compute := strings.TrimPrefix(strings.TrimPrefix(name, "requests."), "limits.")
	counted := []string{
		"configmaps", "persistentvolumeclaims", "pods", "replicationcontrollers", "resourcequotas",
		"secrets", "services", "services.loadbalancers", "services.nodeports",
	}
	if strings.Contains(name, "/") || slices.Contains(counted, name) || strings.HasPrefix(compute, corev1.ResourceHugePagesPrefix) ||
		slices.Contains([]string{"cpu", "memory", "storage", "ephemeral-storage"}, compute) {
		return check.LabelKey(name)
	}
	return []string{`must be a resource such as "requests.cpu", "pods" or "count/jobs.batch"`}
}
