// Package probe asks a real container how it is, and runs its lifecycle hooks.
package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
	"github.com/skiff-k8s/skiff/internal/timings"
	"github.com/skiff-k8s/skiff/internal/version"
)

const (
	maxOutput    = 10 << 10
	maxRedirects = 10
)

// ErrInconclusive marks a check that could not be made, which says nothing about the container.
var ErrInconclusive = errors.New("the container runtime does not answer")

// Target is one running container.
type Target struct {
	Container *corev1.Container
	PodIP     string
	// Exec runs a command in it, and returns an error unless that exits with 0.
	Exec func(ctx context.Context, command []string) error
}

// Watch checks a probe at its pace, from the time the container started, until ctx ends.
// It reports each failure, and each verdict that as many checks in a row as the probe's
// thresholds ask for have led to.
func (t Target) Watch(ctx context.Context, probe *corev1.Probe, started time.Time, failed func(error), verdict func(healthy bool)) {
	var last *bool
	var streak streak
	next := started.Add(time.Duration(probe.InitialDelaySeconds) * time.Second)
	for timings.Sleep(ctx, time.Until(next)) {
		next = time.Now().Add(time.Duration(max(probe.PeriodSeconds, 1)) * time.Second)
		err := t.check(ctx, probe)
		if ctx.Err() != nil || errors.Is(err, ErrInconclusive) {
			continue
		}
		if err != nil {
			failed(err)
		}
		if healthy := err == nil; streak.settles(healthy, probe) && (last == nil || *last != healthy) {
			last = &healthy
			verdict(healthy)
		}
	}
}

// streak is a run of like results.
type streak struct {
	healthy bool
	length  int32
}

// settles adds a result, and reports whether the streak is long enough to be believed.
func (s *streak) settles(healthy bool, probe *corev1.Probe) bool {
	if healthy != s.healthy {
		*s = streak{healthy: healthy}
	}
	s.length++
	if healthy {
		return s.length >= probe.SuccessThreshold
	}
	return s.length >= probe.FailureThreshold
}

func (t Target) check(ctx context.Context, probe *corev1.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(max(probe.TimeoutSeconds, 1))*time.Second)
	defer cancel()
	switch {
	case probe.Exec != nil:
		return t.Exec(ctx, t.literalEnv().ExpandAll(probe.Exec.Command))
	case probe.HTTPGet != nil:
		code, err := t.get(ctx, probe.HTTPGet, "kube-probe")
		if err == nil && (code < http.StatusOK || code >= http.StatusBadRequest) {
			err = fmt.Errorf("HTTP probe failed with statuscode: %d", code)
		}
		return err
	case probe.TCPSocket != nil:
		return t.connect(ctx, probe.TCPSocket)
	case probe.GRPC != nil:
		return t.askHealth(ctx, probe.GRPC)
	}
	return errors.New("the probe names no check")
}

// literalEnv holds what $(NAME) may stand for in a probe's command: the values that the spec spells out.
func (t Target) literalEnv() inputs.Env {
	env := inputs.Env{}
	for _, variable := range t.Container.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = variable.Value
		}
	}
	return env
}

// Hook runs a lifecycle hook. An HTTP hook has succeeded once it has any answer.
func (t Target) Hook(ctx context.Context, hook *corev1.LifecycleHandler) error {
	switch {
	case hook.Exec != nil:
		return t.Exec(ctx, hook.Exec.Command)
	case hook.HTTPGet != nil:
		_, err := t.get(ctx, hook.HTTPGet, "kube-lifecycle")
		return err
	case hook.Sleep != nil:
		timings.Sleep(ctx, time.Duration(min(hook.Sleep.Seconds, 1<<31))*time.Second)
		return ctx.Err()
	}
	return errors.New("a hook must be exec, httpGet or sleep")
}

func (t Target) address(host string, port intstr.IntOrString) (string, error) {
	number := port.IntVal
	for _, declared := range t.Container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			number = declared.ContainerPort
		}
	}
	if number == 0 {
		return "", fmt.Errorf("container %s has no port named %q", t.Container.Name, port.StrVal)
	}
	if host = cmp.Or(host, t.PodIP); host == "" {
		return "", errors.New("the pod has no address")
	}
	return net.JoinHostPort(host, strconv.Itoa(int(number))), nil
}

// web uses no proxy, keeps no connection, and follows no redirect to another host.
var web = http.Client{
	Transport: &http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // A probe asks whether it answers, not who it is.
	},
	CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if next.URL.Hostname() != earlier[0].URL.Hostname() {
			return http.ErrUseLastResponse
		}
		if len(earlier) >= maxRedirects {
			return fmt.Errorf("stopped after %d redirects", maxRedirects)
		}
		return nil
	},
}

func (t Target) get(ctx context.Context, action *corev1.HTTPGetAction, agent string) (code int, _ error) {
	address, err := t.address(action.Host, action.Port)
	if err != nil {
		return 0, err
	}
	scheme := strings.ToLower(string(cmp.Or(action.Scheme, corev1.URISchemeHTTP)))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+address+"/"+strings.TrimPrefix(action.Path, "/"), nil)
	if err != nil {
		return 0, err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	for name, usual := range map[string]string{"User-Agent": agent + "/" + version.Major + "." + version.Minor, "Accept": "*/*"} {
		if request.Header[name] == nil {
			request.Header.Set(name, usual)
		}
	}
	request.Host = request.Header.Get("Host")
	response, err := web.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(response.Body, maxOutput))
	return response.StatusCode, err
}

func (t Target) connect(ctx context.Context, action *corev1.TCPSocketAction) error {
	address, err := t.address(action.Host, action.Port)
	if err != nil {
		return err
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func (t Target) askHealth(ctx context.Context, action *corev1.GRPCAction) error {
	address, err := t.address("", intstr.FromInt32(action.Port))
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	answer, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: ptr.Deref(action.Service, "")})
	if err == nil && answer.Status != grpc_health_v1.HealthCheckResponse_SERVING {
		err = fmt.Errorf("service unhealthy (responded with %q)", answer.Status)
	}
	return err
}
