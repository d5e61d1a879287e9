// Package system keeps the objects that every cluster is expected to have: a default
// StorageClass, and the Service that leads to the apiservers.
package system

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

const (
	actor = "system-controller"
	// seededAnnotation, on kube-system, records that the default StorageClass has been made.
	seededAnnotation = "skiff.dev/storage-class-seeded"
)

var (
	standardClass   = api.Key{Name: "standard"}
	systemNamespace = api.Key{Name: metav1.NamespaceSystem}
)

// Register adds the controllers.
func Register(r *controller.Runner) {
	seedStorageClass(r)
	registerAPIService(r)
}

// seedStorageClass makes the default class once, so that users can replace or delete it.
func seedStorageClass(r *controller.Runner) {
	classes, namespaces := client.Watch(r.Cache, api.StorageClasses), client.Watch(r.Cache, api.Namespaces)
	queue := r.Add(actor, func(pass *controller.Pass) {
		switch namespace := namespaces.Get(systemNamespace); {
		case namespace == nil || namespace.Annotations[seededAnnotation] != "":
		case classes.Get(standardClass) == nil:
			pass.Write(client.Create(api.StorageClasses, &storagev1.StorageClass{
				ObjectMeta:  metav1.ObjectMeta{Name: standardClass.Name, Annotations: map[string]string{storagefacts.AnnotationDefaultClass: "true"}},
				Provisioner: api.LocalProvisioner, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
			}))
		default:
			namespace = namespace.DeepCopy()
			metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, seededAnnotation, "true")
			pass.Write(client.Update(api.Namespaces, namespace))
		}
	})
	controller.On(queue, classes, func(_, _ *storagev1.StorageClass) { queue.Add(standardClass) })
	controller.On(queue, namespaces, func(_, _ *corev1.Namespace) { queue.Add(standardClass) })
}
