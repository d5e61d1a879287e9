package apiserver

import (
	"context"
	"crypto/x509"
	"net/http"
	"net/url"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/auth"
)

var errUnauthorized = apierrors.NewUnauthorized("Unauthorized")

// Authenticate returns whom a request acts as: the holder of its verified certificate
// or else of its bearer token, or someone whom that holder may impersonate.
func (s *Server) Authenticate(ctx context.Context, chains [][]*x509.Certificate, header http.Header) (*User, error) {
	var user *User
	if len(chains) > 0 {
		subject := chains[0][0].Subject
		user = &User{Name: subject.CommonName, Groups: append(slices.Clip(subject.Organization), auth.Authenticated)}
	} else if scheme, text, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		token, err := s.verifyToken(ctx, strings.TrimSpace(text), nil)
		if apierrors.IsUnauthorized(err) {
			return nil, errUnauthorized
		} else if err != nil {
			return nil, err
		}
		user = token.User()
	}
	if user == nil || user.Name == "" {
		return nil, errUnauthorized
	}
	wanted, needs, err := impersonation(header)
	if err != nil || wanted == nil {
		return user, err
	}
	for _, action := range needs {
		if err := s.require(ctx, user, action); err != nil {
			return nil, err
		}
	}
	return wanted, nil
}

// impersonation returns whom the headers ask to act as, if anyone, and the rights that takes.
func impersonation(header http.Header) (wanted *User, needs []auth.Action, err error) {
	need := func(group, resource, subresource string, key api.Key) {
		needs = append(needs, auth.Action{Verb: "impersonate", Group: group, Resource: resource, Subresource: subresource, Key: key})
	}
	user := User{
		Name: header.Get(authenticationv1.ImpersonateUserHeader), UID: header.Get(authenticationv1.ImpersonateUIDHeader),
		Groups: slices.Clone(header.Values(authenticationv1.ImpersonateGroupHeader)),
	}
	for _, group := range user.Groups {
		need("", "groups", "", api.Key{Name: group})
	}
	if user.UID != "" {
		need(authenticationv1.GroupName, "uids", "", api.Key{Name: user.UID})
	}
	for name, values := range header {
		if escaped, ok := strings.CutPrefix(name, authenticationv1.ImpersonateUserExtraHeaderPrefix); ok {
			key, err := url.PathUnescape(strings.ToLower(escaped))
			if err != nil {
				return nil, nil, apierrors.NewBadRequest("invalid header " + name)
			}
			if user.Extra == nil {
				user.Extra = map[string][]string{}
			}
			user.Extra[key] = values
			for _, value := range values {
				need(authenticationv1.GroupName, "userextras", key, api.Key{Name: value})
			}
		}
	}
	switch account, isAccount := auth.AccountOf(user.Name); {
	case user.Name == "" && len(needs) > 0:
		return nil, nil, apierrors.NewBadRequest("impersonating a group, a UID or an extra field needs a user as well")
	case user.Name == "":
		return nil, nil, nil
	case !isAccount:
		need("", "users", "", api.Key{Name: user.Name})
	default:
		if need("", api.ServiceAccounts.Plural, "", account); len(user.Groups) == 0 {
			user.Groups = auth.AccountUser(account).Groups
		}
	}
	if user.Name != "system:anonymous" && !slices.Contains(user.Groups, auth.Authenticated) {
		user.Groups = append(user.Groups, auth.Authenticated)
	}
	return new(user), needs, nil
}
