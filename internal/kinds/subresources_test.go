package kinds

import (
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
)

func TestScale(t *testing.T) {
	const labelled = "{spec: {replicas: 2, selector: {matchLabels: {app: a}}}, status: {replicas: 1}}"
	for name, obj := range map[string]api.Object{
		"Deployment":            parse(t, api.Deployments, labelled),
		"ReplicaSet":            parse(t, api.ReplicaSets, labelled),
		"StatefulSet":           parse(t, api.StatefulSets, labelled),
		"ReplicationController": parse(t, api.ReplicationControllers, "{spec: {replicas: 2, selector: {app: a}}, status: {replicas: 1}}"),
	} {
		kind, old := kindNamed(name), clone(obj)
		sub := kind.Subresource("scale")
		if err := sub.Apply(obj, parse(t, api.Scales, "spec: {replicas: -1}")); !apierrors.IsInvalid(err) {
			t.Errorf("%s scaled to -1: %v", name, err)
		}
		must(t, sub.Apply(obj, parse(t, api.Scales, "spec: {replicas: 5}")))
		view, err := sub.View(obj)
		must(t, err)
		scale := api.As[*autoscalingv1.Scale](view)
		if scale.Name != "a" || scale.Spec.Replicas != 5 || scale.Status != (autoscalingv1.ScaleStatus{Replicas: 1, Selector: "app=a"}) || !kind.SpecChanged(obj, old) {
			t.Errorf("%s has the scale %v", name, scale)
		}
	}
}

func TestNamespaceIsHeldUntilFinalized(t *testing.T) {
	cluster, ns := newMemory(), parse(t, api.Namespaces, "{}")
	must(t, cluster.create(Namespace, ns))
	_, err := Namespace.BeginDelete(ns, nil)
	must(t, err)
	edited := ns.DeepCopy()
	edited.Spec.Finalizers = nil
	must(t, cluster.judge(Namespace, edited, ns))
	if !Namespace.Held(edited) || ns.Status.Phase != corev1.NamespaceTerminating {
		t.Errorf("deleted and then edited, the namespace is %v", edited)
	}
	must(t, Namespace.Subresource("finalize").Apply(ns, &corev1.Namespace{}))
	if Namespace.Held(ns) {
		t.Error("a finalized namespace is still held")
	}
	if _, err := Namespace.BeginDelete(parse(t, api.Namespaces, "metadata: {name: kube-system}"), nil); !apierrors.IsForbidden(err) {
		t.Errorf("deleting kube-system: %v", err)
	}
}

func TestClaimGetsTheDefaultClass(t *testing.T) {
	cluster := newMemory()
	const marked = "{provisioner: a, metadata: {annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}"
	must(t, cluster.create(kindNamed("StorageClass"), parse(t, api.StorageClasses, marked)))
	for given, want := range map[string]string{"": "a", "storageClassName: ''": "", "storageClassName: b": "b"} {
		claim := parse(t, api.PersistentVolumeClaims, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}, "+given+"}")
		must(t, cluster.create(kindNamed("PersistentVolumeClaim"), claim))
		if got := *claim.Spec.StorageClassName; got != want {
			t.Errorf("%q: the class is %q, want %q", given, got, want)
		}
	}
}
