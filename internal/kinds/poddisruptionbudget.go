package kinds

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

var _ = define(api.PodDisruptionBudgets, Rules[*policyv1.PodDisruptionBudget]{
	ShortNames: []string{"pdb"},
	ValidName:  pathSegmentName,
	Validate:   checked(validateBudget),
	CopyStatus: func(to, from *policyv1.PodDisruptionBudget) { to.Status = from.Status },
	ValidateStatus: checked(func(root *check.Field, pdb, _ *policyv1.PodDisruptionBudget) {
		counts{
			"disruptionsAllowed": pdb.Status.DisruptionsAllowed, "currentHealthy": pdb.Status.CurrentHealthy,
			"desiredHealthy": pdb.Status.DesiredHealthy, "expectedPods": pdb.Status.ExpectedPods,
		}.validate(root.Child("status"))
	}),
	SpecChanged: func(pdb, old *policyv1.PodDisruptionBudget) bool { return !check.Same(&pdb.Spec, &old.Spec) },
	Columns: columns(
		text("Min Available", "The fewest pods that must stay.", func(pdb *policyv1.PodDisruptionBudget) string { return budgetBound(pdb.Spec.MinAvailable) }),
		text("Max Unavailable", "The most pods that may be down.", func(pdb *policyv1.PodDisruptionBudget) string { return budgetBound(pdb.Spec.MaxUnavailable) }),
		number("Allowed Disruptions", "Pods that may be evicted now.", func(pdb *policyv1.PodDisruptionBudget) int32 { return pdb.Status.DisruptionsAllowed }),
	),
})

func validateBudget(root *check.Field, pdb, _ *policyv1.PodDisruptionBudget) {
	f, spec := root.Child("spec"), &pdb.Spec
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		f.Invalid(spec, "minAvailable and maxUnavailable cannot be both set")
	}
	f.Child("minAvailable").CountOrPercent(spec.MinAvailable, 100)
	f.Child("maxUnavailable").CountOrPercent(spec.MaxUnavailable, 100)
	f.Child("selector").Selector(spec.Selector)
	check.OptionalOneOf(f.Child("unhealthyPodEvictionPolicy"), spec.UnhealthyPodEvictionPolicy, policyv1.AlwaysAllow, policyv1.IfHealthyBudget)
}

func budgetBound(bound *intstr.IntOrString) string {
	if bound == nil {
		return "N/A"
	}
	return bound.String()
}
