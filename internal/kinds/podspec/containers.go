package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// Protocols are those that a port may have.
var Protocols = []corev1.Protocol{corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP}

// surroundings is what a container is checked against.
type surroundings struct {
	spec      *corev1.PodSpec
	volumes   check.Seen[string]
	names     check.Seen[string]
	hostPorts check.Seen[corev1.ContainerPort]
}

func validateContainers(spec *check.Field, pod *surroundings) {
	if len(pod.spec.Containers) == 0 {
		spec.Child("containers").Required("")
	}
	for i := range pod.spec.Containers {
		f, c := spec.Child("containers").Index(i), &pod.spec.Containers[i]
		validateContainer(f, c, pod)
		validateHandlers(f, c, pod.spec)
		if c.RestartPolicy != nil {
			f.Child("restartPolicy").Forbidden("may not be set for non-init containers")
		}
	}
	for i := range pod.spec.InitContainers {
		f, c := spec.Child("initContainers").Index(i), &pod.spec.InitContainers[i]
		pod.hostPorts = check.Seen[corev1.ContainerPort]{} // They run one at a time.
		validateContainer(f, c, pod)
		check.OptionalOneOf(f.Child("restartPolicy"), c.RestartPolicy, corev1.ContainerRestartPolicyAlways)
		if c.RestartPolicy != nil {
			validateHandlers(f, c, pod.spec)
		} else {
			forbidHandlers(f, c)
		}
	}
}

func validateContainer(f *check.Field, c *corev1.Container, pod *surroundings) {
	f.Child("name").RequiredIs(c.Name, check.DNSLabel)
	if c.Name != "" && pod.names.Again(c.Name) {
		f.Child("name").Duplicate(c.Name)
	}
	if f.Child("image").Present(c.Image) && strings.TrimSpace(c.Image) != c.Image {
		f.Child("image").Invalid(c.Image, "must not have leading or trailing whitespace")
	}
	check.OneOf(f.Child("imagePullPolicy"), c.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	check.OneOf(f.Child("terminationMessagePolicy"), c.TerminationMessagePolicy, corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	validatePorts(f.Child("ports"), c.Ports, pod)
	validateEnvironment(f, c)
	validateMounts(f, c, pod)
	validateResources(f.Child("resources"), &c.Resources)
	validateSecurity(f.Child("securityContext"), c.SecurityContext)
	for _, policy := range c.ResizePolicy {
		check.OneOf(f.Child("resizePolicy"), policy.ResourceName, corev1.ResourceCPU, corev1.ResourceMemory)
		check.OneOf(f.Child("resizePolicy"), policy.RestartPolicy, corev1.NotRequired, corev1.RestartContainer)
	}
	for i, claim := range c.Resources.Claims {
		if !slices.ContainsFunc(pod.spec.ResourceClaims, func(known corev1.PodResourceClaim) bool { return known.Name == claim.Name }) {
			f.Child("resources").Child("claims").Index(i).NotFound(claim.Name)
		}
	}
}

func validatePorts(list *check.Field, ports []corev1.ContainerPort, pod *surroundings) {
	var names check.Seen[string]
	for i, port := range ports {
		f := list.Index(i)
		f.Child("name").OptionalIs(port.Name, check.PortName)
		if port.Name != "" && names.Again(port.Name) {
			f.Child("name").Duplicate(port.Name)
		}
		if port.ContainerPort == 0 {
			f.Child("containerPort").Required("")
		} else {
			f.Child("containerPort").Port(port.ContainerPort)
		}
		check.OneOf(f.Child("protocol"), port.Protocol, Protocols...)
		if port.HostIP != "" {
			f.Child("hostIP").IP(port.HostIP)
		}
		if port.HostPort == 0 {
			continue
		}
		f.Child("hostPort").Port(port.HostPort)
		if pod.spec.HostNetwork && port.HostPort != port.ContainerPort {
			f.Child("hostPort").Invalid(port.HostPort, "must match `containerPort` when `hostNetwork` is true")
		}
		if pod.hostPorts.Again(corev1.ContainerPort{HostIP: port.HostIP, HostPort: port.HostPort, Protocol: port.Protocol}) {
			f.Child("hostPort").Duplicate(fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort))
		}
	}
}

func validateMounts(container *check.Field, c *corev1.Container, pod *surroundings) {
	var paths check.Seen[string]
	use := func(f *check.Field, volume, pathField, path string) {
		if f.Child("name").Present(volume) && !pod.volumes.Has(volume) {
			f.Child("name").NotFound(volume)
		}
		if f.Child(pathField).Present(path) && paths.Again(path) {
			f.Child(pathField).Invalid(path, "must be unique")
		}
	}
	list := container.Child("volumeMounts")
	for i := range c.VolumeMounts {
		mount := &c.VolumeMounts[i]
		use(list.Index(i), mount.Name, "mountPath", mount.MountPath)
		// Kubernetes reports these three without the mount's index.
		list.Child("subPath").OptionalIs(mount.SubPath, check.RelativePath)
		list.Child("subPathExpr").OptionalIs(mount.SubPathExpr, check.RelativePath)
		check.OptionalOneOf(list.Child("mountPropagation"), mount.MountPropagation,
			corev1.MountPropagationBidirectional, corev1.MountPropagationHostToContainer, corev1.MountPropagationNone)
		if mount.SubPath != "" && mount.SubPathExpr != "" {
			list.Index(i).Child("subPathExpr").Invalid(mount.SubPathExpr, "cannot be set beside subPath")
		}
		if ptr.Deref(mount.MountPropagation, "") == corev1.MountPropagationBidirectional &&
			(c.SecurityContext == nil || !ptr.Deref(c.SecurityContext.Privileged, false)) {
			list.Child("mountPropagation").Forbidden("only a privileged container may use Bidirectional")
		}
	}
	for i, device := range c.VolumeDevices {
		f := container.Child("volumeDevices").Index(i)
		use(f, device.Name, "devicePath", device.DevicePath)
		if slices.ContainsFunc(pod.spec.Volumes, func(v corev1.Volume) bool {
			return v.Name == device.Name && v.PersistentVolumeClaim == nil && v.Ephemeral == nil
		}) {
			f.Child("name").Invalid(device.Name, "only a claimed volume can be a block device")
		}
	}
}

func forbidHandlers(f *check.Field, c *corev1.Container) {
	forbid := func(name string, set bool) {
		if set {
			f.Child(name).Forbidden("may not be set for init containers without restartPolicy=Always")
		}
	}
	forbid("lifecycle", c.Lifecycle != nil)
	forbid("livenessProbe", c.LivenessProbe != nil)
	forbid("readinessProbe", c.ReadinessProbe != nil)
	forbid("startupProbe", c.StartupProbe != nil)
}

func validateHandlers(f *check.Field, c *corev1.Container, spec *corev1.PodSpec) {
	validateProbe(f.Child("livenessProbe"), c.LivenessProbe, true)
	validateProbe(f.Child("startupProbe"), c.StartupProbe, true)
	validateProbe(f.Child("readinessProbe"), c.ReadinessProbe, false)
	if c.Lifecycle != nil {
		grace := ptr.Deref(spec.TerminationGracePeriodSeconds, 0)
		validateHook(f.Child("lifecycle").Child("postStart"), c.Lifecycle.PostStart, grace)
		validateHook(f.Child("lifecycle").Child("preStop"), c.Lifecycle.PreStop, grace)
	}
}

// validateProbe checks a probe, whose failure either kills the container or only marks it not ready.
func validateProbe(f *check.Field, probe *corev1.Probe, kills bool) {
	if probe == nil {
		return
	}
	validateActions(f, &probe.ProbeHandler, false)
	check.AtLeast(f.Child("initialDelaySeconds"), &probe.InitialDelaySeconds, 0)
	check.AtLeast(f.Child("timeoutSeconds"), &probe.TimeoutSeconds, 0)
	check.AtLeast(f.Child("periodSeconds"), &probe.PeriodSeconds, 0)
	check.AtLeast(f.Child("successThreshold"), &probe.SuccessThreshold, 0)
	check.AtLeast(f.Child("failureThreshold"), &probe.FailureThreshold, 0)
	check.AtLeast(f.Child("terminationGracePeriodSeconds"), probe.TerminationGracePeriodSeconds, 1)
	if kills && probe.SuccessThreshold != 1 {
		f.Child("successThreshold").Invalid(probe.SuccessThreshold, "must be 1")
	}
	if !kills && probe.TerminationGracePeriodSeconds != nil {
		f.Child("terminationGracePeriodSeconds").Invalid(*probe.TerminationGracePeriodSeconds, "must not be set for readinessProbes")
	}
}

func validateHook(f *check.Field, hook *corev1.LifecycleHandler, grace int64) {
	if hook == nil {
		return
	}
	validateActions(f, &corev1.ProbeHandler{Exec: hook.Exec, HTTPGet: hook.HTTPGet, TCPSocket: hook.TCPSocket}, hook.Sleep != nil)
	if hook.Sleep != nil {
		check.Between(f.Child("sleep"), &hook.Sleep.Seconds, 0, grace)
	}
}

// validateActions checks that a probe or a hook does exactly one thing.
func validateActions(f *check.Field, handler *corev1.ProbeHandler, sleeps bool) {
	chosen := false
	choose := func(name string, set bool) bool {
		if set && chosen {
			f.Child(name).Forbidden("may not specify more than 1 handler type")
			return false
		}
		chosen = chosen || set
		return set
	}
	if choose("exec", handler.Exec != nil) && len(handler.Exec.Command) == 0 {
		f.Child("exec").Child("command").Required("")
	}
	if get, at := handler.HTTPGet, f.Child("httpGet"); choose("httpGet", get != nil) {
		at.Child("port").PortOrName(get.Port)
		check.OneOf(at.Child("scheme"), get.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
		for _, header := range get.HTTPHeaders {
			at.Child("httpHeaders").Is(header.Name, validation.IsHTTPHeaderName)
		}
	}
	if choose("tcpSocket", handler.TCPSocket != nil) {
		f.Child("tcpSocket").Child("port").PortOrName(handler.TCPSocket.Port)
	}
	if choose("grpc", handler.GRPC != nil) {
		f.Child("grpc").Child("port").Port(handler.GRPC.Port)
	}
	choose("sleep", sleeps)
	if !chosen {
		f.Required("must specify a handler type")
	}
}
