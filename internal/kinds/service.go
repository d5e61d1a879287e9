package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

var _ = define(api.Services, Rules[*corev1.Service]{
	ShortNames: []string{"svc"}, Categories: inAll, ReturnDeleted: true,
	ValidName:      apivalidation.NameIsDNS1035Label,
	Default:        defaultService,
	Prepare:        prepareService,
	Admit:          allocateForService,
	Validate:       checked(validateService),
	Warnings:       warned(warnOfService),
	Claims:         serviceClaims,
	CopyStatus:     copyServiceStatus,
	ValidateStatus: checked(validateServiceStatus),
	CreateOnUpdate: true,
	Fields: map[string]func(*corev1.Service) string{
		"spec.clusterIP": func(svc *corev1.Service) string { return svc.Spec.ClusterIP },
		"spec.type":      serviceType,
	},
	Columns: columns(
		text("Type", "How the service is reached.", serviceType),
		text("Cluster-IP", "Its address within the cluster.", func(svc *corev1.Service) string { return cmp.Or(svc.Spec.ClusterIP, none) }),
		text("External-IP", "Its addresses outside the cluster.", externalAddresses),
		text("Port(s)", "Its ports, each with its node port.", func(svc *corev1.Service) string { return cmp.Or(commas(each(svc.Spec.Ports, showServicePort)), none) }),
		wide(text("Selector", "The labels of its pods.", func(svc *corev1.Service) string { return labels.FormatLabels(svc.Spec.Selector) })),
	),
})

func serviceType(svc *corev1.Service) string { return string(svc.Spec.Type) }

func isBalanced(spec *corev1.ServiceSpec) bool { return spec.Type == corev1.ServiceTypeLoadBalancer }
func isAlias(spec *corev1.ServiceSpec) bool    { return spec.Type == corev1.ServiceTypeExternalName }
func isHeadless(spec *corev1.ServiceSpec) bool { return spec.ClusterIP == corev1.ClusterIPNone }

// isOnlyAName reports that a Service has no address and no pods of its own, and so may be of any IP family.
func isOnlyAName(spec *corev1.ServiceSpec) bool { return isHeadless(spec) && len(spec.Selector) == 0 }

func hasNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || isBalanced(spec)
}

func isReachedFromOutside(spec *corev1.ServiceSpec) bool {
	return hasNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
}

func hasHealthCheckPort(spec *corev1.ServiceSpec) bool {
	return isBalanced(spec) && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func defaultService(svc *corev1.Service) {
	spec := &svc.Spec
	fill.Zero(&spec.Type, corev1.ServiceTypeClusterIP)
	fill.Zero(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	switch spec.SessionAffinity {
	case corev1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case corev1.ServiceAffinityClientIP:
		config := fill.Nil(&spec.SessionAffinityConfig, corev1.SessionAffinityConfig{})
		fill.Nil(&fill.Nil(&config.ClientIP, corev1.ClientIPConfig{}).TimeoutSeconds, corev1.DefaultClientIPServiceAffinitySeconds)
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		fill.Zero(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort.IntVal == 0 && port.TargetPort.StrVal == "" {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if isReachedFromOutside(spec) {
		fill.Zero(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if !isAlias(spec) {
		fill.Nil(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if isBalanced(spec) {
		fill.Nil(&spec.AllocateLoadBalancerNodePorts, true)
	}
}

func prepareService(svc, old *corev1.Service) {
	spec := &svc.Spec
	if old != nil {
		keepAllocations(spec, &old.Spec)
		dropWhatTheOldTypeHad(spec, &old.Spec)
		if !isBalanced(spec) {
			svc.Status.LoadBalancer = corev1.LoadBalancerStatus{}
		}
	}
	if isAlias(spec) {
		spec.InternalTrafficPolicy = nil
		return
	}
	// Many clients know only the single address.
	if spec.ClusterIP != "" && (len(spec.ClusterIPs) == 0 || old != nil && slices.Equal(spec.ClusterIPs, old.Spec.ClusterIPs)) {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	if isOnlyAName(spec) {
		fill.Nil(&spec.IPFamilyPolicy, corev1.IPFamilyPolicyRequireDualStack)
	}
	policy := fill.Nil(&spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
		if isOnlyAName(spec) && *policy != corev1.IPFamilyPolicySingleStack {
			spec.IPFamilies = append(spec.IPFamilies, corev1.IPv6Protocol)
		}
	}
}

// keepAllocations gives back what the server chose earlier, since a manifest does not hold it.
func keepAllocations(spec, old *corev1.ServiceSpec) {
	if !isAlias(spec) {
		fill.Zero(&spec.ClusterIP, old.ClusterIP)
	}
	if hasHealthCheckPort(spec) {
		fill.Zero(&spec.HealthCheckNodePort, old.HealthCheckNodePort)
	}
	if !hasNodePorts(spec) || !ptr.Deref(spec.AllocateLoadBalancerNodePorts, true) {
		return
	}
	asked, earlier := map[int32]bool{}, map[string]int32{}
	for _, port := range spec.Ports {
		asked[port.NodePort] = true
	}
	for _, port := range old.Ports {
		if !asked[port.NodePort] {
			earlier[port.Name] = port.NodePort
		}
	}
	for i := range spec.Ports {
		fill.Zero(&spec.Ports[i].NodePort, earlier[spec.Ports[i].Name])
	}
}

// dropWhatTheOldTypeHad lets a patch change the type alone: fields that the new
// type cannot have are cleared, unless the same write changes them.
func dropWhatTheOldTypeHad(spec, old *corev1.ServiceSpec) {
	if isAlias(spec) && (spec.ClusterIP == "" || spec.ClusterIP == old.ClusterIP) && !isAlias(old) {
		spec.ClusterIP, spec.ClusterIPs, spec.IPFamilies, spec.IPFamilyPolicy = "", nil, nil, nil
	}
	if !hasNodePorts(spec) {
		held := map[int32]bool{}
		for _, port := range old.Ports {
			held[port.NodePort] = true
		}
		for i := range spec.Ports {
			if held[spec.Ports[i].NodePort] {
				spec.Ports[i].NodePort = 0
			}
		}
	}
	if !hasHealthCheckPort(spec) && spec.HealthCheckNodePort == old.HealthCheckNodePort {
		spec.HealthCheckNodePort = 0
	}
	if !isReachedFromOutside(spec) && spec.ExternalTrafficPolicy == old.ExternalTrafficPolicy {
		spec.ExternalTrafficPolicy = ""
	}
	if !isBalanced(spec) && ptr.Equal(spec.AllocateLoadBalancerNodePorts, old.AllocateLoadBalancerNodePorts) {
		spec.AllocateLoadBalancerNodePorts = nil
	}
	if !isBalanced(spec) && ptr.Equal(spec.LoadBalancerClass, old.LoadBalancerClass) {
		spec.LoadBalancerClass = nil
	}
}

func warnOfService(root *check.Field, svc *corev1.Service) {
	f, spec := root.Child("spec"), &svc.Spec
	f.Child("externalIPs").Ignored(len(spec.ExternalIPs) > 0)
	f.Child("loadBalancerSourceRanges").Ignored(len(spec.LoadBalancerSourceRanges) > 0)
	f.Child("sessionAffinity").Ignored(spec.SessionAffinity == corev1.ServiceAffinityClientIP)
	f.Child("externalTrafficPolicy").Ignored(spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal)
	f.Child("internalTrafficPolicy").Ignored(ptr.Deref(spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal)
	f.Child("healthCheckNodePort").Ignored(spec.HealthCheckNodePort != 0)
	if spec.TrafficDistribution != nil {
		f.Child("trafficDistribution").Warn("skiff writes the hints into EndpointSlices, but its nodes choose among all ready endpoints")
	}
	if isBalanced(spec) && spec.LoadBalancerClass == nil {
		for i, port := range spec.Ports {
			if port.Protocol == corev1.ProtocolSCTP {
				f.Child("ports").Index(i).Child("protocol").Warn("skiff's load balancers carry only TCP and UDP")
			}
		}
	}
	for _, key := range []string{corev1.AnnotationLoadBalancerSourceRangesKey, corev1.AnnotationTopologyMode, corev1.DeprecatedAnnotationTopologyAwareHints} {
		value := svc.Annotations[key]
		root.Child("metadata").Child("annotations").Key(key).Ignored(value != "" && !strings.EqualFold(value, "disabled"))
	}
}

func copyServiceStatus(to, from *corev1.Service) {
	to.Status = *from.Status.DeepCopy()
	for i := range to.Status.LoadBalancer.Ingress {
		if ingress := &to.Status.LoadBalancer.Ingress[i]; ingress.IP != "" {
			fill.Nil(&ingress.IPMode, corev1.LoadBalancerIPModeVIP)
		}
	}
}

func externalAddresses(svc *corev1.Service) string {
	switch spec := &svc.Spec; {
	case isAlias(spec):
		return spec.ExternalName
	case isBalanced(spec):
		assigned := each(svc.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) string { return cmp.Or(i.IP, i.Hostname) })
		slices.Sort(assigned)
		return cmp.Or(commas(append(assigned, spec.ExternalIPs...)), "<pending>")
	default:
		return cmp.Or(commas(spec.ExternalIPs), none)
	}
}

func showServicePort(port corev1.ServicePort) string {
	if port.NodePort == 0 {
		return fmt.Sprintf("%d/%s", port.Port, port.Protocol)
	}
	return fmt.Sprintf("%d:%d/%s", port.Port, port.NodePort, port.Protocol)
}
