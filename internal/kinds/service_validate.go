package kinds

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

func validateService(root *check.Field, svc, old *corev1.Service) {
	f, spec := root.Child("spec"), &svc.Spec
	check.OneOf(f.Child("type"), spec.Type,
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	f.Child("selector").Labels(spec.Selector)
	validateServicePorts(f.Child("ports"), spec)
	if isAlias(spec) {
		validateAlias(f, spec)
	} else {
		validateClusterAddress(f, spec)
	}
	for i, address := range spec.ExternalIPs {
		validateRoutable(f.Child("externalIPs").Index(i), address)
	}
	validateTraffic(f, spec)
	validateBalancing(f, spec)
	if old == nil {
		return
	}
	was := &old.Spec
	if !isAlias(spec) && !isAlias(was) && spec.ClusterIP != was.ClusterIP {
		f.Child("clusterIPs").Index(0).Invalid(spec.ClusterIPs, "may not change once set")
	}
	if isBalanced(spec) && isBalanced(was) && !ptr.Equal(spec.LoadBalancerClass, was.LoadBalancerClass) {
		f.Child("loadBalancerClass").Invalid(spec.LoadBalancerClass, "may not change once set")
	}
	if hasHealthCheckPort(spec) && hasHealthCheckPort(was) && spec.HealthCheckNodePort != was.HealthCheckNodePort {
		f.Child("healthCheckNodePort").Forbidden("field is immutable")
	}
}

func validateServicePorts(list *check.Field, spec *corev1.ServiceSpec) {
	if len(spec.Ports) == 0 && !isHeadless(spec) && !isAlias(spec) {
		list.Required("")
	}
	var names check.Seen[string]
	var numbers check.Seen[corev1.ServicePort]
	for i, port := range spec.Ports {
		f := list.Index(i)
		validatePortName(f.Child("name"), port.Name, len(spec.Ports))
		if port.Name != "" && names.Again(port.Name) {
			f.Child("name").Duplicate(port.Name)
		}
		f.Child("port").Port(port.Port)
		f.Child("targetPort").PortOrName(port.TargetPort)
		validateProtocols(f, port.Protocol, port.AppProtocol)
		if key := (corev1.ServicePort{Protocol: port.Protocol, Port: port.Port}); numbers.Again(key) {
			f.Duplicate(showServicePort(key))
		}
		switch {
		case port.NodePort == 0:
		case !hasNodePorts(spec):
			f.Child("nodePort").Forbidden("may not be used when `type` is '" + string(spec.Type) + "'")
		case numbers.Again(corev1.ServicePort{Protocol: port.Protocol, NodePort: port.NodePort}), port.NodePort == spec.HealthCheckNodePort:
			f.Child("nodePort").Invalid(port.NodePort, "provided port is already allocated")
		}
	}
}

// validatePortName checks the name of one of count ports. Only a lone port may go without.
func validatePortName(f *check.Field, name string, count int) {
	if name != "" || count > 1 {
		f.RequiredIs(name, check.DNSLabel)
	}
}

func validateProtocols(port *check.Field, protocol corev1.Protocol, application *string) {
	check.OneOf(port.Child("protocol"), protocol, podspec.Protocols...)
	if application != nil {
		port.Child("appProtocol").Is(*application, check.LabelKey)
	}
}

func validateAlias(f *check.Field, spec *corev1.ServiceSpec) {
	const why = "may not be set for ExternalName services"
	f.Child("externalName").RequiredIs(strings.TrimSuffix(spec.ExternalName, "."), check.DNSSubdomain)
	if spec.ClusterIP != "" || len(spec.ClusterIPs) > 0 {
		f.Child("clusterIPs").Forbidden(why)
	}
	if len(spec.IPFamilies) > 0 {
		f.Child("ipFamilies").Forbidden(why)
	}
	if spec.IPFamilyPolicy != nil {
		f.Child("ipFamilyPolicy").Forbidden(why)
	}
}

func validateClusterAddress(f *check.Field, spec *corev1.ServiceSpec) {
	const onlyIPv4 = "this cluster has only IPv4"
	switch list := f.Child("clusterIPs"); {
	case len(spec.ClusterIPs) == 0 || spec.ClusterIPs[0] != spec.ClusterIP:
		list.Invalid(spec.ClusterIPs, "must begin with clusterIP")
	case len(spec.ClusterIPs) > 1:
		list.Invalid(spec.ClusterIPs, onlyIPv4)
	case !isHeadless(spec):
		list.Index(0).IP(spec.ClusterIP)
	case hasNodePorts(spec):
		list.Index(0).Invalid(spec.ClusterIP, "may not be set to 'None' for "+string(spec.Type)+" services")
	}
	policy := ptr.Deref(spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	check.OneOf(f.Child("ipFamilyPolicy"), policy,
		corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack, corev1.IPFamilyPolicySingleStack)
	anyFamily := isOnlyAName(spec)
	if policy == corev1.IPFamilyPolicyRequireDualStack && !anyFamily {
		f.Child("ipFamilyPolicy").Invalid(policy, onlyIPv4)
	}
	for i, family := range spec.IPFamilies {
		at := f.Child("ipFamilies").Index(i)
		check.OneOf(at, family, corev1.IPv4Protocol, corev1.IPv6Protocol)
		if family == corev1.IPv6Protocol && !anyFamily {
			at.Invalid(family, onlyIPv4)
		} else if slices.Index(spec.IPFamilies, family) < i {
			at.Duplicate(family)
		}
	}
}

// validateRoutable checks an address to which other machines are to send traffic.
func validateRoutable(f *check.Field, text string) {
	f.IP(text)
	address, err := netip.ParseAddr(text)
	if err == nil && (address.IsUnspecified() || address.IsLoopback() || address.IsLinkLocalUnicast() || address.IsLinkLocalMulticast()) {
		f.Invalid(text, "may not be an unspecified, loopback or link-local address")
	}
}

func validateTraffic(f *check.Field, spec *corev1.ServiceSpec) {
	check.OneOf(f.Child("sessionAffinity"), spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	if config := spec.SessionAffinityConfig; config != nil && config.ClientIP != nil {
		check.Between(f.Child("sessionAffinityConfig").Child("clientIP").Child("timeoutSeconds"), config.ClientIP.TimeoutSeconds, 1, 86400)
	}
	check.OptionalOneOf(f.Child("internalTrafficPolicy"), spec.InternalTrafficPolicy,
		corev1.ServiceInternalTrafficPolicyCluster, corev1.ServiceInternalTrafficPolicyLocal)
	check.OptionalOneOf(f.Child("trafficDistribution"), spec.TrafficDistribution, "PreferClose", "PreferSameZone", "PreferSameNode")
	if policy := spec.ExternalTrafficPolicy; isReachedFromOutside(spec) {
		check.OneOf(f.Child("externalTrafficPolicy"), policy, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	} else if policy != "" {
		f.Child("externalTrafficPolicy").Invalid(policy, "may only be set for externally-accessible services")
	}
	if spec.HealthCheckNodePort != 0 && !hasHealthCheckPort(spec) {
		f.Child("healthCheckNodePort").Invalid(spec.HealthCheckNodePort, "needs type LoadBalancer and externalTrafficPolicy Local")
	}
}

func validateBalancing(f *check.Field, spec *corev1.ServiceSpec) {
	// Kubernetes spells this path with a capital.
	ranges := f.Child("LoadBalancerSourceRanges")
	for i, cidr := range spec.LoadBalancerSourceRanges {
		ranges.Index(i).CIDR(strings.TrimSpace(cidr))
	}
	if isBalanced(spec) {
		if spec.LoadBalancerClass != nil {
			f.Child("loadBalancerClass").Is(*spec.LoadBalancerClass, check.LabelKey)
		}
		return
	}
	const why = "may only be used when `type` is 'LoadBalancer'"
	if len(spec.LoadBalancerSourceRanges) > 0 {
		ranges.Forbidden(why)
	}
	if spec.AllocateLoadBalancerNodePorts != nil {
		f.Child("allocateLoadBalancerNodePorts").Forbidden(why)
	}
	if spec.LoadBalancerClass != nil {
		f.Child("loadBalancerClass").Forbidden(why)
	}
}

func validateServiceStatus(root *check.Field, svc, old *corev1.Service) {
	list := root.Child("status").Child("loadBalancer").Child("ingress")
	if len(svc.Status.LoadBalancer.Ingress) > 0 && !isBalanced(&old.Spec) {
		list.Forbidden("may only be used when `spec.type` is 'LoadBalancer'")
	}
	for i, ingress := range svc.Status.LoadBalancer.Ingress {
		if ingress.IP != "" {
			list.Index(i).Child("ip").IP(ingress.IP)
		}
		list.Index(i).Child("hostname").OptionalIs(ingress.Hostname, check.DNSSubdomain)
	}
}
