package launcher

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/atomicfile"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// Join takes up an invitation, and returns this host's new process once it is ready.
// listen is the IP address by which the other hosts reach this one.
func (c *Cluster) Join(ctx context.Context, invitation Invitation, listen string) (p Process, err error) {
	if err := errors.Join(checkListen(listen), os.MkdirAll(c.Dir, 0o700)); err != nil {
		_ = os.Remove(c.Dir)
		return p, err
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return p, err
	}
	defer unlock()
	defer os.Remove(c.Dir) // if nothing came of it
	ports, err := c.portsForJoining(invitation, listen)
	if err != nil {
		return p, err
	}
	answer, err := apply(ctx, invitation, application{Host: listen, Ports: ports})
	if err != nil {
		return p, err
	}
	spec := answer.Spec
	spec.Host, spec.Ports, spec.Kubeconfigs = listen, ports, nil
	// The other roles listen on the first host's loopback, which means nothing here.
	spec.Processes = slices.DeleteFunc(spec.Processes, func(p Process) bool { return p.Role != api.RoleAPIServer && spec.remote(p) })
	p, ok := spec.Process(answer.Name)
	if !ok || !filepath.IsLocal(p.Name) {
		return p, fmt.Errorf("%s answered with no process for this host", invitation.Address)
	}
	if err := errors.Join(c.Kill(ctx, p.Name), c.moveIn(answer), c.save(spec)); err != nil {
		return p, err
	}
	return p, c.startFresh(ctx, spec, p)
}

// portsForJoining returns this host's block of ports. A host may join one cluster several times.
func (c *Cluster) portsForJoining(invitation Invitation, listen string) (int, error) {
	spec, err := c.Spec()
	if errors.Is(err, ErrNoCluster) {
		block, claim, err := c.Home.claimBlock()
		if err == nil {
			_ = claim.Close()
		}
		return block, err
	} else if err != nil {
		return 0, err
	}
	for _, own := range spec.local(spec.Processes) {
		content, _ := os.ReadFile(filepath.Join(c.CredentialsDir(own.Name), pki.CAFile))
		if authority, _ := pem.Decode(content); authority != nil && pinOf(authority.Bytes) == invitation.Pin && spec.Host == listen {
			return spec.Ports, nil
		}
	}
	return 0, fmt.Errorf("cluster %q exists on this host, and did not join there with --listen %s: delete it first, or choose another --name", c.Name, listen)
}

// moveIn keeps a new process's files. What a removed one of the same name left goes.
func (c *Cluster) moveIn(answer *welcome) error {
	dir := c.CredentialsDir(answer.Name)
	err := errors.Join(os.RemoveAll(c.DataDir(answer.Name)), os.RemoveAll(c.runPath(answer.Name)), os.MkdirAll(dir, 0o700))
	for name, content := range answer.Credentials {
		err = errors.Join(err, atomicfile.Write(filepath.Join(dir, filepath.Base(name)), content, 0o600))
	}
	if len(answer.Config) > 0 {
		err = errors.Join(err, atomicfile.Write(c.configPath(), answer.Config, 0o600))
	}
	return err
}

// apply presents the token, but only to a host that has shown that it is the pinned cluster's.
func apply(ctx context.Context, invitation Invitation, applicant application) (*welcome, error) {
	if _, _, err := net.SplitHostPort(invitation.Address); err != nil {
		return nil, fmt.Errorf("give the HOST:PORT that `skiff token` printed: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	body, _ := json.Marshal(applicant) // a string and a number always encode
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+invitation.Address+"/join", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+invitation.Token)
	// The authority is not known beforehand, so the check against it is verifyPinned's.
	pinned := &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		return verifyPinned(state.PeerCertificates, invitation.Pin)
	}}
	response, err := (&http.Transport{TLSClientConfig: pinned, DisableKeepAlives: true}).RoundTrip(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("no token is open at %s: it may have been used or have expired, and `skiff token` makes another", invitation.Address)
	} else if err != nil {
		return nil, fmt.Errorf("join at %s: %w", invitation.Address, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
		return nil, fmt.Errorf("%s refused: %s", invitation.Address, bytes.TrimSpace(reason))
	}
	answer := &welcome{Spec: &Spec{}}
	if err := json.NewDecoder(response.Body).Decode(answer); err != nil {
		return nil, fmt.Errorf("read the answer of %s: %w", invitation.Address, err)
	}
	return answer, nil
}

// verifyPinned checks that a chain ends in the pinned authority, and that this vouches for
// the inviter at its start. The authority's certificate alone proves nothing: it is public.
func verifyPinned(chain []*x509.Certificate, pin string) error {
	authority := chain[len(chain)-1]
	if pinOf(authority.Raw) != pin {
		return errors.New("its certificate authority is not the one that --ca pins, so the token was not sent")
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: inviter})
	return err
}
