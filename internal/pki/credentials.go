// Package pki issues and loads a cluster's credentials.
//
// Each process has a folder of its own, and reads nothing else. Its certificate
// serves both to call and to be called, and names the process alone: only an
// apiserver's also names APIServerName and addresses, so no other process can pose
// as one. etcd members trust a second authority, so no other process can speak Raft.
package pki

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// The files in every process's folder.
const (
	CAFile   = "ca.crt"
	CertFile = "tls.crt"
	KeyFile  = "tls.key"
)

// The further files in an apiserver's folder.
const (
	PeerCAFile   = "peer-ca.crt"
	PeerCertFile = "peer.crt"
	PeerKeyFile  = "peer.key"
	// TokenKeyFile holds the ECDSA P-256 key that signs ServiceAccount tokens.
	TokenKeyFile = "token.key"
)

// APIServerName is in every apiserver's certificates, the peer one included. Clients
// verify it in place of an address, which may change.
const APIServerName = "kubernetes"

// Credentials are one caller's certificate and the authority that it trusts.
type Credentials struct {
	Dir         string
	Certificate tls.Certificate
	Authority   *x509.CertPool
	// AuthorityPEM is the authority's certificate as it is on disk.
	AuthorityPEM []byte
}

// Load reads a folder of credentials.
func Load(dir string) (*Credentials, error) {
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile))
	if err != nil {
		return nil, fmt.Errorf("load credentials from %s: %w", dir, err)
	}
	authorityPEM, err := os.ReadFile(filepath.Join(dir, CAFile))
	if err != nil {
		return nil, fmt.Errorf("load credentials: %w", err)
	}
	authority := x509.NewCertPool()
	if !authority.AppendCertsFromPEM(authorityPEM) {
		return nil, fmt.Errorf("load credentials: %s holds no certificate", filepath.Join(dir, CAFile))
	}
	return &Credentials{Dir: dir, Certificate: certificate, Authority: authority, AuthorityPEM: authorityPEM}, nil
}

// ClientTLS is for calling the named process, or any apiserver as APIServerName.
func (c *Credentials) ClientTLS(serverName string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: serverName,
		Certificates: []tls.Certificate{c.Certificate}, RootCAs: c.Authority,
	}
}

// ServerTLS is for serving. Callers' certificates are checked as clientAuth says.
func (c *Credentials) ServerTLS(clientAuth tls.ClientAuthType) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, ClientAuth: clientAuth,
		Certificates: []tls.Certificate{c.Certificate}, ClientCAs: c.Authority,
	}
}
