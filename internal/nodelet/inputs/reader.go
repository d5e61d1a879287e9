// Package inputs works out what a pod's spec takes from elsewhere: its environment, and
// the files that come from ConfigMaps, Secrets and the pod's own fields.
package inputs

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
)

// patience is how long a read waits for the control plane.
const patience = 2 * time.Second

// Source reads single objects from the cluster.
type Source interface {
	ConfigMap(context.Context, api.Key) (*corev1.ConfigMap, error)
	Secret(context.Context, api.Key) (*corev1.Secret, error)
}

// Cluster is the Source that asks the apiservers.
type Cluster struct{ *client.Client }

// ConfigMap reads a ConfigMap.
func (c Cluster) ConfigMap(ctx context.Context, key api.Key) (*corev1.ConfigMap, error) {
	return client.Get(ctx, c.Client, api.ConfigMaps, key)
}

// Secret reads a Secret.
func (c Cluster) Secret(ctx context.Context, key api.Key) (*corev1.Secret, error) {
	return client.Get(ctx, c.Client, api.Secrets, key)
}

// Reader reads for one pod. It falls back on what it read last when the control plane
// does not answer, so that a container can restart during an outage. It is safe for
// concurrent use.
type Reader struct {
	source    Source
	namespace string
	// earlier maps a reference to its object.
	earlier sync.Map
}

type reference struct{ kind, name string }

// NewReader returns a Reader for a pod in namespace.
func NewReader(source Source, namespace string) *Reader {
	return &Reader{source: source, namespace: namespace}
}

// Secret returns the named Secret.
func (r *Reader) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	return read(ctx, r, reference{"secret", name}, r.source.Secret)
}

func (r *Reader) configMap(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	return read(ctx, r, reference{"configmap", name}, r.source.ConfigMap)
}

// missingError is worded as people know it from `kubectl describe pod`.
type missingError reference

func (e missingError) Error() string { return e.kind + ` "` + e.name + `" not found` }

func read[T any](ctx context.Context, r *Reader, ref reference, get func(context.Context, api.Key) (*T, error)) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	obj, err := get(ctx, api.Key{Namespace: r.namespace, Name: ref.name})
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
