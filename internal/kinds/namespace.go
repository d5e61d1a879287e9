package kinds

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

// Namespace is the kind of api.Namespaces.
var Namespace = define(api.Namespaces, Rules[*corev1.Namespace]{
	ShortNames: []string{"ns"},
	ValidName:  apivalidation.NameIsDNSLabel,
	Default:    labelWithName,
	Prepare:    prepareNamespace,
	Validate:   checked(validateNamespace),
	CopyStatus: func(to, from *corev1.Namespace) {
		to.Status = from.Status
		fill.Zero(&to.Status.Phase, namespacePhase(to))
	},
	ValidateStatus: checked(func(root *check.Field, ns, old *corev1.Namespace) {
		if phase := ns.Status.Phase; phase != "" && phase != namespacePhase(old) {
			root.Child("status").Child("phase").Invalid(phase, "must be Terminating once the namespace is deleted, and Active until then")
		}
	}),
	Subresources: []Subresource[*corev1.Namespace]{{
		Name: "finalize", Body: api.Namespaces.Resource, Verbs: []string{"update"},
		View:  func(ns *corev1.Namespace) (api.Object, error) { return ns, nil },
		Apply: finalizeNamespace,
	}},
	BeginDelete: terminateNamespace,
	Held:        func(ns *corev1.Namespace) bool { return len(ns.Spec.Finalizers) > 0 },
	Fields:      map[string]func(*corev1.Namespace) string{"status.phase": func(ns *corev1.Namespace) string { return string(ns.Status.Phase) }},
	Columns:     columns(text("Status", "Active, or Terminating.", func(ns *corev1.Namespace) string { return string(ns.Status.Phase) })),
})

func labelWithName(ns *corev1.Namespace) {
	if ns.Name != "" {
		metav1.SetMetaDataLabel(&ns.ObjectMeta, corev1.LabelMetadataName, ns.Name)
	}
}

func namespacePhase(ns *corev1.Namespace) corev1.NamespacePhase {
	if ns.DeletionTimestamp != nil {
		return corev1.NamespaceTerminating
	}
	return corev1.NamespaceActive
}

func prepareNamespace(ns, old *corev1.Namespace) {
	labelWithName(ns) // A generated name may be newer than the defaults.
	if old != nil {
		ns.Spec.Finalizers = old.Spec.Finalizers
		return
	}
	ns.Status = corev1.NamespaceStatus{Phase: corev1.NamespaceActive}
	if !slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) {
		ns.Spec.Finalizers = append(ns.Spec.Finalizers, corev1.FinalizerKubernetes)
	}
}

func validateNamespace(root *check.Field, ns, _ *corev1.Namespace) {
	list := root.Child("spec").Child("finalizers")
	for _, name := range ns.Spec.Finalizers {
		list.Is(string(name), check.LabelKey)
		list.Is(string(name), finalizerDomain)
	}
}

func finalizeNamespace(ns *corev1.Namespace, body api.Object) error {
	sent := api.As[*corev1.Namespace](body)
	if problems := checked(validateNamespace)(sent, ns); len(problems) > 0 {
		return Invalid(api.Namespaces.Resource, ns.Name, problems)
	}
	ns.Spec.Finalizers = sent.Spec.Finalizers
	return nil
}

// SystemNamespaces are in every cluster, and cannot be deleted: elections and heartbeats live in them.
var SystemNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}

func terminateNamespace(ns *corev1.Namespace, _ *int64) (int64, error) {
	if slices.Contains(SystemNamespaces, ns.Name) {
		return 0, forbidden(api.Namespaces.Resource, ns, errors.New("this namespace may not be deleted"))
	}
	ns.Status.Phase = corev1.NamespaceTerminating
	return 0, nil
}
