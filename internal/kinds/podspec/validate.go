package podspec

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// ValidateTemplate checks a pod template that has its defaults.
func ValidateTemplate(f *check.Field, template *corev1.PodTemplateSpec) {
	f.Child("labels").Labels(template.Labels)
	f.Child("annotations").Annotations(template.Annotations)
	for _, name := range template.Finalizers {
		f.Child("finalizers").Is(name, check.LabelKey)
	}
	Validate(f.Child("spec"), &template.Spec)
}

// Validate checks a pod's spec that has its defaults.
func Validate(f *check.Field, spec *corev1.PodSpec) {
	pod := surroundings{spec: spec}
	validateVolumes(f.Child("volumes"), spec.Volumes, &pod.volumes)
	validateContainers(f, &pod)
	validateScheduling(f, spec)
	validateNames(f, spec)
	validateDNS(f, spec)
	validatePodSecurity(f, spec)

	check.OneOf(f.Child("restartPolicy"), spec.RestartPolicy, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	check.Between(f.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 1, math.MaxInt32)
	for i, gate := range spec.ReadinessGates {
		f.Child("readinessGates").Index(i).Child("conditionType").Is(string(gate.ConditionType), check.LabelKey)
	}
	if spec.OS != nil {
		check.RequiredOneOf(f.Child("os"), spec.OS.Name, corev1.Linux, corev1.Windows)
	}
	if len(spec.EphemeralContainers) > 0 {
		f.Child("ephemeralContainers").Forbidden("skiff does not run ephemeral containers")
	}
}

// validateNames checks the names by which a pod refers to other objects, and to itself.
func validateNames(f *check.Field, spec *corev1.PodSpec) {
	f.Child("serviceAccountName").OptionalIs(spec.ServiceAccountName, check.DNSSubdomain)
	f.Child("nodeName").OptionalIs(spec.NodeName, check.DNSSubdomain)
	f.Child("priorityClassName").OptionalIs(spec.PriorityClassName, check.DNSSubdomain)
	f.Child("hostname").OptionalIs(spec.Hostname, check.DNSLabel)
	f.Child("subdomain").OptionalIs(spec.Subdomain, check.DNSLabel)
	if spec.RuntimeClassName != nil {
		f.Child("runtimeClassName").Is(*spec.RuntimeClassName, check.DNSSubdomain)
	}
}

func validateDNS(f *check.Field, spec *corev1.PodSpec) {
	check.OneOf(f.Child("dnsPolicy"), spec.DNSPolicy, corev1.DNSClusterFirstWithHostNet, corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone)
	for i, alias := range spec.HostAliases {
		at := f.Child("hostAliases").Index(i)
		at.Child("ip").IP(alias.IP)
		for j, name := range alias.Hostnames {
			at.Child("hostnames").Index(j).Is(name, check.DNSSubdomain)
		}
	}
	at, config := f.Child("dnsConfig"), spec.DNSConfig
	if config == nil {
		if spec.DNSPolicy == corev1.DNSNone {
			at.Required("when dnsPolicy is None")
		}
		return
	}
	if count := len(config.Nameservers); count == 0 && spec.DNSPolicy == corev1.DNSNone {
		at.Child("nameservers").Required("when dnsPolicy is None")
	} else if count > 3 {
		at.Child("nameservers").Invalid(config.Nameservers, "must not have more than 3 nameservers")
	}
	for i, server := range config.Nameservers {
		at.Child("nameservers").Index(i).IP(server)
	}
	for i, domain := range config.Searches {
		if domain != "." {
			at.Child("searches").Index(i).Is(strings.TrimSuffix(domain, "."), validation.IsDNS1123SubdomainWithUnderscore)
		}
	}
	for i, option := range config.Options {
		// Each is written to resolv.conf as one word.
		if at := at.Child("options").Index(i); at.Present(option.Name) && strings.ContainsAny(option.Name+ptr.Deref(option.Value, ""), " \t\r\n") {
			at.Invalid(option.Name, "must not contain white space")
		}
	}
}

func validatePodSecurity(f *check.Field, spec *corev1.PodSpec) {
	at, security := f.Child("securityContext"), spec.SecurityContext
	if spec.HostPID && ptr.Deref(spec.ShareProcessNamespace, false) {
		at.Child("shareProcessNamespace").Invalid(true, "cannot be set beside hostPID")
	}
	if security == nil {
		return
	}
	validateID(at.Child("runAsUser"), security.RunAsUser)
	validateID(at.Child("runAsGroup"), security.RunAsGroup)
	validateID(at.Child("fsGroup"), security.FSGroup)
	for i := range security.SupplementalGroups {
		validateID(at.Child("supplementalGroups").Index(i), &security.SupplementalGroups[i])
	}
	check.OptionalOneOf(at.Child("fsGroupChangePolicy"), security.FSGroupChangePolicy, corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch)
	validateSeccomp(at.Child("seccompProfile"), security.SeccompProfile)
	validateAppArmor(at.Child("appArmorProfile"), security.AppArmorProfile)
	var sysctls check.Seen[string]
	for i, sysctl := range security.Sysctls {
		name := at.Child("sysctls").Index(i).Child("name")
		name.RequiredIs(sysctl.Name, sysctlName)
		if sysctls.Again(sysctl.Name) {
			name.Duplicate(sysctl.Name)
		}
	}
}

func sysctlName(name string) []string {
	if len(check.DNSSubdomain(strings.NewReplacer("_", "-", "/", ".").Replace(name))) > 0 {
		return []string{`must be a kernel parameter, such as "net.core.somaxconn"`}
	}
	return nil
}

func validateSecurity(f *check.Field, security *corev1.SecurityContext) {
	if security == nil {
		return
	}
	validateID(f.Child("runAsUser"), security.RunAsUser)
	validateID(f.Child("runAsGroup"), security.RunAsGroup)
	validateSeccomp(f.Child("seccompProfile"), security.SeccompProfile)
	check.OptionalOneOf(f.Child("procMount"), security.ProcMount, corev1.DefaultProcMount, corev1.UnmaskedProcMount)
	validateAppArmor(f.Child("appArmorProfile"), security.AppArmorProfile)
	administers := security.Capabilities != nil && slices.Contains(security.Capabilities.Add, "CAP_SYS_ADMIN")
	if (administers || ptr.Deref(security.Privileged, false)) && !ptr.Deref(security.AllowPrivilegeEscalation, true) {
		f.Invalid(security, "allowPrivilegeEscalation cannot be false for a container that is privileged or has CAP_SYS_ADMIN")
	}
}

func validateID(f *check.Field, id *int64) { check.Between(f, id, 0, math.MaxInt32) }

func validateSeccomp(f *check.Field, profile *corev1.SeccompProfile) {
	if profile == nil {
		return
	}
	check.RequiredOneOf(f.Child("type"), profile.Type,
		corev1.SeccompProfileTypeLocalhost, corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeUnconfined)
	if file := f.Child("localhostProfile"); profile.Type == corev1.SeccompProfileTypeLocalhost {
		file.RequiredIs(ptr.Deref(profile.LocalhostProfile, ""), check.RelativePath)
	} else if profile.LocalhostProfile != nil {
		file.Invalid(*profile.LocalhostProfile, "needs type Localhost")
	}
}

func validateAppArmor(f *check.Field, profile *corev1.AppArmorProfile) {
	if profile != nil {
		check.RequiredOneOf(f.Child("type"), profile.Type,
			corev1.AppArmorProfileTypeLocalhost, corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeUnconfined)
	}
}
