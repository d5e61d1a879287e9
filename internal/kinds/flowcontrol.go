package kinds

import (
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

type (
	flowSchema    = flowcontrolv1.FlowSchema
	priorityLevel = flowcontrolv1.PriorityLevelConfiguration
)

const noFlowControl = "its limits on requests are fixed"

var _ = defineInert(api.Define[flowSchema](flowcontrolv1.SchemeGroupVersion, "FlowSchema", "flowschemas", api.ClusterWide),
	noFlowControl, Rules[*flowSchema]{
		Default: func(schema *flowSchema) { fill.Zero(&schema.Spec.MatchingPrecedence, 1000) },
		Validate: checked(func(root *check.Field, schema, _ *flowSchema) {
			f := root.Child("spec")
			check.Between(f.Child("matchingPrecedence"), &schema.Spec.MatchingPrecedence, 1, flowcontrolv1.FlowSchemaMaxMatchingPrecedence)
			f.Child("priorityLevelConfiguration").Child("name").RequiredIs(schema.Spec.PriorityLevelConfiguration.Name, check.DNSSubdomain)
		}),
		CopyStatus:  func(to, from *flowSchema) { to.Status = from.Status },
		SpecChanged: func(schema, old *flowSchema) bool { return !check.Same(&schema.Spec, &old.Spec) },
		Columns: columns(
			text("PriorityLevel", "The level of the requests that it matches.", func(schema *flowSchema) string { return schema.Spec.PriorityLevelConfiguration.Name }),
			number("MatchingPrecedence", "Its place among the schemas.", func(schema *flowSchema) int32 { return schema.Spec.MatchingPrecedence }),
		),
	})

var _ = defineInert(api.Define[priorityLevel](flowcontrolv1.SchemeGroupVersion, "PriorityLevelConfiguration", "prioritylevelconfigurations", api.ClusterWide),
	noFlowControl, Rules[*priorityLevel]{
		Validate: checked(func(root *check.Field, level, _ *priorityLevel) {
			check.OneOf(root.Child("spec").Child("type"), level.Spec.Type, flowcontrolv1.PriorityLevelEnablementExempt, flowcontrolv1.PriorityLevelEnablementLimited)
		}),
		CopyStatus:  func(to, from *priorityLevel) { to.Status = from.Status },
		SpecChanged: func(level, old *priorityLevel) bool { return !check.Same(&level.Spec, &old.Spec) },
		Columns:     columns(text("Type", "Limited, or Exempt.", func(level *priorityLevel) string { return string(level.Spec.Type) })),
	})
