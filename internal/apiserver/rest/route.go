package rest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver"
)

// request is one HTTP request on its way through the door.
type request struct {
	*http.Request
	w      http.ResponseWriter
	server *apiserver.Server
	query  url.Values
	caller apiserver.Caller

	route
	verb apiserver.Verb
	form form
}

// route is what a path names.
type route struct {
	target apiserver.Target
	// body is the kind that is sent and returned.
	body   *api.Resource
	verbs  []string
	stream apiserver.StreamHandler
	// watchPath marks the older way to ask for a watch: /api/v1/watch/pods.
	watchPath bool
}

// splitResourcePath splits "apis/apps/v1/deployments/web" after the version.
func splitResourcePath(path string) (_ schema.GroupVersion, rest []string, ok bool) {
	switch parts := strings.Split(path, "/"); {
	case parts[0] == "api" && len(parts) > 2:
		return schema.GroupVersion{Version: parts[1]}, parts[2:], true
	case parts[0] == "apis" && len(parts) > 3 && parts[1] != "":
		return schema.GroupVersion{Group: parts[1], Version: parts[2]}, parts[3:], true
	}
	return schema.GroupVersion{}, nil, false
}

// findRoute reads [watch/][namespaces/NAMESPACE/]PLURAL[/NAME[/SUBRESOURCE[/...]]].
func findRoute(catalog *apiserver.Catalog, gv schema.GroupVersion, parts []string) (r route, ok bool) {
	if slices.Contains(parts, "") {
		return r, false
	}
	if r.watchPath = parts[0] == "watch" && len(parts) > 1; r.watchPath {
		parts = parts[1:]
	}
	if parts[0] == "namespaces" && len(parts) > 2 {
		if kind := catalog.Lookup(gv.Group, gv.Version, parts[2]); kind != nil && kind.Namespaced {
			r.target.Namespace, parts = parts[1], parts[2:]
		}
	}
	kind := catalog.Lookup(gv.Group, gv.Version, parts[0])
	if kind == nil || kind.Namespaced && r.target.Namespace == "" && len(parts) > 1 {
		return r, false
	}
	r.target.Kind, r.body, r.verbs = kind, kind.Resource, catalog.Verbs(kind)
	if len(parts) > 1 {
		r.target.Name = parts[1]
	}
	if len(parts) > 2 {
		sub := catalog.Subresource(kind, parts[2])
		if sub == nil || r.watchPath || len(parts) > 3 && sub.Stream == nil {
			return r, false
		}
		r.target.Subresource, r.body, r.verbs, r.stream = sub.Name, sub.Body, sub.Verbs, sub.Stream
	}
	r.body = kind.Shown(r.body)
	return r, true
}

// findVerb returns what the method means on this route, or nothing if it means nothing.
func (req *request) findVerb() apiserver.Verb {
	named := req.target.Name != ""
	acrossNamespaces := req.target.Kind.Namespaced && req.target.Namespace == ""
	switch reads := req.Method == http.MethodGet || req.Method == http.MethodHead; {
	case reads && req.stream != nil && req.Header.Get("Upgrade") != "" && slices.Contains(req.verbs, string(apiserver.Create)):
		return apiserver.Create // a WebSocket opens with GET, but exec is more than reading
	case reads && (req.watchPath || !named && req.flag("watch")):
		return apiserver.Watch
	case reads && named:
		return apiserver.Get
	case reads:
		return apiserver.List
	case req.watchPath || acrossNamespaces:
	case req.Method == http.MethodPost && (!named || req.target.Subresource != ""):
		return apiserver.Create
	case req.Method == http.MethodPut && named:
		return apiserver.Update
	case req.Method == http.MethodPatch && named:
		return apiserver.Patch
	case req.Method == http.MethodDelete && named:
		return apiserver.Delete
	case req.Method == http.MethodDelete:
		return apiserver.DeleteCollection
	}
	return ""
}

// flag reads a boolean from the query.
func (req *request) flag(name string) (set bool) {
	values := req.query[name]
	_ = runtime.Convert_Slice_string_To_bool(&values, &set, nil)
	return set
}

func (req *request) serveResource(gv schema.GroupVersion, parts []string) (err error) {
	var found bool
	if req.route, found = findRoute(req.server.Kinds(), gv, parts); !found || req.target.Kind.Custom {
		// A definition may just have been written through another apiserver.
		catalog, err := req.server.CurrentKinds(req.Context())
		if err != nil {
			return err
		}
		if req.route, found = findRoute(catalog, gv, parts); !found {
			return errNoSuchPath
		}
	}
	for _, name := range []string{req.target.Namespace, req.target.Name} {
		if why := content.IsPathSegmentName(name); len(why) > 0 {
			return apierrors.NewBadRequest(fmt.Sprintf("invalid name %q: %s", name, why[0]))
		}
	}
	if req.verb = req.findVerb(); !slices.Contains(req.verbs, string(req.verb)) {
		return errMethod
	}
	if req.stream != nil {
		if err := req.server.Authorize(req.Context(), req.caller, req.verb, req.target); err != nil {
			return err
		}
		return req.stream(req.w, req.Request, req.caller, req.target)
	}
	if req.form, err = req.negotiate(); err != nil {
		return err
	}
	ctx, cancel, err := req.withTimeout()
	if err != nil {
		return err
	}
	defer cancel()
	switch req.verb {
	case apiserver.Get:
		return req.get(ctx)
	case apiserver.List:
		return req.list(ctx)
	case apiserver.Watch:
		return req.watch(ctx)
	default:
		return req.write(ctx)
	}
}

// withTimeout applies the query's timeout, if it has one.
func (req *request) withTimeout() (context.Context, context.CancelFunc, error) {
	if given := req.query.Get("timeout"); given != "" {
		timeout, err := time.ParseDuration(given)
		if err != nil {
			return nil, nil, apierrors.NewBadRequest("invalid timeout: " + err.Error())
		}
		if timeout > 0 {
			ctx, cancel := context.WithTimeout(req.Context(), timeout)
			return ctx, cancel, nil
		}
	}
	return req.Context(), func() {}, nil
}
