package launcher

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// inviter is the name in the certificate of a host that offers a token. No process has it.
const inviter = "inviter"

// Invitation is all that a host needs in order to join.
type Invitation struct {
	Address, Token string
	// Pin is the hash of the cluster's certificate authority.
	Pin string
}

func pinOf(certificate []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(certificate)) }

// application is what a joining host sends.
type application struct {
	// Host is its IP address, and Ports the first of a block that it has free.
	Host  string `json:"host"`
	Ports int    `json:"ports"`
}

// welcome is what it gets back.
type welcome struct {
	Name        string            `json:"name"`
	Spec        *Spec             `json:"spec"`
	Credentials map[string][]byte `json:"credentials"`
	Config      []byte            `json:"config,omitempty"`
}

// Invite lets one host join with one process of a role, and returns that once it is ready.
// announce is called with the invitation as soon as it can be used.
//
// The token is kept nowhere but in this call, which is also the only time that anything
// listens for it. So it ends with its first use, after lifetime, or with the caller.
// TestTokenAdmitsOneHostThatPinsTheAuthority guards this.
func (c *Cluster) Invite(ctx context.Context, role api.Role, lifetime time.Duration, announce func(Invitation)) (joined Process, err error) {
	listener, invitation, err := c.openInvitation(ctx, role)
	if err != nil {
		return joined, err
	}
	var used atomic.Bool
	done := make(chan error, 1)
	server := &http.Server{ReadTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var applicant application
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+invitation.Token)) != 1 {
			http.Error(w, "the token is wrong", http.StatusUnauthorized)
		} else if err := json.NewDecoder(io.LimitReader(r.Body, 1<<10)).Decode(&applicant); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if used.Swap(true) {
			http.Error(w, "the token has been used, or has expired", http.StatusUnauthorized)
		} else {
			done <- c.steering(ctx, func(spec *Spec) (err error) {
				joined, err = c.admit(ctx, spec, role, applicant, w)
				return err
			})
		}
	})
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	announce(invitation)
	select {
	case err := <-done:
		return joined, err
	case <-ctx.Done():
	case <-time.After(lifetime):
	}
	if used.Swap(true) {
		err := <-done
		return joined, err
	}
	return joined, errors.New("the token has expired unused")
}

func (c *Cluster) openInvitation(ctx context.Context, role api.Role) (listener net.Listener, invitation Invitation, err error) {
	err = c.steering(ctx, func(spec *Spec) error {
		switch {
		case role != api.RoleAPIServer && role != api.RoleNodelet:
			return fmt.Errorf("a host joins with a nodelet or an apiserver, not %q", role)
		case spec.Listen == "":
			return errors.New("this cluster listens on loopback only: create one with `skiff up --listen IP`")
		}
		if _, err := pki.Provision(c.PKIDir(), pki.Process{Name: inviter, Role: inviter}); err != nil {
			return err
		}
		credentials, err := pki.Load(c.CredentialsDir(inviter))
		if err != nil {
			return err
		}
		authority, _ := pem.Decode(credentials.AuthorityPEM) // Load has parsed it.
		credentials.Certificate.Certificate = append(credentials.Certificate.Certificate, authority.Bytes)
		invitation = Invitation{
			Address: net.JoinHostPort(spec.Listen, strconv.Itoa(spec.Ports)), Token: strings.ToLower(rand.Text()), Pin: pinOf(authority.Bytes),
		}
		if listener, err = tls.Listen("tcp", invitation.Address, credentials.ServerTLS(tls.NoClientCert)); err != nil {
			return fmt.Errorf("one token can be open at a time: %w", err)
		}
		return nil
	})
	return listener, invitation, err
}

// admit makes room for a host's process, answers the host, and waits for the process. If
// that does not become ready, the room is taken back.
func (c *Cluster) admit(ctx context.Context, spec *Spec, role api.Role, applicant application, w http.ResponseWriter) (Process, error) {
	p, err := c.makeRoom(ctx, spec, role, applicant)
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		_ = http.NewResponseController(w).Flush()
		return p, err
	}
	if err = c.sendWelcome(spec, p, w); err == nil {
		ctx, cancel := context.WithTimeoutCause(ctx, DefaultTimeout, fmt.Errorf("%s did not become ready at %s", p.Name, p.Admin))
		defer cancel()
		err = c.awaitProcess(ctx, spec, p)
	}
	switch {
	case err == nil:
		return p, c.refreshKubeconfigs(spec)
	case role == api.RoleAPIServer:
		return p, errors.Join(err, c.dropMember(context.WithoutCancel(ctx), spec, p))
	}
	// It may yet be running, so only the administrator can say that its machine is gone.
	return p, fmt.Errorf("%w: `skiff node remove %s` gives up on it", err, p.Nodes)
}

func (c *Cluster) makeRoom(ctx context.Context, spec *Spec, role api.Role, applicant application) (p Process, err error) {
	ip, err := parseHost(applicant.Host)
	if err != nil {
		return p, err
	}
	if own, _ := netip.ParseAddr(spec.Listen); own.IsLoopback() != ip.IsLoopback() || applicant.Ports < firstBlock || applicant.Ports >= pastLastBlock {
		return p, fmt.Errorf("the cluster, at %s, cannot reach a host at %s with ports from %d", spec.Listen, ip, applicant.Ports)
	}
	p = Process{Role: role, Host: applicant.Host}
	if err := spec.fillAddresses(&p, applicant.Host, applicant.Ports); err != nil {
		return p, err
	}
	if role == api.RoleAPIServer {
		return c.admitMember(ctx, spec, p)
	}
	added, err := spec.addNodes(1)
	if err != nil {
		return p, err
	}
	p.Name, p.Nodes = added[0].Name, added[0].Nodes
	spec.Processes[slices.Index(namesOf(spec.Processes), p.Name)] = p
	return p, errors.Join(c.provision(spec), c.save(spec))
}

func (c *Cluster) sendWelcome(spec *Spec, p Process, w http.ResponseWriter) error {
	answer := welcome{Name: p.Name, Spec: spec, Credentials: map[string][]byte{}}
	answer.Config, _ = os.ReadFile(c.configPath()) // There may be none.
	files, err := os.ReadDir(c.CredentialsDir(p.Name))
	if err != nil {
		return err
	}
	for _, file := range files {
		if answer.Credentials[file.Name()], err = os.ReadFile(filepath.Join(c.CredentialsDir(p.Name), file.Name())); err != nil {
			return err
		}
	}
	return errors.Join(json.NewEncoder(w).Encode(answer), http.NewResponseController(w).Flush())
}
