package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Admin is the administrator's user name, and the name of their folder.
const Admin = "admin"

// authorityFolder holds the signing keys. No running process reads it.
const authorityFolder = "authority"

// Process is someone to issue credentials for.
type Process struct {
	Name string
	Role api.Role
	// IP, if set, is a further address at which an apiserver is reached.
	IP net.IP
}

// Issuer makes the credentials of one cluster.
type Issuer struct {
	dir            string
	cluster, peers *authority
	tokenKey       []byte
}

// Provision creates or completes a cluster's credentials: dir/admin, and dir/NAME for
// each process. Credentials that are there and sound are kept.
func Provision(dir string, processes ...Process) (*Issuer, error) {
	issuer, err := openIssuer(dir)
	if err != nil {
		return nil, fmt.Errorf("open the cluster's authority: %w", err)
	}
	err = issuer.User(issuer.Dir(Admin), Admin, api.GroupMasters)
	for _, process := range processes {
		err = errors.Join(err, issuer.process(process))
	}
	if err != nil {
		return nil, fmt.Errorf("issue credentials: %w", err)
	}
	return issuer, nil
}

func openIssuer(dir string) (issuer *Issuer, err error) {
	issuer = &Issuer{dir: dir}
	secrets := issuer.Dir(authorityFolder)
	if err := os.MkdirAll(secrets, 0o700); err != nil {
		return nil, err
	}
	if issuer.cluster, err = openAuthority(filepath.Join(secrets, "ca.key"), "skiff"); err != nil {
		return nil, err
	}
	if issuer.peers, err = openAuthority(filepath.Join(secrets, "peer-ca.key"), "skiff etcd peers"); err != nil {
		return nil, err
	}
	issuer.tokenKey, err = readOrMake(filepath.Join(secrets, TokenKeyFile), func() ([]byte, error) {
		_, keyPEM, err := newKey()
		return keyPEM, err
	})
	return issuer, err
}

// Dir is the folder of the named process, or of Admin, as Load takes it.
func (i *Issuer) Dir(name string) string { return filepath.Join(i.dir, name) }

// User fills dir with a client certificate for any user and groups.
func (i *Issuer) User(dir, user string, groups ...string) error {
	return i.cluster.fill(dir, clusterFiles, &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

func (i *Issuer) process(p Process) error {
	dir, own := i.Dir(p.Name), processTemplate(p)
	if p.Role != api.RoleAPIServer {
		return i.cluster.fill(dir, clusterFiles, own)
	}
	// The gateway passes TLS through, so an apiserver answers to the gateway's names too.
	own.DNSNames = append(own.DNSNames, APIServerName, "kubernetes.default", "kubernetes.default.svc",
		"kubernetes.default.svc.cluster.local", "localhost", string(api.RoleGateway))
	own.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback, net.IPv4(10, 96, 0, 1)}
	if p.IP != nil {
		own.IPAddresses = append(own.IPAddresses, p.IP)
	}
	peer := processTemplate(p)
	peer.DNSNames = append(peer.DNSNames, APIServerName, "localhost")
	peer.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}
	return errors.Join(
		i.cluster.fill(dir, clusterFiles, own),
		i.peers.fill(dir, peerFiles, peer),
		ensureFile(filepath.Join(dir, TokenKeyFile), i.tokenKey, 0o600),
	)
}

func processTemplate(p Process) *x509.Certificate {
	return &x509.Certificate{
		Subject:     pkix.Name{CommonName: api.ProcessUser(p.Name), Organization: []string{p.Role.Group()}},
		DNSNames:    []string{p.Name},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
}

type fileNames struct{ authority, certificate, key string }

var (
	clusterFiles = fileNames{CAFile, CertFile, KeyFile}
	peerFiles    = fileNames{PeerCAFile, PeerCertFile, PeerKeyFile}
)

// fill gives dir a certificate like template, unless it has one. These files are not
// synced to disk: if a crash tears them, the next call finds that and issues them again.
func (a *authority) fill(dir string, names fileNames, template *x509.Certificate) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := ensureFile(filepath.Join(dir, names.authority), a.pem(), 0o644); err != nil {
		return err
	}
	certPath, keyPath := filepath.Join(dir, names.certificate), filepath.Join(dir, names.key)
	if pair, err := tls.LoadX509KeyPair(certPath, keyPath); err == nil &&
		pair.Leaf.Subject.String() == template.Subject.String() && pair.Leaf.CheckSignatureFrom(a.certificate) == nil {
		return nil
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	certPEM, keyPEM, err := issue(a, template)
	if err != nil {
		return err
	}
	return errors.Join(ensureFile(keyPath, keyPEM, 0o600), ensureFile(certPath, certPEM, 0o644))
}

// ensureFile leaves a file alone if it is right, since a running process may be reading it.
func ensureFile(path string, content []byte, mode os.FileMode) error {
	if present, err := os.ReadFile(path); err == nil && bytes.Equal(present, content) {
		return nil
	}
	return os.WriteFile(path, content, mode)
}
