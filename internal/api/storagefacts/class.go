// Package storagefacts answers the questions that several components ask about storage.
package storagefacts

import (
	"cmp"
	"iter"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationDefaultClass is "true" on a StorageClass that is offered to claims that name none.
const AnnotationDefaultClass = "storageclass.kubernetes.io/is-default-class"

// AnnotationSelectedNode is put on a claim by the scheduler, to ask for a volume that this node can reach.
const AnnotationSelectedNode = "volume.kubernetes.io/selected-node"

// IsDefault reports whether a class is marked as the default.
func IsDefault(class *storagev1.StorageClass) bool {
	return class.Annotations[AnnotationDefaultClass] == "true"
}

// DefaultClass names the newest of the classes that are marked as the default, if any is.
func DefaultClass[T metav1.Object](classes iter.Seq[T]) *string {
	var newest *storagev1.StorageClass
	for obj := range classes {
		class := metav1.Object(obj).(*storagev1.StorageClass)
		if IsDefault(class) && (newest == nil ||
			cmp.Or(class.CreationTimestamp.Compare(newest.CreationTimestamp.Time), cmp.Compare(newest.Name, class.Name)) > 0) {
			newest = class
		}
	}
	if newest == nil {
		return nil
	}
	return new(newest.Name)
}
