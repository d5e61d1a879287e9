// Package serviceaccount keeps a ServiceAccount named default in every namespace.
package serviceaccount

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

const defaultName = "default"

// Register adds the ServiceAccount controller. Its keys are namespaces.
func Register(r *controller.Runner) {
	namespaces, accounts := client.Watch(r.Cache, api.Namespaces), client.Watch(r.Cache, api.ServiceAccounts)
	queue := r.Add("service-account-controller", func(pass *controller.Pass) {
		ns := namespaces.Get(pass.Key)
		if ns != nil && ns.DeletionTimestamp == nil && accounts.Get(api.Key{Namespace: ns.Name, Name: defaultName}) == nil {
			pass.Write(client.Create(api.ServiceAccounts, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: defaultName}}))
		}
	})
	controller.For(queue, namespaces)
	controller.On(queue, accounts, func(old, account *corev1.ServiceAccount) {
		if account == nil {
			queue.Add(api.Key{Name: old.Namespace})
		}
	})
}
