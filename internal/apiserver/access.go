package apiserver

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Authenticate returns who holds a verified client certificate.
func (s *Server) Authenticate(chains [][]*x509.Certificate, _ string) (*User, error) {
	if len(chains) == 0 {
		return nil, apierrors.NewUnauthorized("Unauthorized")
	}
	subject := chains[0][0].Subject
	return &User{Name: subject.CommonName, Groups: append(slices.Clone(subject.Organization), "system:authenticated")}, nil
}

// Authorize admits the administrator and the cluster's own processes.
func (s *Server) Authorize(_ context.Context, caller Caller, verb Verb, target Target) error {
	if slices.ContainsFunc(caller.Groups, func(group string) bool { return group == api.GroupMasters || strings.HasPrefix(group, "skiff:") }) {
		return nil
	}
	return apierrors.NewForbidden(target.Kind.GroupResource(), target.Name, fmt.Errorf("user %q cannot %s it", caller.Name, verb))
}
