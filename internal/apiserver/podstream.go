package apiserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

var _ = extend(func(s *Server, catalog *Catalog) {
	for _, kind := range []api.StreamKind{api.StreamAttach, api.StreamExec, api.StreamPortForward} {
		catalog.addSubresource(api.Pods.Resource, SubresourceInfo{
			Name: string(kind), Body: api.Pods.Resource, Verbs: []string{string(Create), string(Get)}, Stream: s.servePodStream,
		})
	}
})

// servePodStream joins the client to the pod's nodelet, which joins it to the runtime. The
// client and the runtime agree on a protocol between themselves: the rest only copy bytes.
func (s *Server) servePodStream(w http.ResponseWriter, r *http.Request, _ Caller, target Target) error {
	request, err := parseStreamRequest(api.StreamKind(target.Subresource), r.URL.Query())
	if err != nil {
		return err
	}
	pod, nodelet, err := s.nodeletOfPod(r.Context(), target)
	if err != nil {
		return err
	}
	if request.Pod = pod.UID; request.Kind != api.StreamPortForward {
		if request.Options.Container, err = chooseContainer(pod, request.Options.Container); err != nil {
			return err
		}
	}
	switch {
	case podfacts.Finished(pod):
		return apierrors.NewBadRequest(fmt.Sprintf("pod %s has finished: its phase is %s", pod.Name, pod.Status.Phase))
	case r.Header.Get("Upgrade") == "":
		return apierrors.NewBadRequest("Upgrade request required")
	}
	question, err := json.Marshal(request)
	if err != nil {
		return err
	}
	ctx, cancel := s.stream(r.Context())
	defer cancel()
	var refusal error
	proxy := httputil.ReverseProxy{
		Transport: s.transportTo(nodelet.name),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Scheme: "https", Host: nodelet.address, Path: api.NodeletStream, RawQuery: url.Values{"request": {string(question)}}.Encode()}
			p.Out.Header = handshake(p.Out.Header)
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode != http.StatusSwitchingProtocols {
				refusal = nodelet.refusal(response)
			}
			return refusal
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if refusal == nil {
				refusal = nodelet.silence(err)
			}
		},
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
	return refusal
}

// handshake keeps the headers that set up a stream. A node must not learn the client's token.
func handshake(all http.Header) http.Header {
	kept := http.Header{}
	for _, name := range []string{"Connection", "Upgrade", "X-Stream-Protocol-Version", "Sec-Websocket-Key", "Sec-Websocket-Version", "Sec-Websocket-Protocol"} {
		kept[name] = all[name]
	}
	return kept
}

func parseStreamRequest(kind api.StreamKind, query url.Values) (api.StreamRequest, error) {
	request := api.StreamRequest{Kind: kind}
	if kind == api.StreamPortForward {
		for _, text := range strings.FieldsFunc(strings.Join(query["ports"], ","), func(r rune) bool { return r == ',' }) {
			port, err := strconv.ParseUint(text, 10, 16)
			if err != nil || port == 0 {
				return request, apierrors.NewBadRequest(fmt.Sprintf("invalid port %q: it must be from 1 to 65535", text))
			}
			request.Ports = append(request.Ports, int32(port))
		}
		return request, nil
	}
	options := corev1.PodExecOptions{Container: query.Get("container"), Command: query["command"]}
	for name, flag := range map[string]*bool{"stdin": &options.Stdin, "stdout": &options.Stdout, "stderr": &options.Stderr, "tty": &options.TTY} {
		values := query[name]
		_ = runtime.Convert_Slice_string_To_bool(&values, flag, nil) // any text is true or false
	}
	options.Stderr = options.Stderr && !options.TTY // a terminal has one output
	switch request.Options = options; {
	case kind == api.StreamExec && len(options.Command) == 0:
		return request, apierrors.NewBadRequest("you must specify at least one command for the container")
	case !options.Stdin && !options.Stdout && !options.Stderr:
		return request, apierrors.NewBadRequest("you must specify at least 1 of stdin, stdout, stderr")
	}
	return request, nil
}
