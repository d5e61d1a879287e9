package kinds

import (
	"cmp"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

type (
	admissionPolicy = admissionv1.ValidatingAdmissionPolicy
	policyBinding   = admissionv1.ValidatingAdmissionPolicyBinding
)

const noPolicies = "no request is checked against the policy"

var _ = defineInert(api.Define[admissionPolicy](admissionv1.SchemeGroupVersion, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", api.ClusterWide),
	noPolicies, Rules[*admissionPolicy]{
		Categories: []string{"api-extensions"},
		Default: func(policy *admissionPolicy) {
			fill.Nil(&policy.Spec.FailurePolicy, admissionv1.Fail)
			defaultMatchResources(policy.Spec.MatchConstraints)
		},
		Validate: checked(func(root *check.Field, policy, _ *admissionPolicy) {
			f, spec := root.Child("spec"), &policy.Spec
			if spec.MatchConstraints == nil {
				f.Child("matchConstraints").Required("")
			}
			for i, rule := range spec.Validations {
				f.Child("validations").Index(i).Child("expression").Present(rule.Expression)
			}
		}),
		CopyStatus:  func(to, from *admissionPolicy) { to.Status = from.Status },
		SpecChanged: func(policy, old *admissionPolicy) bool { return !check.Same(&policy.Spec, &old.Spec) },
		Columns: columns(
			number("Validations", "How many rules it has.", func(policy *admissionPolicy) int { return len(policy.Spec.Validations) }),
			text("ParamKind", "The kind of its parameters.", func(policy *admissionPolicy) string {
				if kind := policy.Spec.ParamKind; kind != nil {
					return kind.APIVersion + "/" + kind.Kind
				}
				return unset
			}),
		),
	})

var _ = defineInert(api.Define[policyBinding](admissionv1.SchemeGroupVersion, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", api.ClusterWide),
	noPolicies, Rules[*policyBinding]{
		Categories: []string{"api-extensions"},
		Default:    func(binding *policyBinding) { defaultMatchResources(binding.Spec.MatchResources) },
		Validate: checked(func(root *check.Field, binding, _ *policyBinding) {
			f, spec := root.Child("spec"), &binding.Spec
			f.Child("policyName").RequiredIs(spec.PolicyName, check.DNSSubdomain)
			if len(spec.ValidationActions) == 0 {
				f.Child("validationActions").Required("")
			}
			for i, action := range spec.ValidationActions {
				check.OneOf(f.Child("validationActions").Index(i), action, admissionv1.Audit, admissionv1.Deny, admissionv1.Warn)
			}
		}),
		SpecChanged: func(binding, old *policyBinding) bool { return !check.Same(&binding.Spec, &old.Spec) },
		Columns: columns(
			text("PolicyName", "The policy that it applies.", func(binding *policyBinding) string { return binding.Spec.PolicyName }),
			text("ParamRef", "The policy's parameters.", func(binding *policyBinding) string {
				if ref := binding.Spec.ParamRef; ref != nil && ref.Name != "" {
					return cmp.Or(ref.Namespace, "*") + "/" + ref.Name
				}
				return unset
			}),
		),
	})

func defaultMatchResources(match *admissionv1.MatchResources) {
	if match == nil {
		return
	}
	defaultMatching(&match.MatchPolicy, &match.NamespaceSelector, &match.ObjectSelector)
	for _, rules := range [][]admissionv1.NamedRuleWithOperations{match.ResourceRules, match.ExcludeResourceRules} {
		for i := range rules {
			fill.Nil(&rules[i].Scope, admissionv1.AllScopes)
		}
	}
}
