package cri

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"
	"k8s.io/utils/ptr"
)

// What a container may not see, and may not change, of the node, unless it is privileged
// or its procMount is Unmasked. These are the lists that container runtimes agree on.
var (
	maskedPaths = []string{
		"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug",
		"/proc/scsi", "/proc/timer_list", "/proc/timer_stats", "/sys/devices/virtual/powercap", "/sys/firmware",
	}
	readOnlyPaths = []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}
)

func podSecurity(pod *corev1.Pod) *corev1.PodSecurityContext {
	return cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
}

func namespaces(spec *corev1.PodSpec) *runtimev1.NamespaceOption {
	options := &runtimev1.NamespaceOption{Pid: runtimev1.NamespaceMode_CONTAINER}
	if spec.HostNetwork {
		options.Network = runtimev1.NamespaceMode_NODE
	}
	if spec.HostIPC {
		options.Ipc = runtimev1.NamespaceMode_NODE
	}
	if spec.HostPID {
		options.Pid = runtimev1.NamespaceMode_NODE
	} else if ptr.Deref(spec.ShareProcessNamespace, false) {
		options.Pid = runtimev1.NamespaceMode_POD
	}
	return options
}

func sandboxSecurity(pod *corev1.Pod) *runtimev1.LinuxSandboxSecurityContext {
	privileged := func(c corev1.Container) bool {
		return c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
	}
	return &runtimev1.LinuxSandboxSecurityContext{
		NamespaceOptions: namespaces(&pod.Spec),
		Privileged:       slices.ContainsFunc(pod.Spec.InitContainers, privileged) || slices.ContainsFunc(pod.Spec.Containers, privileged),
		Seccomp:          &runtimev1.SecurityProfile{ProfileType: runtimev1.SecurityProfile_RuntimeDefault},
	}
}

// containerSecurity lays a container's securityContext over its pod's, and both over its image's user.
func (r *Runtime) containerSecurity(pod *corev1.Pod, spec *corev1.Container, image *runtimev1.Image) (*runtimev1.LinuxContainerSecurityContext, error) {
	shared, own := podSecurity(pod), cmp.Or(spec.SecurityContext, &corev1.SecurityContext{})
	security := &runtimev1.LinuxContainerSecurityContext{
		NamespaceOptions: namespaces(&pod.Spec), SupplementalGroups: slices.Clone(shared.SupplementalGroups),
		Privileged: ptr.Deref(own.Privileged, false), ReadonlyRootfs: ptr.Deref(own.ReadOnlyRootFilesystem, false),
		NoNewPrivs: !ptr.Deref(own.AllowPrivilegeEscalation, true),
		Seccomp:    &runtimev1.SecurityProfile{ProfileType: runtimev1.SecurityProfile_Unconfined},
	}
	if shared.FSGroup != nil {
		security.SupplementalGroups = append(security.SupplementalGroups, *shared.FSGroup)
	}
	if ptr.Deref(shared.SupplementalGroupsPolicy, "") == corev1.SupplementalGroupsPolicyStrict {
		security.SupplementalGroupsPolicy = runtimev1.SupplementalGroupsPolicy_Strict
	}
	if ptr.Deref(own.ProcMount, "") != corev1.UnmaskedProcMount {
		security.MaskedPaths, security.ReadonlyPaths = maskedPaths, readOnlyPaths
	}
	if asked := own.Capabilities; asked != nil {
		security.Capabilities = &runtimev1.Capability{AddCapabilities: capabilityNames(asked.Add), DropCapabilities: capabilityNames(asked.Drop)}
	}
	if asked := cmp.Or(own.SeccompProfile, shared.SeccompProfile); asked != nil {
		if security.Seccomp = profile(string(asked.Type), asked.LocalhostProfile); asked.LocalhostProfile != nil {
			security.Seccomp.LocalhostRef = filepath.Join(r.config.DataDir, "seccomp", filepath.Join("/", *asked.LocalhostProfile))
		}
	}
	if asked := cmp.Or(own.AppArmorProfile, shared.AppArmorProfile); asked != nil {
		security.Apparmor = profile(string(asked.Type), asked.LocalhostProfile)
	}

	user, group := cmp.Or(own.RunAsUser, shared.RunAsUser), cmp.Or(own.RunAsGroup, shared.RunAsGroup)
	if ptr.Deref(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot), false) {
		if err := refuseRoot(user, image); err != nil {
			return nil, err
		}
	}
	if user != nil {
		security.RunAsUser = &runtimev1.Int64Value{Value: *user}
	} else if group != nil { // a group cannot be given without a user
		if security.RunAsUsername = image.Username; image.Username == "" {
			security.RunAsUser = &runtimev1.Int64Value{Value: image.Uid.GetValue()}
		}
	}
	if group != nil {
		security.RunAsGroup = &runtimev1.Int64Value{Value: *group}
	}
	return security, nil
}

func refuseRoot(user *int64, image *runtimev1.Image) error {
	switch {
	case user != nil && *user == 0:
		return errors.New("container's runAsUser breaks non-root policy")
	case user == nil && image.Username != "":
		return fmt.Errorf("container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root", image.Username)
	case user == nil && image.Uid.GetValue() == 0:
		return errors.New("container has runAsNonRoot and image will run as root")
	}
	return nil
}

// profile relies on the API and the CRI having the same names for the types of profile.
func profile(kind string, local *string) *runtimev1.SecurityProfile {
	return &runtimev1.SecurityProfile{
		ProfileType: runtimev1.SecurityProfile_ProfileType(runtimev1.SecurityProfile_ProfileType_value[kind]), LocalhostRef: ptr.Deref(local, ""),
	}
}

func capabilityNames(capabilities []corev1.Capability) (names []string) {
	for _, capability := range capabilities {
		names = append(names, string(capability))
	}
	return names
}
