package kinds

import (
	"reflect"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

type (
	mutatingHooks   = admissionv1.MutatingWebhookConfiguration
	validatingHooks = admissionv1.ValidatingWebhookConfiguration
)

const noWebhooks = "its webhooks are never called"

var _ = defineInert(api.Define[validatingHooks](admissionv1.SchemeGroupVersion, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", api.ClusterWide),
	noWebhooks, webhookRules(func(config *validatingHooks) (hooks []webhook) {
		for i := range config.Webhooks {
			h := &config.Webhooks[i]
			hooks = append(hooks, webhook{
				h.Name, &h.ClientConfig, h.Rules, h.SideEffects, h.AdmissionReviewVersions, h.MatchConditions,
				&h.FailurePolicy, &h.MatchPolicy, &h.NamespaceSelector, &h.ObjectSelector, &h.TimeoutSeconds, nil,
			})
		}
		return hooks
	}))

var _ = defineInert(api.Define[mutatingHooks](admissionv1.SchemeGroupVersion, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", api.ClusterWide),
	noWebhooks, webhookRules(func(config *mutatingHooks) (hooks []webhook) {
		for i := range config.Webhooks {
			h := &config.Webhooks[i]
			hooks = append(hooks, webhook{
				h.Name, &h.ClientConfig, h.Rules, h.SideEffects, h.AdmissionReviewVersions, h.MatchConditions,
				&h.FailurePolicy, &h.MatchPolicy, &h.NamespaceSelector, &h.ObjectSelector, &h.TimeoutSeconds, &h.ReinvocationPolicy,
			})
		}
		return hooks
	}))

// webhook points into a webhook of either kind.
type webhook struct {
	name                string
	client              *admissionv1.WebhookClientConfig
	rules               []admissionv1.RuleWithOperations
	sideEffects         *admissionv1.SideEffectClass
	reviewVersions      []string
	conditions          []admissionv1.MatchCondition
	onFailure           **admissionv1.FailurePolicyType
	match               **admissionv1.MatchPolicyType
	namespaces, objects **metav1.LabelSelector
	timeout             **int32
	reinvocation        **admissionv1.ReinvocationPolicyType // nil if it validates
}

func webhookRules[T api.Object](hooksOf func(T) []webhook) Rules[T] {
	return Rules[T]{
		Categories: []string{"api-extensions"},
		Default: func(config T) {
			for _, hook := range hooksOf(config) {
				hook.fillDefaults()
			}
		},
		Validate: checked(func(root *check.Field, config, _ T) {
			for i, hook := range hooksOf(config) {
				hook.validate(root.Child("webhooks").Index(i))
			}
		}),
		SpecChanged: func(config, old T) bool { return !reflect.DeepEqual(hooksOf(config), hooksOf(old)) },
		Columns:     columns(number("Webhooks", "How many webhooks it has.", func(config T) int { return len(hooksOf(config)) })),
	}
}

func (h webhook) fillDefaults() {
	fill.Nil(h.onFailure, admissionv1.Fail)
	fill.Nil(h.timeout, 10)
	defaultMatching(h.match, h.namespaces, h.objects)
	if h.reinvocation != nil {
		fill.Nil(h.reinvocation, admissionv1.NeverReinvocationPolicy)
	}
	if h.client.Service != nil {
		fill.Nil(&h.client.Service.Port, 443)
	}
	for i := range h.rules {
		fill.Nil(&h.rules[i].Scope, admissionv1.AllScopes)
	}
}

func defaultMatching(policy **admissionv1.MatchPolicyType, namespaces, objects **metav1.LabelSelector) {
	fill.Nil(policy, admissionv1.Equivalent)
	fill.Nil(namespaces, metav1.LabelSelector{})
	fill.Nil(objects, metav1.LabelSelector{})
}

func (h webhook) validate(f *check.Field) {
	f.Add(validation.IsFullyQualifiedName(f.Child("name").Path(), h.name)...)
	check.RequiredOneOf(f.Child("sideEffects"), ptr.Deref(h.sideEffects, ""), admissionv1.SideEffectClassNone, admissionv1.SideEffectClassNoneOnDryRun)
	check.OptionalOneOf(f.Child("failurePolicy"), *h.onFailure, admissionv1.Fail, admissionv1.Ignore)
	check.Between(f.Child("timeoutSeconds"), *h.timeout, 1, 30)
	f.Child("namespaceSelector").Selector(*h.namespaces)
	f.Child("objectSelector").Selector(*h.objects)
	for i, condition := range h.conditions {
		f.Child("matchConditions").Index(i).Child("expression").Present(condition.Expression)
	}
	if len(h.reviewVersions) == 0 {
		f.Child("admissionReviewVersions").Required("")
	}
	if url := h.client.URL; check.Count(url != nil, h.client.Service != nil) != 1 {
		f.Child("clientConfig").Required("exactly one of url or service is required")
	} else if url != nil && !strings.HasPrefix(*url, "https://") {
		f.Child("clientConfig").Child("url").Invalid(*url, "must begin with https://")
	}
}
