package launcher

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// A cluster may spread over several hosts. The first has the authority's keys and the true
// Spec. Each that has joined has a copy from that time, and the credentials of its own
// processes alone. On every host the launcher starts and signals only what runs there.

var errJoinedHost = errors.New("this host has only joined the cluster: run that on the host that created it")

func (s *Spec) joined() bool { return s.Host != "" }

func (s *Spec) remote(p Process) bool { return p.Host != s.Host }

// local returns those of the processes that run on this host.
func (s *Spec) local(processes []Process) []Process {
	return slices.DeleteFunc(slices.Clone(processes), s.remote)
}

// RequireLocal fails if one of the named processes runs on another host.
func (s *Spec) RequireLocal(names ...string) error {
	for _, name := range names {
		if p, ok := s.Process(name); ok && s.remote(p) {
			host := p.Host
			if host == "" {
				host = s.Listen
			}
			return fmt.Errorf("%s runs on the host %s: run that there", name, host)
		}
	}
	return nil
}

// steering is locked, for what changes the cluster as a whole.
func (c *Cluster) steering(ctx context.Context, do func(*Spec) error) error {
	err := c.locked(ctx, func(spec *Spec) error {
		if spec.joined() {
			return errJoinedHost
		}
		return do(spec)
	})
	if errors.Is(err, errCompose) {
		return errComposeIsFixed
	}
	return err
}

// requireSilent fails if a process of another host still answers. It cannot be stopped from here.
func (c *Cluster) requireSilent(ctx context.Context, spec *Spec, processes []Process) error {
	remote := slices.DeleteFunc(slices.Clone(processes), func(p Process) bool { return !spec.remote(p) })
	for i, status := range c.survey(ctx, spec, remote, 3*statusPatience) {
		if status.State != Stopped {
			return fmt.Errorf("%s is still %s on the host %s: stop it there first", status.Name, status.State, remote[i].Host)
		}
	}
	return nil
}

// parseHost reads the address of a host.
func parseHost(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if err != nil || ip.IsUnspecified() || ip.IsMulticast() || ip.Zone() != "" || ip.String() != text {
		return ip, fmt.Errorf("--listen takes one IP address, in its usual form, by which the other hosts reach this one, not %q", text)
	}
	return ip, nil
}

// checkListen fails unless this host has the address.
func checkListen(text string) error {
	ip, err := parseHost(text)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(ip, 0).String())
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	return listener.Close()
}

// listenIP is where a process of this host listens. Only apiservers and nodelets are called from other hosts.
func (s *Spec) listenIP(role api.Role) string {
	if s.Listen != "" && (role == api.RoleAPIServer || role == api.RoleNodelet) {
		return s.Listen
	}
	return loopback(0).Addr().String()
}

// askOpenly is for a joined host, which may ask a process only whether it is ready.
func (c *Cluster) askOpenly(ctx context.Context, spec *Spec, p Process, status ProcessStatus) ProcessStatus {
	status.NotReady = "does not answer"
	for _, own := range spec.local(spec.Processes) {
		credentials, err := pki.Load(c.CredentialsDir(own.Name))
		if err != nil {
			continue
		}
		client := daemon.NewClient(credentials, p.Name, p.Admin)
		_, err = client.Call(ctx, http.MethodGet, "/readyz", nil)
		client.Close()
		if err == nil {
			status.Answered, status.Ready, status.NotReady = true, true, ""
		} else if _, why, told := strings.Cut(err.Error(), "not ready: "); told {
			status.Answered, status.NotReady = true, why
		}
		break
	}
	if !status.Answered && spec.remote(p) {
		status.State = containerState(ctx, p)
	}
	return status
}

// Exec turns the calling process into the named one, for a supervisor such as systemd.
// The other commands find it as they do any other. It returns only if it fails.
func (c *Cluster) Exec(ctx context.Context, name string) error {
	return c.locked(ctx, func(spec *Spec) error {
		p, ok := spec.Process(name)
		if !ok {
			return fmt.Errorf("the cluster has no process %q: choose from %s", name, strings.Join(namesOf(spec.local(spec.Processes)), ", "))
		}
		if spec.boxed() && p.Role == api.RoleNodelet {
			return fmt.Errorf("%s runs inside its node: use `skiff start`", name)
		}
		if state := c.State(name); state != Stopped {
			return fmt.Errorf("%s is already %s", name, state)
		}
		cmd, err := c.command(spec, p)
		if err != nil {
			return err
		}
		if err := errors.Join(checkPorts(p), os.Chdir(cmd.Dir)); err != nil {
			return err
		}
		if err := c.saveRun(name, &incarnation{PID: os.Getpid()}); err != nil {
			return err
		}
		return syscall.Exec(cmd.Path, cmd.Args, cmd.Env) // This closes the lock's file.
	})
}
