package probe

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestChecks(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("site.test/well", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("/here", http.RedirectHandler("/missing", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler("http://localhost:1/", http.StatusFound))
	site := httptest.NewTLSServer(mux)
	defer site.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, states := grpc.NewServer(), health.NewServer()
	states.SetServingStatus("sick", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	grpc_health_v1.RegisterHealthServer(server, states)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	port := func(l net.Listener) int32 { return int32(l.Addr().(*net.TCPAddr).Port) }
	target := Target{PodIP: "127.0.0.1", Container: &corev1.Container{Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: port(site.Listener)}}}}
	get := func(path string) corev1.ProbeHandler {
		return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{
			Scheme: corev1.URISchemeHTTPS, Port: intstr.FromString("web"), Path: path, HTTPHeaders: []corev1.HTTPHeader{{Name: "Host", Value: "site.test"}},
		}}
	}
	for name, c := range map[string]struct {
		handler corev1.ProbeHandler
		healthy bool
	}{
		"a page":                            {get("/well"), true},
		"a redirect is followed":            {get("/here"), false},
		"but not to another host":           {get("/away"), true},
		"an open port":                      {corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port(listener))}}, true},
		"a port that has no such name":      {corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("other")}}, false},
		"a gRPC server":                     {corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: port(listener)}}, true},
		"a gRPC service that isn't serving": {corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: port(listener), Service: new("sick")}}, false},
	} {
		if err := target.check(t.Context(), &corev1.Probe{ProbeHandler: c.handler, TimeoutSeconds: 30}); (err == nil) != c.healthy {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestThresholdsCountResultsInARow(t *testing.T) {
	const results, settled = "--+---++", "nnnnnyny"
	var s streak
	for i, result := range results {
		if got := s.settles(result == '+', &corev1.Probe{SuccessThreshold: 2, FailureThreshold: 3}); got != (settled[i] == 'y') {
			t.Errorf("after %s: settled is %v", results[:i+1], got)
		}
	}
}

func TestProbeCommandUsesTheSpecsVariables(t *testing.T) {
	var got []string
	target := Target{
		Container: &corev1.Container{Env: []corev1.EnvVar{{Name: "PORT", Value: "6379"}, {Name: "KEY", ValueFrom: &corev1.EnvVarSource{}}}},
		Exec:      func(_ context.Context, command []string) error { got = command; return nil },
	}
	action := &corev1.ExecAction{Command: []string{"ping", "--port=$(PORT)", "$$(PORT)", "$(KEY)", "$(date)"}}
	err := target.check(t.Context(), &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: action}})
	if want := []string{"ping", "--port=6379", "$(PORT)", "$(KEY)", "$(date)"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("ran %q (%v), want %q", got, err, want)
	}
}
