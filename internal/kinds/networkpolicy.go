package kinds

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

type networkPolicy = networkingv1.NetworkPolicy

var _ = defineInert(api.Define[networkPolicy](networkingv1.SchemeGroupVersion, "NetworkPolicy", "networkpolicies", api.Namespaced),
	"no traffic is blocked", Rules[*networkPolicy]{
		ShortNames:  []string{"netpol"},
		Default:     defaultNetworkPolicy,
		Validate:    checked(validateNetworkPolicy),
		SpecChanged: func(policy, old *networkPolicy) bool { return !check.Same(&policy.Spec, &old.Spec) },
		Columns: columns(text("Pod-Selector", "The pods that it is for.", func(policy *networkPolicy) string {
			return metav1.FormatLabelSelector(&policy.Spec.PodSelector)
		})),
	})

func defaultNetworkPolicy(policy *networkPolicy) {
	spec := &policy.Spec
	if len(spec.PolicyTypes) == 0 {
		spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(spec.Egress) > 0 {
			spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
	defaultPorts := func(ports []networkingv1.NetworkPolicyPort) {
		for i := range ports {
			fill.Nil(&ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	for _, rule := range spec.Ingress {
		defaultPorts(rule.Ports)
	}
	for _, rule := range spec.Egress {
		defaultPorts(rule.Ports)
	}
}

func validateNetworkPolicy(root *check.Field, policy, _ *networkPolicy) {
	f, spec := root.Child("spec"), &policy.Spec
	f.Child("podSelector").Selector(&spec.PodSelector)
	for i, kind := range spec.PolicyTypes {
		check.OneOf(f.Child("policyTypes").Index(i), kind, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)
	}
	for i, rule := range spec.Ingress {
		validateNetworkRule(f.Child("ingress").Index(i), rule.Ports, "from", rule.From)
	}
	for i, rule := range spec.Egress {
		validateNetworkRule(f.Child("egress").Index(i), rule.Ports, "to", rule.To)
	}
}

func validateNetworkRule(rule *check.Field, ports []networkingv1.NetworkPolicyPort, direction string, peers []networkingv1.NetworkPolicyPeer) {
	for i, port := range ports {
		f := rule.Child("ports").Index(i)
		check.OptionalOneOf(f.Child("protocol"), port.Protocol, podspec.Protocols...)
		if port.Port != nil {
			f.Child("port").PortOrName(*port.Port)
			check.Between(f.Child("endPort"), port.EndPort, port.Port.IntVal, 65535)
		}
	}
	for i, peer := range peers {
		f, selects := rule.Child(direction).Index(i), peer.PodSelector != nil || peer.NamespaceSelector != nil
		f.Child("podSelector").Selector(peer.PodSelector)
		f.Child("namespaceSelector").Selector(peer.NamespaceSelector)
		switch {
		case peer.IPBlock == nil && !selects:
			f.Required("must specify a peer")
		case peer.IPBlock != nil && selects:
			f.Forbidden("may not specify both ipBlock and another peer")
		case peer.IPBlock != nil:
			f.Child("ipBlock").Child("cidr").CIDR(peer.IPBlock.CIDR)
		}
	}
}
