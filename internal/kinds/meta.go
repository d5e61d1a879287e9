package kinds

import (
	"strings"
	"unicode/utf8"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

var (
	metadataPath      = field.NewPath("metadata")
	ownersPath        = metadataPath.Child("ownerReferences")
	finalizersPath    = metadataPath.Child("finalizers")
	managedFieldsPath = metadataPath.Child("managedFields")
)

// ValidateMeta checks the metadata of obj. On an update, old is the stored object, and
// the fields that the server owns must already have been copied from it.
//
// The verdicts are those of the library's ValidateObjectMetaAccessor and its Update,
// but that the resourceVersion is left to the store, and that a built-in kind's
// finalizers need a domain. TestMetaAgreesWithTheLibrary guards that.
func ValidateMeta(kind *Kind, obj, old api.Object) field.ErrorList {
	var problems field.ErrorList
	meta := check.Root(&problems).Child("metadata")
	validateIdentity(meta, kind, obj)
	check.AtLeast(meta.Child("generation"), new(obj.GetGeneration()), 0)
	meta.Child("labels").Labels(obj.GetLabels())
	meta.Child("annotations").Annotations(obj.GetAnnotations())
	meta.Add(apivalidation.ValidateOwnerReferences(obj.GetOwnerReferences(), ownersPath)...)
	meta.Add(apivalidation.ValidateFinalizers(obj.GetFinalizers(), finalizersPath)...)
	if kind.builtIn {
		for i, name := range obj.GetFinalizers() {
			meta.Child("finalizers").Index(i).Is(name, finalizerDomain)
		}
	}
	meta.Add(metavalidation.ValidateManagedFields(obj.GetManagedFields(), managedFieldsPath)...)
	if old != nil {
		validateMetaUpdate(meta, obj, old)
	}
	return problems
}

func validateIdentity(meta *check.Field, kind *Kind, obj api.Object) {
	if prefix := obj.GetGenerateName(); prefix != "" {
		for _, why := range kind.ValidName(prefix, true) {
			meta.Child("generateName").Invalid(prefix, why)
		}
	}
	if name := obj.GetName(); name == "" {
		meta.Child("name").Required("name or generateName is required")
	} else if !utf8.ValidString(name) {
		// gRPC could not carry it, and so every watch of its kind would stop at it.
		meta.Child("name").Invalid(name, "must be UTF-8 text")
	} else {
		for _, why := range kind.ValidName(name, false) {
			meta.Child("name").Invalid(name, why)
		}
	}
	if kind.Namespaced {
		meta.Child("namespace").RequiredIs(obj.GetNamespace(), check.DNSLabel)
	} else if obj.GetNamespace() != "" {
		meta.Child("namespace").Forbidden("not allowed on this type")
	}
}

func validateMetaUpdate(meta *check.Field, obj, old api.Object) {
	if old.GetDeletionTimestamp() != nil {
		meta.Add(apivalidation.ValidateNoNewFinalizers(obj.GetFinalizers(), old.GetFinalizers(), finalizersPath)...)
	}
	if obj.GetGeneration() < old.GetGeneration() {
		meta.Child("generation").Invalid(obj.GetGeneration(), "must not be decremented")
	}
	immutable(meta.Child("name"), obj.GetName(), old.GetName())
	immutable(meta.Child("namespace"), obj.GetNamespace(), old.GetNamespace())
	immutable(meta.Child("uid"), obj.GetUID(), old.GetUID())
	if created := obj.GetCreationTimestamp(); created.Unix() != old.GetCreationTimestamp().Unix() {
		meta.Child("creationTimestamp").Immutable(created, false)
	}
	deleted, grace := obj.GetDeletionTimestamp(), obj.GetDeletionGracePeriodSeconds()
	meta.Child("deletionTimestamp").Immutable(deleted, deleted.Equal(old.GetDeletionTimestamp()))
	meta.Child("deletionGracePeriodSeconds").Immutable(grace, ptr.Equal(grace, old.GetDeletionGracePeriodSeconds()))
}

// finalizerDomain wants a domain in a finalizer that is not one of Kubernetes' own.
func finalizerDomain(name string) []string {
	standard := name == "kubernetes" || strings.HasSuffix(name, ".k8s.io") ||
		name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
	if standard || strings.Contains(name, "/") {
		return nil
	}
	return []string{`must have a domain, as in "example.com/cleanup"`}
}
