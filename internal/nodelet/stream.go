package nodelet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// streamer is a Sandbox in which there are real processes to talk to.
type streamer interface {
	// Stream returns a function that prepares the stream, on any goroutine, and gives the
	// URL at which the runtime serves it, once. A port-forward has no container.
	Stream(container int, request api.StreamRequest) func(context.Context) (string, error)
}

// toRuntime dials the runtime's streaming server, on the node's own loopback.
var toRuntime = &http.Transport{DisableKeepAlives: true}

func (n *Nodelet) serveStream(w http.ResponseWriter, r *http.Request) {
	at, err := n.prepareStream(r.Context(), r.URL.Query().Get("request"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: toRuntime,
		Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL, p.Out.Host = at, "" },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "the runtime does not answer: "+err.Error(), http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, r)
}

func (n *Nodelet) prepareStream(ctx context.Context, question string) (*url.URL, error) {
	var request api.StreamRequest
	if err := json.Unmarshal([]byte(question), &request); err != nil {
		return nil, err
	}
	prepare, err := Inspect(ctx, n, request.Pod, func(p *lifecycle.Pod, sandbox lifecycle.Sandbox) (func(context.Context) (string, error), error) {
		runtime, isReal := sandbox.(streamer)
		i := p.Index(request.Options.Container)
		switch {
		case sandbox != nil && !isReal:
			return nil, fmt.Errorf("pod %s is on a fake node, and has no processes or ports. `skiff up --runtime containerd` makes real nodes", p.Object.Name)
		case p.Sandbox.Phase != lifecycle.SandboxUp:
			return nil, fmt.Errorf("pod %s is not running", p.Object.Name)
		case request.Kind != api.StreamPortForward && (i < 0 || !p.Containers[i].Run.Running()):
			return nil, fmt.Errorf("container not found (%q): it is not running", request.Options.Container)
		}
		return runtime.Stream(i, request), nil
	})
	if err != nil {
		return nil, err
	}
	at, err := prepare(ctx)
	if err != nil {
		return nil, err
	}
	return url.Parse(at)
}
