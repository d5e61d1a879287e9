package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// The fields of its own pod that a container can be told.
var (
	variableFields = []string{
		"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
		"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
	}
	fileFields     = []string{"metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"}
	resourceFields = []string{"limits.cpu", "limits.ephemeral-storage", "limits.memory", "requests.cpu", "requests.ephemeral-storage", "requests.memory"}
)

func validateEnvironment(container *check.Field, c *corev1.Container) {
	for i, variable := range c.Env {
		f := container.Child("env").Index(i)
		f.Child("name").RequiredIs(variable.Name, validation.IsRelaxedEnvVarName)
		if variable.ValueFrom != nil {
			validateVariableSource(f.Child("valueFrom"), variable.ValueFrom, variable.Value)
		}
	}
	for i, source := range c.EnvFrom {
		f := container.Child("envFrom").Index(i)
		f.Child("prefix").OptionalIs(source.Prefix, validation.IsRelaxedEnvVarName)
		if source.ConfigMapRef != nil {
			f.Child("configMapRef").Child("name").RequiredIs(source.ConfigMapRef.Name, check.DNSSubdomain)
		}
		if source.SecretRef != nil {
			f.Child("secretRef").Child("name").RequiredIs(source.SecretRef.Name, check.DNSSubdomain)
		}
		if check.Count(source.ConfigMapRef != nil, source.SecretRef != nil) != 1 {
			container.Child("envFrom").Invalid("", "must specify one of: `configMapRef` or `secretRef`")
		}
	}
}

func validateVariableSource(f *check.Field, from *corev1.EnvVarSource, value string) {
	switch sources := check.Count(from.FieldRef != nil, from.ResourceFieldRef != nil, from.ConfigMapKeyRef != nil, from.SecretKeyRef != nil); {
	case sources != 1 || from.FileKeyRef != nil:
		f.Invalid("", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`")
	case value != "":
		f.Invalid("", "may not be specified when `value` is not empty")
	}
	validateFieldRef(f.Child("fieldRef"), from.FieldRef, variableFields)
	validateResourceRef(f.Child("resourceFieldRef"), from.ResourceFieldRef)
	if ref := from.ConfigMapKeyRef; ref != nil {
		validateKeyRef(f.Child("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.SecretKeyRef; ref != nil {
		validateKeyRef(f.Child("secretKeyRef"), ref.Name, ref.Key)
	}
}

func validateKeyRef(f *check.Field, name, key string) {
	f.Child("name").Is(name, check.DNSSubdomain)
	f.Child("key").RequiredIs(key, check.DataKey)
}

func validateFieldRef(f *check.Field, ref *corev1.ObjectFieldSelector, allowed []string) {
	if ref == nil || !f.Child("fieldPath").Present(ref.FieldPath) {
		return
	}
	base, key, subscripted := strings.Cut(ref.FieldPath, "['")
	key, closed := strings.CutSuffix(key, "']")
	switch {
	case ref.APIVersion != "v1":
		f.Child("fieldPath").Invalid(ref.FieldPath, "is known only in apiVersion v1")
	case subscripted && closed && base == "metadata.labels":
		f.Is(key, check.LabelKey)
	case subscripted && closed && base == "metadata.annotations":
		f.Is(strings.ToLower(key), check.LabelKey)
	case slices.Contains(fileFields, ref.FieldPath), slices.Contains(variableFields, ref.FieldPath):
		check.OneOf(f.Child("fieldPath"), ref.FieldPath, allowed...)
	default:
		f.Child("fieldPath").Invalid(ref.FieldPath, "must be a label, an annotation or one of "+strings.Join(allowed, ", "))
	}
}

func validateResourceRef(f *check.Field, ref *corev1.ResourceFieldSelector) {
	if ref == nil {
		return
	}
	if !strings.HasPrefix(ref.Resource, "limits.hugepages-") && !strings.HasPrefix(ref.Resource, "requests.hugepages-") {
		check.RequiredOneOf(f.Child("resource"), ref.Resource, resourceFields...)
	}
	units := []string{"1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"}
	if strings.HasSuffix(ref.Resource, ".cpu") {
		units = []string{"1m", "1"}
	}
	if divisor := ref.Divisor; !divisor.IsZero() && !slices.Contains(units, divisor.String()) {
		f.Child("divisor").Invalid(divisor.String(), "must be one of "+strings.Join(units, ", "))
	}
}
