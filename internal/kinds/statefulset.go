package kinds

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = define(api.StatefulSets, Rules[*appsv1.StatefulSet]{
	ShortNames: []string{"sts"}, Categories: inAll,
	ValidName:  apivalidation.NameIsDNSLabel, // It begins each pod's host name.
	Default:    defaultStatefulSet,
	Validate:   checked(validateStatefulSet),
	Warnings:   warned(warnOfStatefulSet),
	CopyStatus: func(to, from *appsv1.StatefulSet) { to.Status = from.Status },
	ValidateStatus: checked(func(root *check.Field, set, _ *appsv1.StatefulSet) {
		counts{
			"replicas": set.Status.Replicas, "readyReplicas": set.Status.ReadyReplicas, "currentReplicas": set.Status.CurrentReplicas,
			"updatedReplicas": set.Status.UpdatedReplicas, "availableReplicas": set.Status.AvailableReplicas,
		}.validate(root.Child("status"))
	}),
	SpecChanged: func(set, old *appsv1.StatefulSet) bool { return !check.Same(&set.Spec, &old.Spec) },
	Subresources: scaleSubresource(func(set *appsv1.StatefulSet) scalable {
		return scalable{&set.Spec.Replicas, set.Status.Replicas, set.Spec.Selector}
	}),
	Columns: append(columns(
		text("Ready", "Ready pods, of those wanted.", func(set *appsv1.StatefulSet) string {
			return ratio(set.Status.ReadyReplicas, ptr.Deref(set.Spec.Replicas, 0))
		}),
	), templateColumns(func(set *appsv1.StatefulSet) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
		return &set.Spec.Template, set.Spec.Selector
	})[:2]...),
})

func defaultStatefulSet(set *appsv1.StatefulSet) {
	spec := &set.Spec
	fill.Nil(&spec.Replicas, 1)
	fill.Nil(&spec.RevisionHistoryLimit, 10)
	fill.Zero(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	if spec.UpdateStrategy.Type == "" {
		spec.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fill.Nil(&spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		fill.Nil(&rolling.Partition, 0)
	}
	retention := fill.Nil(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill.Zero(&retention.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill.Zero(&retention.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		podspec.DefaultClaim(&claim.Spec)
		fill.Zero(&claim.Status.Phase, corev1.ClaimPending)
	}
	podspec.Default(&spec.Template.Spec)
}

func validateStatefulSet(root *check.Field, set, old *appsv1.StatefulSet) {
	f, spec := root.Child("spec"), &set.Spec
	check.AtLeast(f.Child("replicas"), spec.Replicas, 0)
	check.AtLeast(f.Child("minReadySeconds"), &spec.MinReadySeconds, 0)
	check.AtLeast(f.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit, 0)
	f.Child("serviceName").OptionalIs(spec.ServiceName, check.DNSLabel)
	if spec.Ordinals != nil {
		check.AtLeast(f.Child("ordinals").Child("start"), &spec.Ordinals.Start, 0)
	}
	if policy := spec.PodManagementPolicy; policy != appsv1.OrderedReadyPodManagement && policy != appsv1.ParallelPodManagement {
		f.Child("podManagementPolicy").Invalid(policy, "must be 'OrderedReady' or 'Parallel'")
	}
	validateStatefulUpdates(f.Child("updateStrategy"), spec.UpdateStrategy)
	if retention := spec.PersistentVolumeClaimRetentionPolicy; retention != nil {
		retain, remove := appsv1.RetainPersistentVolumeClaimRetentionPolicyType, appsv1.DeletePersistentVolumeClaimRetentionPolicyType
		check.OneOf(f.Child("persistentVolumeClaimRetentionPolicy").Child("whenDeleted"), retention.WhenDeleted, retain, remove)
		check.OneOf(f.Child("persistentVolumeClaimRetentionPolicy").Child("whenScaled"), retention.WhenScaled, retain, remove)
	}
	var names check.Seen[string]
	for i := range spec.VolumeClaimTemplates {
		claim, at := &spec.VolumeClaimTemplates[i], f.Child("volumeClaimTemplates").Index(i)
		at.Child("metadata").Child("name").RequiredIs(claim.Name, check.DNSLabel)
		at.Child("metadata").Child("labels").Labels(claim.Labels)
		if names.Again(claim.Name) {
			at.Child("metadata").Child("name").Duplicate(claim.Name)
		}
		podspec.ValidateClaim(at.Child("spec"), &claim.Spec)
	}
	validateLastingPods(f, spec.Selector, templateWithClaims(spec, &names))
	if old != nil && !check.Same(statefulIdentity(spec), statefulIdentity(&old.Spec)) {
		f.Forbidden("updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', " +
			"'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
	}
}

func warnOfStatefulSet(root *check.Field, set *appsv1.StatefulSet) {
	const longestName = 52 // A revision's name adds up to 11 characters, and must fit in a label.
	if len(set.Name) > longestName {
		root.Child("metadata").Child("name").Warn("with more than 52 characters, the set's pods may be refused for their labels")
	}
	warnOfTemplate(root.Child("spec"), &set.Spec.Template)
}

// templateWithClaims is the template as the set's pods get it: with a volume for each claim.
func templateWithClaims(spec *appsv1.StatefulSetSpec, claims *check.Seen[string]) *corev1.PodTemplateSpec {
	template := spec.Template
	volumes := slices.DeleteFunc(slices.Clone(template.Spec.Volumes), func(v corev1.Volume) bool { return claims.Has(v.Name) })
	var added check.Seen[string]
	for _, claim := range spec.VolumeClaimTemplates {
		if len(check.DNSLabel(claim.Name)) == 0 && !added.Again(claim.Name) {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
			volumes = append(volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
		}
	}
	template.Spec.Volumes = volumes
	return &template
}

// statefulIdentity is the part of a spec that cannot change.
func statefulIdentity(spec *appsv1.StatefulSetSpec) *appsv1.StatefulSetSpec {
	return &appsv1.StatefulSetSpec{
		Selector: spec.Selector, ServiceName: spec.ServiceName,
		PodManagementPolicy: spec.PodManagementPolicy, VolumeClaimTemplates: spec.VolumeClaimTemplates,
	}
}

func validateStatefulUpdates(f *check.Field, strategy appsv1.StatefulSetUpdateStrategy) {
	switch rolling := strategy.RollingUpdate; {
	case strategy.Type != appsv1.RollingUpdateStatefulSetStrategyType && strategy.Type != appsv1.OnDeleteStatefulSetStrategyType:
		f.Invalid(strategy, "must be 'RollingUpdate' or 'OnDelete'")
	case rolling == nil:
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		f.Child("rollingUpdate").Invalid(rolling, "only allowed for updateStrategy 'RollingUpdate'")
	default:
		check.AtLeast(f.Child("rollingUpdate").Child("partition"), rolling.Partition, 0)
		if at := f.Child("rollingUpdate").Child("maxUnavailable"); rolling.MaxUnavailable != nil && at.CountOrPercent(rolling.MaxUnavailable, 100) == 0 {
			at.Invalid(rolling.MaxUnavailable, "cannot be 0")
		}
	}
}
