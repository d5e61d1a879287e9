package pki

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"

	"github.com/skiff-k8s/skiff/internal/api"
)

func provision(t *testing.T, dir string) (apiserver, nodelet *Credentials) {
	t.Helper()
	issuer, err := Provision(dir, Process{Name: "apiserver-1", Role: api.RoleAPIServer}, Process{Name: "nodelet-1", Role: api.RoleNodelet})
	if err == nil {
		apiserver, err = Load(issuer.Dir("apiserver-1"))
	}
	if err == nil {
		nodelet, err = Load(issuer.Dir("nodelet-1"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return apiserver, nodelet
}

func TestNoProcessCanPoseAsAnother(t *testing.T) {
	apiserver, nodelet := provision(t, t.TempDir())
	foreign, _ := provision(t, t.TempDir())
	peer, err := tls.LoadX509KeyPair(filepath.Join(apiserver.Dir, PeerCertFile), filepath.Join(apiserver.Dir, PeerKeyFile))
	if err != nil {
		t.Fatal(err)
	}
	for i, test := range []struct {
		holder tls.Certificate
		as     string
		valid  bool
	}{
		{apiserver.Certificate, APIServerName, true},
		{apiserver.Certificate, "127.0.0.1", true},
		{nodelet.Certificate, "nodelet-1", true},
		{nodelet.Certificate, APIServerName, false},
		{nodelet.Certificate, "127.0.0.1", false},
		{foreign.Certificate, APIServerName, false},
		{peer, APIServerName, false},
	} {
		if _, err := test.holder.Leaf.Verify(x509.VerifyOptions{Roots: nodelet.Authority, DNSName: test.as}); (err == nil) != test.valid {
			t.Errorf("%d: %s as %s: %v", i, test.holder.Leaf.Subject, test.as, err)
		}
	}
}

func TestProvisionKeepsWhatIsSoundAndMendsTheRest(t *testing.T) {
	dir := t.TempDir()
	apiserver, nodelet := provision(t, dir)
	if err := os.Truncate(filepath.Join(nodelet.Dir, KeyFile), 10); err != nil {
		t.Fatal(err)
	}
	kept, mended := provision(t, dir)
	if !kept.Certificate.Leaf.Equal(apiserver.Certificate.Leaf) || !mended.Authority.Equal(nodelet.Authority) {
		t.Error("sound credentials were replaced")
	}
}
