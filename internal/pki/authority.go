package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/skiff-k8s/skiff/internal/atomicfile"
)

const (
	lifetime = 10 * 365 * 24 * time.Hour
	// clockSkew backdates certificates, for machines whose clocks run behind.
	clockSkew = 24 * time.Hour
)

// authority signs certificates.
type authority struct {
	certificate *x509.Certificate
	key         crypto.PrivateKey
}

// openAuthority loads the authority at path, or makes it. Certificate and key share
// the one file, so that a crash cannot leave one without the other.
func openAuthority(path, name string) (*authority, error) {
	bundle, err := readOrMake(path, func() ([]byte, error) {
		certPEM, keyPEM, err := issue(nil, &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageCertSign,
			IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		})
		return append(certPEM, keyPEM...), err
	})
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(bundle, bundle)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return &authority{certificate: pair.Leaf, key: pair.PrivateKey}, nil
}

func (a *authority) pem() []byte { return certificatePEM(a.certificate.Raw) }

// readOrMake returns the secret at path, which it generates if there is none.
func readOrMake(path string, generate func() ([]byte, error)) ([]byte, error) {
	content, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	if content, err = generate(); err != nil {
		return nil, err
	}
	return content, atomicfile.Write(path, content, 0o600)
}

// issue makes a key and its certificate. With no signer, the key signs its own.
func issue(signer *authority, template *x509.Certificate) (certPEM, keyPEM []byte, err error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, nil, err
	}
	if signer == nil {
		signer = &authority{certificate: template, key: key}
	}
	now := time.Now()
	template.NotBefore, template.NotAfter = now.Add(-clockSkew), now.Add(lifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, signer.certificate, key.Public(), signer.key)
	if err != nil {
		return nil, nil, fmt.Errorf("sign a certificate for %s: %w", template.Subject.CommonName, err)
	}
	return certificatePEM(der), keyPEM, nil
}

func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
