package podspec

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// TaintEffects are the effects that a taint may have, and a toleration may name.
var TaintEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

func validateScheduling(f *check.Field, spec *corev1.PodSpec) {
	f.Child("nodeSelector").Labels(spec.NodeSelector)
	check.OptionalOneOf(f.Child("preemptionPolicy"), spec.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	for i := range spec.Tolerations {
		validateToleration(f.Child("tolerations").Index(i), &spec.Tolerations[i])
	}
	for name, amount := range spec.Overhead {
		validateAmount(f.Child("overhead").Key(string(name)), name, amount)
	}
	if spec.Resources != nil {
		validatePodResources(f.Child("resources"), spec)
	}
	var gates check.Seen[string]
	for i, gate := range spec.SchedulingGates {
		at := f.Child("schedulingGates").Index(i)
		at.Is(gate.Name, check.LabelKey)
		if gates.Again(gate.Name) {
			at.Duplicate(gate.Name)
		}
	}
	validateSpread(f.Child("topologySpreadConstraints"), spec.TopologySpreadConstraints)
	if spec.Affinity != nil {
		validateAffinity(f.Child("affinity"), spec.Affinity)
	}
}

func validateToleration(f *check.Field, toleration *corev1.Toleration) {
	f.Child("key").OptionalIs(toleration.Key, check.LabelKey)
	operator := f.Child("operator")
	if toleration.Key == "" && toleration.Operator != corev1.TolerationOpExists {
		operator.Invalid(toleration.Operator, "must be Exists when `key` is empty")
	}
	switch toleration.Operator {
	case "", corev1.TolerationOpEqual:
		operator.Is(toleration.Value, check.LabelValue)
	case corev1.TolerationOpExists:
		if toleration.Value != "" {
			operator.Invalid(toleration.Value, "value must be empty when `operator` is 'Exists'")
		}
	default:
		check.OneOf(operator, toleration.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists)
	}
	if toleration.Effect != "" {
		check.OneOf(f.Child("effect"), toleration.Effect, TaintEffects...)
	}
	if toleration.TolerationSeconds != nil && toleration.Effect != corev1.TaintEffectNoExecute {
		f.Child("effect").Invalid(toleration.Effect, "must be 'NoExecute' when `tolerationSeconds` is set")
	}
}

func validateSpread(list *check.Field, constraints []corev1.TopologySpreadConstraint) {
	var seen check.Seen[[2]string]
	for i, constraint := range slices.Backward(constraints) { // Kubernetes blames the earlier of a pair.
		f := list.Index(i)
		check.AtLeast(f.Child("maxSkew"), &constraint.MaxSkew, 1)
		f.Child("topologyKey").Present(constraint.TopologyKey)
		check.OneOf(f.Child("whenUnsatisfiable"), constraint.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		if seen.Again([2]string{constraint.TopologyKey, string(constraint.WhenUnsatisfiable)}) {
			f.Child("{topologyKey, whenUnsatisfiable}").Duplicate("{" + constraint.TopologyKey + ", " + string(constraint.WhenUnsatisfiable) + "}")
		}
		check.AtLeast(f.Child("minDomains"), constraint.MinDomains, 1)
		if constraint.MinDomains != nil && constraint.WhenUnsatisfiable != corev1.DoNotSchedule {
			f.Child("minDomains").Invalid(*constraint.MinDomains, "needs whenUnsatisfiable DoNotSchedule")
		}
		check.OptionalOneOf(f.Child("nodeAffinityPolicy"), constraint.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
		check.OptionalOneOf(f.Child("nodeTaintsPolicy"), constraint.NodeTaintsPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
		f.Child("labelSelector").Selector(constraint.LabelSelector)
		validateLabelKeys(f.Child("matchLabelKeys"), constraint.MatchLabelKeys, constraint.LabelSelector)
	}
}

func validateLabelKeys(list *check.Field, keys []string, selector *metav1.LabelSelector) {
	if len(keys) > 0 && selector == nil {
		list.Forbidden("must not be specified when labelSelector is not set")
	}
	for i, key := range keys {
		list.Index(i).Is(key, check.LabelKey)
	}
}

func validateAffinity(f *check.Field, affinity *corev1.Affinity) {
	if nodes := affinity.NodeAffinity; nodes != nil {
		at := f.Child("nodeAffinity")
		if nodes.RequiredDuringSchedulingIgnoredDuringExecution != nil {
			ValidateNodeSelector(at.Child(required), nodes.RequiredDuringSchedulingIgnoredDuringExecution)
		}
		for i, term := range nodes.PreferredDuringSchedulingIgnoredDuringExecution {
			check.Between(at.Child(preferred).Index(i).Child("weight"), &term.Weight, 1, 100)
			validateNodeTerm(at.Child(preferred).Index(i).Child("preference"), term.Preference)
		}
	}
	if near := affinity.PodAffinity; near != nil {
		validatePodTerms(f.Child("podAffinity"), near.RequiredDuringSchedulingIgnoredDuringExecution, near.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if apart := affinity.PodAntiAffinity; apart != nil {
		validatePodTerms(f.Child("podAntiAffinity"), apart.RequiredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

// ValidateNodeSelector checks the nodes that a pod or a volume is limited to.
func ValidateNodeSelector(f *check.Field, selector *corev1.NodeSelector) {
	terms := f.Child("nodeSelectorTerms")
	if len(selector.NodeSelectorTerms) == 0 {
		terms.Required("must have at least one node selector term")
	}
	for i, term := range selector.NodeSelectorTerms {
		validateNodeTerm(terms.Index(i), term)
	}
}

func validateNodeTerm(f *check.Field, term corev1.NodeSelectorTerm) {
	for i, requirement := range term.MatchExpressions {
		validateNodeLabel(f.Child("matchExpressions").Index(i), requirement)
	}
	for i, requirement := range term.MatchFields {
		at := f.Child("matchFields").Index(i)
		if requirement.Key != metav1.ObjectNameField {
			at.Child("key").Invalid(requirement.Key, "must be metadata.name")
		}
		if requirement.Operator != corev1.NodeSelectorOpIn && requirement.Operator != corev1.NodeSelectorOpNotIn {
			at.Child("operator").Invalid(requirement.Operator, "must be In or NotIn")
		} else if len(requirement.Values) != 1 {
			at.Child("values").Required("must have exactly one value")
		}
	}
}

func validateNodeLabel(f *check.Field, requirement corev1.NodeSelectorRequirement) {
	f.Child("key").Is(requirement.Key, check.LabelKey)
	values := f.Child("values")
	for i, value := range requirement.Values {
		values.Index(i).Is(value, check.LabelValue)
	}
	switch count := len(requirement.Values); requirement.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		if count == 0 {
			values.Required("must be specified when `operator` is 'In' or 'NotIn'")
		}
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		if count > 0 {
			values.Forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		if count != 1 {
			values.Required("must be a single value when `operator` is 'Lt' or 'Gt'")
		} else if _, err := strconv.ParseInt(requirement.Values[0], 10, 64); err != nil {
			values.Index(0).Invalid(requirement.Values[0], "must be an integer when `operator` is 'Lt' or 'Gt'")
		}
	default:
		f.Child("operator").Invalid(requirement.Operator, "must be In, NotIn, Exists, DoesNotExist, Gt or Lt")
	}
}

func validatePodTerms(f *check.Field, hard []corev1.PodAffinityTerm, soft []corev1.WeightedPodAffinityTerm) {
	for i, term := range hard {
		validatePodTerm(f.Child(required).Index(i), term)
	}
	for i, weighted := range soft {
		check.Between(f.Child(preferred).Index(i).Child("weight"), &weighted.Weight, 1, 100)
		validatePodTerm(f.Child(preferred).Index(i).Child("podAffinityTerm"), weighted.PodAffinityTerm)
	}
}

func validatePodTerm(f *check.Field, term corev1.PodAffinityTerm) {
	f.Child("labelSelector").Selector(term.LabelSelector)
	f.Child("namespaceSelector").Selector(term.NamespaceSelector)
	f.Child("topologyKey").Present(term.TopologyKey)
	f.Child("topologyKey").Is(term.TopologyKey, check.LabelKey)
	for _, namespace := range term.Namespaces {
		f.Child("namespace").Is(namespace, check.DNSLabel)
	}
	validateLabelKeys(f.Child("matchLabelKeys"), term.MatchLabelKeys, term.LabelSelector)
	validateLabelKeys(f.Child("mismatchLabelKeys"), term.MismatchLabelKeys, term.LabelSelector)
}
