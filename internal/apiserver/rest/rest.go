// Package rest is the apiserver's Kubernetes door: what kubectl, Helm and client-go speak.
//
// It only translates. A request is authenticated, routed to a kind and a verb, and handed
// to the pipeline, which authorizes it and holds every rule. The answer is put in the form
// that the client accepts. Protobuf passes through in both directions without being decoded.
package rest

import (
	"encoding/json"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	apiversion "k8s.io/apimachinery/pkg/version"

	"github.com/skiff-k8s/skiff/internal/apiserver"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/version"
)

type door struct {
	server *apiserver.Server
	// open are the paths that need no credentials.
	open    map[string]http.HandlerFunc
	metrics http.Handler
	// described is what discovery and OpenAPI last said.
	described atomic.Pointer[description]
}

// New returns the handler of the Kubernetes REST API. It must be served over TLS.
func New(server *apiserver.Server, process *daemon.Process) http.Handler {
	return &door{server: server, metrics: promhttp.Handler(), open: openPaths(process)}
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := strings.Trim(r.URL.Path, "/")
	if serve := d.open[path]; serve != nil {
		serve(w, r)
		return
	}
	req := &request{Request: r, w: w, server: d.server}
	if r.URL.RawQuery != "" {
		req.query = r.URL.Query()
	}
	if err := d.serve(req, path); err != nil {
		req.fail(err)
	}
}

func (d *door) serve(req *request, path string) error {
	if err := req.authenticate(); err != nil {
		return err
	}
	if groupVersion, rest, ok := splitResourcePath(path); ok {
		return req.serveResource(groupVersion, rest)
	}
	if req.Method != http.MethodGet && req.Method != http.MethodHead {
		return errMethod
	}
	if err := req.server.AuthorizePath(req.Context(), req.caller, "/"+path); err != nil {
		return err
	}
	switch first, rest, _ := strings.Cut(path, "/"); first {
	case "metrics":
		d.metrics.ServeHTTP(req.w, req.Request)
		return nil
	case "openapi":
		return d.serveOpenAPI(req, rest)
	case "", "api", "apis":
		return d.serveDiscovery(req, path)
	}
	return errNoSuchPath
}

func (req *request) authenticate() error {
	user, err := req.server.Authenticate(req.Context(), req.TLS.VerifiedChains, req.Header)
	if err != nil {
		return err
	}
	req.caller.User = user
	return nil
}

func serveVersion(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", mediaJSON)
	_ = json.NewEncoder(w).Encode(apiversion.Info{
		Major: version.Major, Minor: version.Minor, GitVersion: version.Kubernetes,
		GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
	})
}
