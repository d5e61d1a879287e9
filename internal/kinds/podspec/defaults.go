// Package podspec holds the defaults, validation and warnings of a pod's spec, which
// pods share with every kind that has a pod template.
package podspec

import (
	"iter"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

// Containers yields the init containers of spec, then the others.
func Containers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// Default fills in the spec of a pod or of a template.
func Default(spec *corev1.PodSpec) {
	fill.Zero(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	fill.Zero(&spec.DNSPolicy, corev1.DNSClusterFirst)
	fill.Zero(&spec.SchedulerName, corev1.DefaultSchedulerName)
	fill.Nil(&spec.SecurityContext, corev1.PodSecurityContext{})
	fill.Nil(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	fill.Zero(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	for container := range Containers(spec) {
		defaultContainer(container)
	}
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
	RoundUp(spec.Overhead)
}

// DefaultPod is Default, and what only a pod gets: in a template these would be
// left behind, stale, when the field that they follow is changed.
func DefaultPod(spec *corev1.PodSpec) {
	Default(spec)
	fill.Nil(&spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	if *spec.TerminationGracePeriodSeconds < 0 {
		spec.TerminationGracePeriodSeconds = new(int64(1))
	}
	for container := range Containers(spec) {
		FillAmounts(&container.Resources.Requests, container.Resources.Limits)
		if spec.HostNetwork {
			for i := range container.Ports {
				fill.Zero(&container.Ports[i].HostPort, container.Ports[i].ContainerPort)
			}
		}
	}
	defaultPodResources(spec)
}

// FillAmounts copies to list each amount that it lacks.
func FillAmounts(list *corev1.ResourceList, from corev1.ResourceList) {
	for name, amount := range from {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		if _, present := (*list)[name]; !present {
			(*list)[name] = amount.DeepCopy()
		}
	}
}

// RoundUp rounds each quantity up to a thousandth, the finest that is accounted for.
func RoundUp(list corev1.ResourceList) {
	for name, quantity := range list {
		if exact := quantity.RoundUp(resource.Milli); !exact {
			list[name] = quantity
		}
	}
}

func defaultContainer(c *corev1.Container) {
	fill.Zero(&c.ImagePullPolicy, pullPolicy(c.Image))
	fill.Zero(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill.Zero(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	RoundUp(c.Resources.Limits)
	RoundUp(c.Resources.Requests)
	for i := range c.Ports {
		fill.Zero(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, variable := range c.Env {
		if variable.ValueFrom != nil {
			defaultFieldRef(variable.ValueFrom.FieldRef)
		}
	}
	defaultProbe(c.LivenessProbe)
	defaultProbe(c.ReadinessProbe)
	defaultProbe(c.StartupProbe)
	if c.Lifecycle != nil {
		for _, hook := range [...]*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				defaultHTTPGet(hook.HTTPGet)
			}
		}
	}
}

// pullPolicy pulls every time an image whose tag is, or is taken to be, "latest".
func pullPolicy(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndexByte(name, '/')+1:], ":")
	if tag == "latest" || image != "" && !tagged && !pinned {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func defaultProbe(probe *corev1.Probe) {
	if probe == nil {
		return
	}
	fill.Zero(&probe.TimeoutSeconds, 1)
	fill.Zero(&probe.PeriodSeconds, 10)
	fill.Zero(&probe.SuccessThreshold, 1)
	fill.Zero(&probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil {
		fill.Nil(&probe.GRPC.Service, "")
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		fill.Zero(&get.Path, "/")
		fill.Zero(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		fill.Zero(&ref.APIVersion, "v1")
	}
}

func defaultVolume(source *corev1.VolumeSource) {
	if *source == (corev1.VolumeSource{}) {
		source.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	if source.HostPath != nil {
		fill.Nil(&source.HostPath.Type, corev1.HostPathUnset)
	}
	if source.Secret != nil {
		fill.Nil(&source.Secret.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
	}
	if source.ConfigMap != nil {
		fill.Nil(&source.ConfigMap.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode)
	}
	if source.DownwardAPI != nil {
		fill.Nil(&source.DownwardAPI.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
		defaultDownwardFiles(source.DownwardAPI.Items)
	}
	if source.Projected != nil {
		defaultProjected(source.Projected)
	}
	if source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil {
		DefaultClaim(&source.Ephemeral.VolumeClaimTemplate.Spec)
	}
	if source.ISCSI != nil {
		fill.Zero(&source.ISCSI.ISCSIInterface, "default")
	}
	if rbd := source.RBD; rbd != nil {
		DefaultRBD(&rbd.RBDPool, &rbd.RadosUser, &rbd.Keyring)
	}
}

func defaultProjected(projected *corev1.ProjectedVolumeSource) {
	fill.Nil(&projected.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)
	for _, source := range projected.Sources {
		if source.DownwardAPI != nil {
			defaultDownwardFiles(source.DownwardAPI.Items)
		}
		if source.ServiceAccountToken != nil {
			fill.Nil(&source.ServiceAccountToken.ExpirationSeconds, 3600)
		}
	}
}

func defaultDownwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}

// DefaultRBD fills in a Ceph block device, in a pod or in a PersistentVolume.
func DefaultRBD(pool, user, keyring *string) {
	fill.Zero(pool, "rbd")
	fill.Zero(user, "admin")
	fill.Zero(keyring, "/etc/ceph/keyring")
}

// DefaultClaim fills in the spec of a PersistentVolumeClaim, or of a template for one.
func DefaultClaim(spec *corev1.PersistentVolumeClaimSpec) {
	fill.Nil(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	if from := spec.DataSource; from != nil {
		fill.Nil(&spec.DataSourceRef, corev1.TypedObjectReference{APIGroup: from.APIGroup, Kind: from.Kind, Name: from.Name})
	}
	RoundUp(spec.Resources.Limits)
	RoundUp(spec.Resources.Requests)
}
