// Package tokensecret fills each Secret of type kubernetes.io/service-account-token with
// a token for its account, and deletes it when the account is gone.
package tokensecret

import (
	"cmp"
	"context"
	"maps"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// tokenSeconds is a century. Such a token ends with its Secret, not with time.
const tokenSeconds = 100 * 365 * 24 * 60 * 60

type filler struct {
	secrets      client.Table[*corev1.Secret]
	accounts     client.Table[*corev1.ServiceAccount]
	queue        *controller.Queue
	authorityPEM []byte
	// issued holds a token between the pass that asked for it and the one that stores it.
	issued map[api.Key]issued
}

type issued struct {
	secret, account types.UID
	token           string
}

// Register adds the token controller.
func Register(r *controller.Runner, authorityPEM []byte) {
	f := &filler{secrets: client.Watch(r.Cache, api.Secrets), accounts: client.Watch(r.Cache, api.ServiceAccounts), authorityPEM: authorityPEM}
	// This process has no need to remember other Secrets' contents.
	f.secrets.Trim(func(secret *corev1.Secret) {
		if secret.Type != corev1.SecretTypeServiceAccountToken {
			secret.Data = nil
		}
	})
	byAccount := client.IndexBy(f.secrets, accountOf)
	f.queue = r.Add("token-controller", f.reconcile)
	r.OnStart(func(context.Context) { f.issued = map[api.Key]issued{} })
	controller.For(f.queue, f.secrets)
	controller.On(f.queue, f.accounts, func(old, account *corev1.ServiceAccount) {
		for secret := range byAccount.Get(api.KeyOf(cmp.Or(account, old))) {
			f.queue.Add(api.KeyOf(secret))
		}
	})
}

// accountOf returns the account that secret is a token for, or the zero key.
func accountOf(secret *corev1.Secret) api.Key {
	if secret == nil || secret.Type != corev1.SecretTypeServiceAccountToken {
		return api.Key{}
	}
	return api.Key{Namespace: secret.Namespace, Name: secret.Annotations[corev1.ServiceAccountNameKey]}
}

func (f *filler) reconcile(pass *controller.Pass) {
	secret, ready := f.secrets.Get(pass.Key), f.issued[pass.Key]
	delete(f.issued, pass.Key)
	if accountOf(secret) == (api.Key{}) || secret.DeletionTimestamp != nil {
		return
	}
	account, filledFor := f.accounts.Get(accountOf(secret)), types.UID(secret.Annotations[corev1.ServiceAccountUIDKey])
	switch {
	case filledFor != "" && (account == nil || account.UID != filledFor):
		pass.Write(client.Delete(api.Secrets.Name, secret, nil))
	case account == nil:
		// A manifest may list the Secret before its account.
		pass.Record(client.Warning(api.Secrets.Resource, secret, "MissingServiceAccount", "Waiting for ServiceAccount "+accountOf(secret).Name))
	case filledFor != "" && len(secret.Data[corev1.ServiceAccountTokenKey]) > 0:
	case ready.secret == secret.UID && ready.account == account.UID:
		filled := secret.DeepCopy()
		filled.Annotations[corev1.ServiceAccountUIDKey] = string(account.UID)
		filled.Data = map[string][]byte{}
		maps.Copy(filled.Data, secret.Data)
		filled.Data[corev1.ServiceAccountTokenKey] = []byte(ready.token)
		filled.Data[corev1.ServiceAccountNamespaceKey] = []byte(secret.Namespace)
		filled.Data[corev1.ServiceAccountRootCAKey] = f.authorityPEM
		pass.Write(client.Update(api.Secrets, filled))
	default:
		f.requestToken(pass, secret, account)
	}
}

func (f *filler) requestToken(pass *controller.Pass, secret *corev1.Secret, account *corev1.ServiceAccount) {
	write := client.RequestToken(api.KeyOf(account), authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(tokenSeconds)),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: api.Secrets.Kind, Name: secret.Name, UID: secret.UID},
	})
	pass.Write(write).Done = func(result client.Result) {
		var answer authenticationv1.TokenRequest
		if result.Err == nil && answer.Unmarshal(result.Body) == nil {
			f.issued[pass.Key] = issued{secret.UID, account.UID, answer.Status.Token}
			f.queue.Add(pass.Key)
		}
	}
}
