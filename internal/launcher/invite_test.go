package launcher

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// invite opens a token on a cluster that has a folder but no processes.
func invite(ctx context.Context, t *testing.T, lifetime time.Duration) (*Cluster, Invitation, <-chan error) {
	t.Helper()
	c := &Cluster{Name: "first", Home: Home(t.TempDir()), Dir: t.TempDir()}
	t.Cleanup(c.Close)
	spec, err := c.create(Options{Listen: "127.0.0.2"})
	if err == nil {
		err = c.save(spec)
	}
	if err != nil {
		t.Fatal(err)
	}
	invitations, done := make(chan Invitation, 1), make(chan error, 1)
	go func() {
		_, err := c.Invite(ctx, api.RoleNodelet, lifetime, func(i Invitation) { invitations <- i })
		close(invitations)
		done <- err
	}()
	return c, <-invitations, done
}

func TestTokenAdmitsOneHostThatPinsTheAuthority(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, good, done := invite(ctx, t, time.Hour)
	defer func() { cancel(); t.Log(<-done) }()
	applicant := application{Host: "127.0.0.3", Ports: firstBlock}
	refused := func(invitation Invitation, want string) {
		t.Helper()
		if _, err := apply(ctx, invitation, applicant); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused(Invitation{good.Address, "mistyped", good.Pin}, "the token is wrong")
	refused(Invitation{good.Address, good.Token, pinOf(nil)}, "the token was not sent")
	answer, err := apply(ctx, good, applicant)
	if err != nil || answer.Name != "nodelet-4" || len(answer.Credentials) != 3 {
		t.Fatalf("got %+v, %v; want nodelet-4, with its certificate, its key and the authority's certificate", answer, err)
	}
	refused(good, "has been used")
}

func TestTokenExpires(t *testing.T) {
	_, invitation, done := invite(t.Context(), t, time.Millisecond)
	if err := <-done; err == nil || !strings.Contains(err.Error(), "expired") {
		t.Fatalf("got %v, want it to expire", err)
	}
	if _, err := apply(t.Context(), invitation, application{}); err == nil {
		t.Error("an expired token was taken")
	}
}

func TestPinNeedsTheInvitersOwnCertificate(t *testing.T) {
	chainOf := func(dir, name string) []*x509.Certificate {
		issuer, err := pki.Provision(dir, pki.Process{Name: name, Role: api.RoleNodelet})
		if err != nil {
			t.Fatal(err)
		}
		credentials, _ := pki.Load(issuer.Dir(name))
		block, _ := pem.Decode(credentials.AuthorityPEM)
		authority, _ := x509.ParseCertificate(block.Bytes)
		return []*x509.Certificate{credentials.Certificate.Leaf, authority}
	}
	dir := t.TempDir()
	own, foreign := chainOf(dir, inviter), chainOf(t.TempDir(), inviter)
	for name, chain := range map[string][]*x509.Certificate{
		"own": own, "foreign": foreign, "a nodelet's": chainOf(dir, "nodelet-1"), "foreign, with the pinned authority": {foreign[0], own[1]},
	} {
		if err := verifyPinned(chain, pinOf(own[1].Raw)); (err == nil) != (name == "own") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
