package kinds

import (
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

type ingressClass = networkingv1.IngressClass

var _ = defineInert(api.Define[ingressClass](networkingv1.SchemeGroupVersion, "IngressClass", "ingressclasses", api.ClusterWide),
	"it has no ingress controller", Rules[*ingressClass]{
		Default: func(class *ingressClass) {
			if class.Spec.Parameters != nil {
				fill.Nil(&class.Spec.Parameters.Scope, networkingv1.IngressClassParametersReferenceScopeCluster)
			}
		},
		Validate: checked(func(root *check.Field, class, old *ingressClass) {
			f := root.Child("spec").Child("controller")
			f.Add(validation.IsDomainPrefixedPath(f.Path(), class.Spec.Controller)...)
			if old != nil {
				immutable(f, class.Spec.Controller, old.Spec.Controller)
			}
		}),
		SpecChanged: func(class, old *ingressClass) bool { return !check.Same(&class.Spec, &old.Spec) },
		Columns: columns(
			text("Controller", "What serves ingresses of this class.", func(class *ingressClass) string { return class.Spec.Controller }),
			text("Parameters", "The object that configures it.", func(class *ingressClass) string {
				ref := class.Spec.Parameters
				if ref == nil {
					return none
				}
				return joinPresent(ref.Kind, ".", ptr.Deref(ref.APIGroup, "")) + "/" + ref.Name
			}),
		),
	})
