// Package inputs works out what a pod's spec takes from elsewhere: its environment, and
// the files that come from ConfigMaps, Secrets and the pod's own fields.
package inputs

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
)

// patience is how long a read waits for the control plane.
const patience = 2 * time.Second

// Reader reads for one pod. It falls back on what it read last when the control plane
// does not answer, so that a container can restart during an outage. It is safe for
// concurrent use.
type Reader struct {
	source    Source
	namespace string
	// earlier maps a reference to its object.
	earlier sync.Map
}

type reference struct {
	kind string
	key  api.Key
}

// NewReader returns a Reader for a pod in namespace.
func NewReader(source Source, namespace string) *Reader {
	return &Reader{source: source, namespace: namespace}
}

// Secret returns the named Secret.
func (r *Reader) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	return read(ctx, r, reference{"secret", api.Key{Namespace: r.namespace, Name: name}}, r.source.Secret)
}

func (r *Reader) configMap(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	return read(ctx, r, reference{"configmap", api.Key{Namespace: r.namespace, Name: name}}, r.source.ConfigMap)
}

// Claimed returns the volume that the named claim is bound to.
func (r *Reader) Claimed(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	claim, err := read(ctx, r, reference{"persistentvolumeclaim", api.Key{Namespace: r.namespace, Name: name}}, r.source.Claim)
	if err != nil {
		return nil, err
	}
	if claim.Status.Phase != corev1.ClaimBound {
		return nil, fmt.Errorf("persistentvolumeclaim %q is not bound", name)
	}
	volume, err := read(ctx, r, reference{"persistentvolume", api.Key{Name: claim.Spec.VolumeName}}, r.source.Volume)
	if err == nil && (volume.Spec.ClaimRef == nil || volume.Spec.ClaimRef.UID != claim.UID) {
		return nil, fmt.Errorf("persistentvolume %q belongs to another claim than %q", volume.Name, name)
	}
	return volume, err
}

// missingError is worded as people know it from `kubectl describe pod`.
type missingError reference

func (e missingError) Error() string { return e.kind + ` "` + e.key.Name + `" not found` }

func read[T any](ctx context.Context, r *Reader, ref reference, get func(context.Context, api.Key) (*T, error)) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	obj, err := get(ctx, ref.key)
	switch {
	case err == nil:
		r.earlier.Store(ref, obj)
	case apierrors.IsNotFound(err):
		obj = nil
		r.earlier.Store(ref, obj)
	default:
		earlier, ok := r.earlier.Load(ref)
		if !ok {
			return nil, err
		}
		obj = earlier.(*T)
	}
	if obj == nil {
		return nil, missingError(ref)
	}
	return obj, nil
}
