// Package rootca keeps the cluster's CA certificate in a ConfigMap in every namespace,
// from which pods learn whom to trust.
package rootca

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

const name = "kube-root-ca.crt"

// Register adds the publisher. Its keys are namespaces.
func Register(r *controller.Runner, authorityPEM []byte) {
	namespaces, configMaps := client.Watch(r.Cache, api.Namespaces), client.Watch(r.Cache, api.ConfigMaps)
	// Nobody else in this process reads a ConfigMap's contents.
	configMaps.Trim(func(c *corev1.ConfigMap) {
		if c.Name != name {
			c.Data, c.BinaryData = nil, nil
		}
	})
	data := map[string]string{corev1.ServiceAccountRootCAKey: string(authorityPEM)}
	queue := r.Add("root-ca-cert-publisher", func(pass *controller.Pass) {
		namespace := namespaces.Get(pass.Key)
		if namespace == nil || namespace.DeletionTimestamp != nil {
			return
		}
		switch found := configMaps.Get(api.Key{Namespace: namespace.Name, Name: name}); {
		case found == nil:
			pass.Write(client.Create(api.ConfigMaps, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: name}, Data: data}))
		case !maps.Equal(found.Data, data):
			mended := *found
			mended.Data = data
			pass.Write(client.Update(api.ConfigMaps, &mended))
		}
	})
	controller.For(queue, namespaces)
	controller.On(queue, configMaps, func(old, _ *corev1.ConfigMap) {
		if old != nil && old.Name == name {
			queue.Add(api.Key{Name: old.Namespace})
		}
	})
}
