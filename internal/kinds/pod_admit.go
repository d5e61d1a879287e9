package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

const (
	defaultAccount    = "default"
	tokenVolumePrefix = "kube-api-access-"
	tokenMountPath    = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// admitPod may run twice on one pod, so each of its steps adds only what is missing.
func admitPod(cluster Cluster, pod, old *corev1.Pod) error {
	tolerateBriefOutages(pod, cluster.Timings().Toleration)
	if old != nil {
		fill.Zero(&pod.Spec.Priority, old.Spec.Priority)
		fill.Zero(&pod.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
		return nil
	}
	if err := cmp.Or(admitAccount(cluster, pod), admitPriority(cluster, &pod.Spec), admitRuntime(cluster, &pod.Spec)); err != nil {
		return forbidden(api.Pods.Resource, pod, err)
	}
	return nil
}

// tolerateBriefOutages lets a pod stay a while on a failed node, unless it says how long itself.
func tolerateBriefOutages(pod *corev1.Pod, stay time.Duration) {
	spec := &pod.Spec
	for _, taint := range [...]string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		covered := slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == "" || t.Key == taint) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoExecute)
		})
		if !covered {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
				Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
				TolerationSeconds: new(int64(podfacts.DefaultTolerationSeconds)),
			})
			if stay != podfacts.DefaultTolerationSeconds*time.Second {
				podfacts.ShortenToleration(pod, taint, stay)
			}
		}
	}
}

// admitAccount gives a pod its ServiceAccount. The default one need not exist yet,
// so that pods can follow a new namespace at once.
func admitAccount(cluster Cluster, pod *corev1.Pod) error {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return nil
	}
	spec := &pod.Spec
	fill.Zero(&spec.ServiceAccountName, defaultAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	automount := spec.AutomountServiceAccountToken
	if account := lookup(cluster, api.ServiceAccounts, api.Key{Namespace: pod.Namespace, Name: spec.ServiceAccountName}); account != nil {
		automount = cmp.Or(automount, account.AutomountServiceAccountToken)
		if len(spec.ImagePullSecrets) == 0 {
			spec.ImagePullSecrets = slices.Clone(account.ImagePullSecrets)
		}
	} else if spec.ServiceAccountName != defaultAccount {
		return fmt.Errorf("error looking up service account %s/%s: serviceaccount %[2]q not found", pod.Namespace, spec.ServiceAccountName)
	}
	if ptr.Deref(automount, true) {
		mountToken(spec)
	}
	return nil
}

// mountToken mounts the account's credentials in each container that has nothing else at their path.
func mountToken(spec *corev1.PodSpec) {
	existing := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, tokenVolumePrefix) })
	name := tokenVolumePrefix + "token" // not random, so that replicas have equal specs
	if existing >= 0 {
		name = spec.Volumes[existing].Name
	}
	mounted := false
	for container := range podspec.Containers(spec) {
		if !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == tokenMountPath }) {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, ReadOnly: true, MountPath: tokenMountPath})
			mounted = true
		}
	}
	if mounted && existing < 0 {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: tokenProjection()}})
	}
}

func tokenProjection() *corev1.ProjectedVolumeSource {
	return &corev1.ProjectedVolumeSource{
		DefaultMode: new(corev1.ProjectedVolumeSourceDefaultMode),
		Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey, ExpirationSeconds: new(int64(3607))}},
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []corev1.KeyToPath{{Key: corev1.ServiceAccountRootCAKey, Path: corev1.ServiceAccountRootCAKey}},
			}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{{
				Path:     corev1.ServiceAccountNamespaceKey,
				FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"},
			}}}},
		},
	}
}

// admitPriority copies a pod's priority from its class. A pod cannot choose its own.
func admitPriority(cluster Cluster, spec *corev1.PodSpec) error {
	priority, policy := int32(0), corev1.PreemptLowerPriority
	if class := priorityClassFor(cluster, spec.PriorityClassName); class != nil {
		spec.PriorityClassName, priority, policy = class.Name, class.Value, ptr.Deref(class.PreemptionPolicy, policy)
	} else if spec.PriorityClassName != "" {
		return fmt.Errorf("no PriorityClass with name %s was found", spec.PriorityClassName)
	}
	if given := ptr.Deref(spec.Priority, priority); given != priority {
		return fmt.Errorf("spec.priority is %d, but the pod's PriorityClass gives %d: set priorityClassName alone", given, priority)
	}
	if given := ptr.Deref(spec.PreemptionPolicy, policy); given != policy {
		return fmt.Errorf("spec.preemptionPolicy is %s, but the pod's PriorityClass gives %s: set priorityClassName alone", given, policy)
	}
	spec.Priority, spec.PreemptionPolicy = &priority, &policy
	return nil
}

func admitRuntime(cluster Cluster, spec *corev1.PodSpec) error {
	switch name := spec.RuntimeClassName; {
	case name != nil && lookup(cluster, runtimeClasses, api.Key{Name: *name}) == nil:
		return fmt.Errorf("RuntimeClass %q not found", *name)
	case name == nil && len(spec.Overhead) > 0:
		return errors.New("spec.overhead needs a RuntimeClass")
	}
	return nil
}
