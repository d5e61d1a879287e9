package rest

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientrest "k8s.io/client-go/rest"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/pki"
	"github.com/skiff-k8s/skiff/internal/store"
)

// served is one apiserver on a real store, in the test's own process so that fuzzing sees its coverage.
var served struct {
	*httptest.Server
	admin, anonymous *http.Client
	adminState       *tls.ConnectionState
	config           *clientrest.Config
}

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError)
	dir := check(os.MkdirTemp("", "skiff-rest-"))
	stop := serve(dir)
	code := m.Run()
	stop()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func check[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func serve(dir string) (stop func()) {
	process := daemon.New(api.RoleAPIServer, "")
	issuer := check(pki.Provision(filepath.Join(dir, "pki"), pki.Process{Name: process.Name, Role: api.RoleAPIServer}))
	process.Credentials = check(pki.Load(issuer.Dir(process.Name)))
	free := check(net.Listen("tcp", "127.0.0.9:0"))
	peer := free.Addr().String()
	_ = free.Close()
	st := check(store.Open(store.Config{
		Name: process.Name, DataDir: filepath.Join(dir, "data"), PeerAddress: peer, Members: map[string]string{process.Name: peer},
		ClientAddress: peer, ClusterID: dir, PKIDir: process.Credentials.Dir, Timings: process.Timings,
	}))
	server := apiserver.New(process, st)
	process.Report(server.Report)
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() { server.Run(ctx); close(stopped) }()

	served.Server = httptest.NewUnstartedServer(New(server, process))
	served.TLS, served.EnableHTTP2 = process.Credentials.ServerTLS(tls.VerifyClientCertIfGiven), true
	served.StartTLS()
	admin := issuer.Dir(pki.Admin)
	served.config = &clientrest.Config{Host: served.URL, QPS: -1, WarningHandler: clientrest.NoWarnings{}, TLSClientConfig: clientrest.TLSClientConfig{
		ServerName: pki.APIServerName,
		CAFile:     filepath.Join(admin, pki.CAFile), CertFile: filepath.Join(admin, pki.CertFile), KeyFile: filepath.Join(admin, pki.KeyFile),
	}}
	served.admin = check(clientrest.HTTPClientFor(served.config))
	served.anonymous = check(clientrest.HTTPClientFor(clientrest.AnonymousClientConfig(served.config)))
	served.adminState = &tls.ConnectionState{}
	served.adminState.VerifiedChains = append(served.adminState.VerifiedChains, nil)
	served.adminState.VerifiedChains[0] = append(served.adminState.VerifiedChains[0], check(pki.Load(admin)).Certificate.Leaf)
	for process.Status().NotReady != "" {
		time.Sleep(5 * time.Millisecond)
	}
	return func() {
		cancel()
		<-stopped
		served.Close()
		st.Close()
	}
}

// step is one request, and what its answer must be.
type step struct {
	// request is "METHOD path", then optionally a Content-Type, or for a GET an Accept header.
	// In the path, the body and want, NS stands for the test's namespace.
	request, body string
	code          int
	// want are texts that the answer or its warnings must hold, or, after a "!", must not.
	// Quotes in JSON strings are unescaped first.
	want []string
}

func has(texts ...string) []string { return texts }

const (
	configMaps  = "/api/v1/namespaces/NS/configmaps"
	deployments = "/apis/apps/v1/namespaces/NS/deployments"
	definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

	asApply     = " application/apply-patch+yaml"
	asMerge     = " application/merge-patch+json"
	asStrategic = " application/strategic-merge-patch+json"
	asJSONPatch = " application/json-patch+json"
	asTable     = " application/json;as=Table;v=v1;g=meta.k8s.io"
)

// session makes requests in a namespace of its own.
type session struct {
	testing.TB
	namespace string
}

var sessions atomic.Int32

func newSession(t testing.TB) *session {
	s := &session{t, fmt.Sprint("test-", sessions.Add(1))}
	s.run(step{"POST /api/v1/namespaces", "metadata: {name: NS}", 201, nil})
	return s
}

func (s *session) expand(text string) string { return strings.ReplaceAll(text, "NS", s.namespace) }

func (s *session) open(request, body string) *http.Response {
	s.Helper()
	parts := append(strings.SplitN(s.expand(request), " ", 3), "")
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	s.Cleanup(cancel)
	r := check(http.NewRequestWithContext(ctx, parts[0], served.URL+parts[1], strings.NewReader(s.expand(body))))
	r.Header.Set("User-Agent", "tester/1.0")
	if r.Header.Set("Content-Type", mediaYAML); parts[0] == http.MethodGet {
		r.Header.Set("Accept", parts[2])
	} else if parts[2] != "" {
		r.Header.Set("Content-Type", parts[2])
	}
	response, err := served.admin.Do(r)
	if err != nil {
		s.Fatalf("%s: %v", request, err)
	}
	return response
}

// answer is the parts of a reply that later requests need.
type answer struct {
	Metadata struct{ ResourceVersion, Continue string }
}

func (s *session) run(steps ...step) (last answer) {
	s.Helper()
	for _, step := range steps {
		response := s.open(step.request, step.body)
		body := check(io.ReadAll(response.Body))
		_ = response.Body.Close()
		text := strings.ReplaceAll(strings.Join(append(response.Header["Warning"], string(body)), "\n"), `\"`, `"`)
		if response.StatusCode != step.code {
			s.Fatalf("%s: got %d, want %d:\n%.1500s", step.request, response.StatusCode, step.code, text)
		}
		for _, want := range step.want {
			if part, absent := strings.CutPrefix(s.expand(want), "!"); strings.Contains(text, part) == absent {
				s.Errorf("%s: want %s in:\n%.2500s", step.request, want, text)
			}
		}
		last = answer{}
		_ = json.Unmarshal(body, &last) // not every answer is an object
	}
	return last
}

// await repeats a GET until it is answered with code.
func (s *session) await(request string, code int) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		response := s.open(request, "")
		if _ = response.Body.Close(); response.StatusCode == code {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("%s: still %d, want %d", request, response.StatusCode, code)
		}
	}
}

func deployment(spec string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: app}]}}, ` + spec + `}}`
}
