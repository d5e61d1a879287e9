package apiserver

import (
	"context"
	"crypto/ecdsa"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/auth"
	"github.com/skiff-k8s/skiff/internal/kinds"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// A token's life, in seconds.
const defaultTokenLife, shortestTokenLife, longestTokenLife = 3600, 600, 1 << 32

var _ = extend(func(s *Server, catalog *Catalog) {
	s.tokenKey = sync.OnceValues(func() (*ecdsa.PrivateKey, error) {
		pem, err := os.ReadFile(filepath.Join(s.process.Credentials.Dir, pki.TokenKeyFile))
		if err != nil {
			return nil, err
		}
		return jwt.ParseECPrivateKeyFromPEM(pem)
	})
	catalog.addSubresource(api.ServiceAccounts.Resource, SubresourceInfo{
		Name: "token", Body: api.TokenRequests.Resource, Verbs: []string{string(Create)}, act: answer(s, api.TokenRequests, s.issueToken),
	})
})

// issueToken fills in a TokenRequest for the target's ServiceAccount.
func (s *Server) issueToken(_ context.Context, caller Caller, target Target, request *authenticationv1.TokenRequest) error {
	account := cachedCluster{s}.Get(api.ServiceAccounts.Resource, target.Key)
	if account == nil {
		return target.notFound()
	}
	spec, now := &request.Spec, time.Now()
	if len(spec.Audiences) == 0 {
		spec.Audiences = []string{auth.Issuer}
	}
	if spec.ExpirationSeconds == nil {
		spec.ExpirationSeconds = new(int64(defaultTokenLife))
	}
	if life := *spec.ExpirationSeconds; life < shortestTokenLife || life > longestTokenLife {
		return kinds.Invalid(api.TokenRequests.Resource, target.Name, field.ErrorList{
			field.Invalid(field.NewPath("spec", "expirationSeconds"), life, "may not specify a duration less than 10 minutes or more than 2^32 seconds"),
		})
	}
	binding := auth.Binding{Namespace: target.Namespace, Account: auth.Ref{Name: target.Name, UID: account.GetUID()}}
	node, err := s.bindToken(&binding, spec.BoundObjectRef)
	if err != nil {
		return err
	}
	if role, nodelet := auth.RoleOf(caller.User); role == api.RoleNodelet && !s.hosts(nodelet, node) {
		return apierrors.NewForbidden(api.ServiceAccounts.GroupResource(), target.Name,
			fmt.Errorf("nodelet %q may ask only for tokens bound to its own pods", nodelet))
	}
	key, err := s.tokenKey()
	if err != nil {
		return err
	}
	expires := now.Add(time.Duration(*spec.ExpirationSeconds) * time.Second)
	request.ObjectMeta = metav1.ObjectMeta{Namespace: target.Namespace, Name: target.Name, CreationTimestamp: metav1.NewTime(now)}
	request.Status.ExpirationTimestamp = metav1.NewTime(expires)
	request.Status.Token, err = auth.Sign(key, binding, spec.Audiences, now, expires)
	return err
}

// bindToken ties a token to the pod or Secret that ref names, and returns the pod's node.
func (s *Server) bindToken(binding *auth.Binding, ref *authenticationv1.BoundObjectReference) (node string, err error) {
	if ref == nil {
		return "", nil
	}
	resource := map[string]*api.Resource{api.Pods.Kind: api.Pods.Resource, api.Secrets.Kind: api.Secrets.Resource}[ref.Kind]
	if resource == nil {
		return "", apierrors.NewBadRequest(fmt.Sprintf("a token can be bound to a Pod or a Secret, not to a %q", ref.Kind))
	}
	obj := cachedCluster{s}.Get(resource, api.Key{Namespace: binding.Namespace, Name: ref.Name})
	if obj == nil {
		return "", apierrors.NewNotFound(resource.GroupResource(), ref.Name)
	}
	if ref.UID != "" && ref.UID != obj.GetUID() {
		return "", apierrors.NewConflict(resource.GroupResource(), ref.Name, fmt.Errorf("its UID is %s, not %s", obj.GetUID(), ref.UID))
	}
	bound := &auth.Ref{Name: ref.Name, UID: obj.GetUID()}
	pod, isPod := obj.(*corev1.Pod)
	if !isPod {
		binding.Secret = bound
		return "", nil
	}
	if pod.Spec.ServiceAccountName != binding.Account.Name {
		return "", apierrors.NewBadRequest(fmt.Sprintf("pod %q runs as ServiceAccount %q, not %q", pod.Name, pod.Spec.ServiceAccountName, binding.Account.Name))
	}
	binding.Pod = bound
	return pod.Spec.NodeName, nil
}

// verifyToken returns a token that is sound, is meant for one of the audiences or by
// default for the apiservers, and whose objects all still exist. Otherwise it is Unauthorized.
func (s *Server) verifyToken(ctx context.Context, text string, audiences []string) (*auth.Token, error) {
	key, err := s.tokenKey()
	if err != nil {
		return nil, err
	}
	if len(audiences) == 0 {
		audiences = []string{auth.Issuer}
	}
	token, err := auth.Verify(&key.PublicKey, text, audiences, time.Now())
	if err != nil {
		return nil, apierrors.NewUnauthorized(err.Error())
	}
	return token, s.confirmed(ctx, func() error {
		for resource, ref := range map[*api.Resource]*auth.Ref{
			api.ServiceAccounts.Resource: &token.Account, api.Pods.Resource: token.Pod, api.Secrets.Resource: token.Secret,
		} {
			if ref == nil {
				continue
			}
			if obj := (cachedCluster{s}).Get(resource, api.Key{Namespace: token.Namespace, Name: ref.Name}); obj == nil || obj.GetUID() != ref.UID {
				return apierrors.NewUnauthorized(fmt.Sprintf("the token's %s %q is gone", resource.Kind, ref.Name))
			}
		}
		return nil
	})
}
