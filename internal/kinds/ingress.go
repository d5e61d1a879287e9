package kinds

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

type ingress = networkingv1.Ingress

var _ = defineInert(api.Define[ingress](networkingv1.SchemeGroupVersion, "Ingress", "ingresses", api.Namespaced),
	"it has no ingress controller", Rules[*ingress]{
		ShortNames:  []string{"ing"},
		Validate:    checked(validateIngress),
		CopyStatus:  func(to, from *ingress) { to.Status = from.Status },
		SpecChanged: func(ing, old *ingress) bool { return !check.Same(&ing.Spec, &old.Spec) },
		Columns: columns(
			text("Class", "Its IngressClass.", func(ing *ingress) string { return ptr.Deref(ing.Spec.IngressClassName, none) }),
			text("Hosts", "The hosts that its rules name.", func(ing *ingress) string {
				hosts := each(ing.Spec.Rules, func(rule networkingv1.IngressRule) string { return rule.Host })
				return cmp.Or(abridged(slices.DeleteFunc(hosts, func(host string) bool { return host == "" })), "*")
			}),
			text("Address", "Where it is served.", func(ing *ingress) string {
				return commas(each(ing.Status.LoadBalancer.Ingress, func(i networkingv1.IngressLoadBalancerIngress) string { return cmp.Or(i.IP, i.Hostname) }))
			}),
			text("Ports", "The ports that it is served on.", func(ing *ingress) string {
				if len(ing.Spec.TLS) > 0 {
					return "80, 443"
				}
				return "80"
			}),
		),
	})

func validateIngress(root *check.Field, ing, _ *ingress) {
	f, spec := root.Child("spec"), &ing.Spec
	if spec.DefaultBackend != nil {
		validateBackend(f.Child("defaultBackend"), spec.DefaultBackend)
	} else if len(spec.Rules) == 0 {
		f.Invalid(spec.Rules, "either `defaultBackend` or `rules` must be specified")
	}
	if spec.IngressClassName != nil {
		f.Child("ingressClassName").Is(*spec.IngressClassName, check.DNSSubdomain)
	}
	for i, tls := range spec.TLS {
		f.Child("tls").Index(i).Child("secretName").OptionalIs(tls.SecretName, check.DNSSubdomain)
		for j, host := range tls.Hosts {
			f.Child("tls").Index(i).Child("hosts").Index(j).Is(host, ingressHost)
		}
	}
	for i, rule := range spec.Rules {
		at := f.Child("rules").Index(i)
		at.Child("host").OptionalIs(rule.Host, ingressHost)
		if rule.HTTP != nil {
			validateIngressPaths(at.Child("http").Child("paths"), rule.HTTP.Paths)
		}
	}
}

func ingressHost(host string) []string {
	if _, err := netip.ParseAddr(host); err == nil {
		return []string{"must be a DNS name, not an IP address"}
	}
	if strings.Contains(host, "*") {
		return validation.IsWildcardDNS1123Subdomain(host)
	}
	return check.DNSSubdomain(host)
}

func validateIngressPaths(list *check.Field, paths []networkingv1.HTTPIngressPath) {
	if len(paths) == 0 {
		list.Required("")
	}
	for i, path := range paths {
		f, kind := list.Index(i), ptr.Deref(path.PathType, "")
		check.RequiredOneOf(f.Child("pathType"), kind, networkingv1.PathTypeExact, networkingv1.PathTypeImplementationSpecific, networkingv1.PathTypePrefix)
		if kind == "" {
			continue
		}
		if !strings.HasPrefix(path.Path, "/") && (path.Path != "" || kind != networkingv1.PathTypeImplementationSpecific) {
			f.Child("path").Invalid(path.Path, "must be an absolute path")
		}
		validateBackend(f.Child("backend"), &path.Backend)
	}
}

func validateBackend(f *check.Field, backend *networkingv1.IngressBackend) {
	service := backend.Service
	if check.Count(service != nil, backend.Resource != nil) != 1 {
		f.Invalid("", "needs exactly one of service and resource")
		return
	}
	if service == nil {
		return
	}
	f.Child("service").Child("name").RequiredIs(service.Name, validation.IsDNS1035Label)
	switch port, at := service.Port, f.Child("service").Child("port"); {
	case port.Name != "" && port.Number != 0:
		f.Invalid("", "cannot have both a port name and a port number")
	case port.Name != "":
		at.Child("name").Is(port.Name, check.PortName)
	case port.Number != 0:
		at.Child("number").Port(port.Number)
	default:
		f.Required("port name or number is required")
	}
}
