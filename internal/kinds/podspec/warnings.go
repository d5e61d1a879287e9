package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// mountable are the types of volume that a nodelet can give to a container.
var mountable = []string{"configMap", "downwardAPI", "emptyDir", "ephemeral", "hostPath", "persistentVolumeClaim", "projected", "secret"}

// warnOfAnnotations names the annotations of a pod that a kubelet would act on.
func warnOfAnnotations(metadata *check.Field, annotations map[string]string) {
	var ignored []string
	for key := range annotations {
		if key == "kubernetes.io/ingress-bandwidth" || key == "kubernetes.io/egress-bandwidth" ||
			strings.HasPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix) {
			ignored = append(ignored, key)
		}
	}
	slices.Sort(ignored)
	for _, key := range ignored {
		metadata.Child("annotations").Key(key).Ignored(true)
	}
}

// Warn names the fields of a pod or a template that no part of skiff acts on, whatever the runtime.
func Warn(pod *check.Field, annotations map[string]string, spec *corev1.PodSpec) {
	warnOfAnnotations(pod.Child("metadata"), annotations)
	f := pod.Child("spec")
	f.Child("resourceClaims").Ignored(len(spec.ResourceClaims) > 0)
	f.Child("runtimeClassName").Ignored(spec.RuntimeClassName != nil)
	f.Child("hostUsers").Ignored(!ptr.Deref(spec.HostUsers, true))
	f.Child("hostnameOverride").Ignored(spec.HostnameOverride != nil)
	f.Child("schedulingGroup").Ignored(spec.SchedulingGroup != nil)
	f.Child("evictionResponders").Ignored(len(spec.EvictionResponders) > 0)
	if spec.Resources != nil && len(spec.Resources.Limits) > 0 {
		f.Child("resources").Child("limits").Warn("skiff schedules by a pod's own resources, but enforces only its containers' limits")
	}
	if at, security := f.Child("securityContext"), spec.SecurityContext; security != nil {
		at.Child("windowsOptions").Ignored(security.WindowsOptions != nil)
		at.Child("seLinuxOptions").Ignored(security.SELinuxOptions != nil)
		at.Child("seLinuxChangePolicy").Ignored(security.SELinuxChangePolicy != nil)
		if ptr.Deref(security.SupplementalGroupsPolicy, "") == corev1.SupplementalGroupsPolicyStrict {
			at.Child("supplementalGroupsPolicy").Warn("containerd 1 ignores Strict, and skiff does not check a node's version")
		}
	}
	for i := range spec.InitContainers {
		warnOfContainer(f.Child("initContainers").Index(i), &spec.InitContainers[i])
	}
	for i := range spec.Containers {
		warnOfContainer(f.Child("containers").Index(i), &spec.Containers[i])
	}
	for i := range spec.Volumes {
		warnOfVolume(f.Child("volumes").Index(i), &spec.Volumes[i].VolumeSource)
	}
}

func warnOfContainer(f *check.Field, c *corev1.Container) {
	f.Child("resizePolicy").Ignored(len(c.ResizePolicy) > 0)
	f.Child("restartPolicyRules").Ignored(len(c.RestartPolicyRules) > 0)
	f.Child("volumeDevices").Ignored(len(c.VolumeDevices) > 0)
	for i := range c.VolumeMounts {
		at, mount := f.Child("volumeMounts").Index(i), &c.VolumeMounts[i]
		at.Child("bindMountOptions").Ignored(len(mount.BindMountOptions) > 0)
		at.Child("recursiveReadOnly").Ignored(ptr.Deref(mount.RecursiveReadOnly, corev1.RecursiveReadOnlyDisabled) != corev1.RecursiveReadOnlyDisabled)
	}
	if at, security := f.Child("securityContext"), c.SecurityContext; security != nil {
		at.Child("windowsOptions").Ignored(security.WindowsOptions != nil)
		at.Child("seLinuxOptions").Ignored(security.SELinuxOptions != nil)
	}
	warnOfProbe(f.Child("livenessProbe"), c.LivenessProbe)
	warnOfProbe(f.Child("readinessProbe"), c.ReadinessProbe)
	warnOfProbe(f.Child("startupProbe"), c.StartupProbe)
	if at := f.Child("lifecycle"); c.Lifecycle != nil {
		at.Child("stopSignal").Ignored(c.Lifecycle.StopSignal != nil)
		warnOfHook(at.Child("postStart"), c.Lifecycle.PostStart)
		warnOfHook(at.Child("preStop"), c.Lifecycle.PreStop)
	}
	for name := range c.Resources.Limits {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			f.Child("resources").Child("limits").Warn("skiff schedules by huge pages, but neither provides nor limits them")
			break
		}
	}
	if memory := c.Resources.Requests[corev1.ResourceMemory]; memory.Sign() > 0 && memory.AsApproximateFloat64() < 1<<20 && memory.MilliValue()%1000 != 0 {
		f.Child("resources").Child("requests").Key("memory").Warn(show(memory) + " is a fraction of a byte: m means thousandths, and Mi mebibytes")
	}
}

func warnOfProbe(f *check.Field, probe *corev1.Probe) {
	if probe != nil {
		f.Child("httpGet").Child("protocol").Ignored(probe.HTTPGet != nil && probe.HTTPGet.Protocol != nil)
		f.Child("grpc").Child("mode").Ignored(probe.GRPC != nil && probe.GRPC.Mode != nil)
	}
}

func warnOfHook(f *check.Field, hook *corev1.LifecycleHandler) {
	if hook != nil {
		f.Child("httpGet").Child("protocol").Ignored(hook.HTTPGet != nil && hook.HTTPGet.Protocol != nil)
		f.Child("tcpSocket").Ignored(hook.TCPSocket != nil)
	}
}

func warnOfVolume(f *check.Field, source *corev1.VolumeSource) {
	switch {
	case source.Projected != nil:
		warnOfProjected(f.Child("projected"), source.Projected)
	case source.Secret != nil:
		warnOfOwners(f.Child("secret"), source.Secret.DefaultUser, source.Secret.Items, nil)
	case source.ConfigMap != nil:
		warnOfOwners(f.Child("configMap"), source.ConfigMap.DefaultUser, source.ConfigMap.Items, nil)
	case source.DownwardAPI != nil:
		warnOfOwners(f.Child("downwardAPI"), source.DownwardAPI.DefaultUser, nil, source.DownwardAPI.Items)
	case source.EmptyDir != nil:
		f.Child("emptyDir").Child("mode").Ignored(source.EmptyDir.Mode != nil)
		if medium := source.EmptyDir.Medium; medium != corev1.StorageMediumDefault && medium != corev1.StorageMediumMemory {
			f.Child("emptyDir").Child("medium").Warn("skiff cannot mount this medium, so only a fake pod can start with it")
		}
	default:
		WarnOfSource(f, source, mountable...)
	}
}

// WarnOfSource warns of a volume that is of none of the known types.
func WarnOfSource[S corev1.VolumeSource | corev1.PersistentVolumeSource](f *check.Field, source *S, known ...string) {
	for _, name := range sourceNames(source) {
		if !slices.Contains(known, name) {
			f.Child(name).Warn("skiff cannot mount this type of volume, so only a fake pod can start with it")
		}
	}
}

func warnOfProjected(f *check.Field, projected *corev1.ProjectedVolumeSource) {
	warnOfOwners(f, projected.DefaultUser, nil, nil)
	for i, source := range projected.Sources {
		at := f.Child("sources").Index(i)
		at.Child("clusterTrustBundle").Ignored(source.ClusterTrustBundle != nil)
		at.Child("podCertificate").Ignored(source.PodCertificate != nil)
		switch {
		case source.ServiceAccountToken != nil:
			at.Child("serviceAccountToken").Child("user").Ignored(source.ServiceAccountToken.User != nil)
		case source.Secret != nil:
			warnOfOwners(at.Child("secret"), nil, source.Secret.Items, nil)
		case source.ConfigMap != nil:
			warnOfOwners(at.Child("configMap"), nil, source.ConfigMap.Items, nil)
		case source.DownwardAPI != nil:
			warnOfOwners(at.Child("downwardAPI"), nil, nil, source.DownwardAPI.Items)
		}
	}
}

// warnOfOwners warns of the users that a volume's files are to belong to.
func warnOfOwners(f *check.Field, defaultUser *int64, keys []corev1.KeyToPath, fields []corev1.DownwardAPIVolumeFile) {
	f.Child("defaultUser").Ignored(defaultUser != nil)
	for i := range keys {
		f.Child("items").Index(i).Child("user").Ignored(keys[i].User != nil)
	}
	for i := range fields {
		f.Child("items").Index(i).Child("user").Ignored(fields[i].User != nil)
	}
}
