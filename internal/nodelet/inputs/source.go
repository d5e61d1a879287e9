package inputs

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
)

// Source is what pods need from the cluster. A nodelet may read only the Secrets and
// ConfigMaps that its pods use, so it asks for them one by one and watches none.
type Source interface {
	ConfigMap(context.Context, api.Key) (*corev1.ConfigMap, error)
	Secret(context.Context, api.Key) (*corev1.Secret, error)
	Claim(context.Context, api.Key) (*corev1.PersistentVolumeClaim, error)
	Volume(context.Context, api.Key) (*corev1.PersistentVolume, error)
	Volumes(context.Context) ([]*corev1.PersistentVolume, error)
	// UpdateVolume fails if the volume has changed since it was read.
	UpdateVolume(context.Context, *corev1.PersistentVolume) error
	Service(context.Context, api.Key) (*corev1.Service, error)
	Services(ctx context.Context, namespace string) ([]*corev1.Service, error)
	// Token returns a token of a ServiceAccount.
	Token(context.Context, api.Key, authenticationv1.TokenRequestSpec) (authenticationv1.TokenRequestStatus, error)
}

// Cluster is the Source that asks the apiservers.
type Cluster struct{ *client.Client }

func (c Cluster) ConfigMap(ctx context.Context, key api.Key) (*corev1.ConfigMap, error) {
	return client.Get(ctx, c.Client, api.ConfigMaps, key)
}

func (c Cluster) Secret(ctx context.Context, key api.Key) (*corev1.Secret, error) {
	return client.Get(ctx, c.Client, api.Secrets, key)
}

func (c Cluster) Claim(ctx context.Context, key api.Key) (*corev1.PersistentVolumeClaim, error) {
	return client.Get(ctx, c.Client, api.PersistentVolumeClaims, key)
}

func (c Cluster) Volume(ctx context.Context, key api.Key) (*corev1.PersistentVolume, error) {
	return client.Get(ctx, c.Client, api.PersistentVolumes, key)
}

func (c Cluster) Volumes(ctx context.Context) ([]*corev1.PersistentVolume, error) {
	return client.List(ctx, c.Client, api.PersistentVolumes, client.Filter{})
}

func (c Cluster) UpdateVolume(ctx context.Context, volume *corev1.PersistentVolume) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return client.NewWriter(ctx, c.Client, "").Do(client.Update(api.PersistentVolumes, volume)).Err
}

func (c Cluster) Service(ctx context.Context, key api.Key) (*corev1.Service, error) {
	return client.Get(ctx, c.Client, api.Services, key)
}

func (c Cluster) Services(ctx context.Context, namespace string) ([]*corev1.Service, error) {
	return client.List(ctx, c.Client, api.Services, client.Filter{Namespace: namespace})
}

func (c Cluster) Token(ctx context.Context, account api.Key, spec authenticationv1.TokenRequestSpec) (authenticationv1.TokenRequestStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	write := client.Create(api.TokenRequests, &authenticationv1.TokenRequest{Spec: spec})
	write.Resource, write.Subresource, write.Key, write.ReturnObject = api.ServiceAccounts.Name, "token", account, true
	var answer authenticationv1.TokenRequest
	result := client.NewWriter(ctx, c.Client, "").Do(write)
	if result.Err == nil {
		result.Err = answer.Unmarshal(result.Body)
	}
	return answer.Status, result.Err
}
