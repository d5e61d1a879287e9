package apiserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
)

// nodeletPatience is how long a nodelet may take to begin its answer.
const nodeletPatience = 5 * time.Second

// nodeletAddress is a nodelet's name, which its certificate must bear, and its admin port.
type nodeletAddress struct{ name, address string }

// nodeletOf returns the nodelet that a node names as its host.
func (s *Server) nodeletOf(node string) (nodeletAddress, error) {
	obj := cachedCluster{s}.Get(api.Nodes.Resource, api.Key{Name: node})
	if obj == nil {
		return nodeletAddress{}, apierrors.NewNotFound(api.Nodes.GroupResource(), node)
	}
	at := nodeletAddress{obj.GetAnnotations()[api.AnnotationNodelet], obj.GetAnnotations()[api.AnnotationNodeletAddress]}
	if at.name == "" || at.address == "" {
		return at, apierrors.NewServiceUnavailable(fmt.Sprintf("node %s has no nodelet that advertises an address", node))
	}
	return at, nil
}

// nodeletOfPod returns a pod, as it is now, and the nodelet that runs it.
func (s *Server) nodeletOfPod(ctx context.Context, target Target) (*corev1.Pod, nodeletAddress, error) {
	if err := s.store.Barrier(ctx); err != nil {
		return nil, nodeletAddress{}, err
	}
	pod, _ := cachedCluster{s}.Get(api.Pods.Resource, target.Key).(*corev1.Pod)
	if pod == nil {
		return nil, nodeletAddress{}, target.notFound()
	}
	if pod.Spec.NodeName == "" {
		return pod, nodeletAddress{}, apierrors.NewBadRequest(fmt.Sprintf("pod %s does not have a host assigned", pod.Name))
	}
	at, err := s.nodeletOf(pod.Spec.NodeName)
	return pod, at, err
}

// transportTo keeps connections to the named nodelet, and trusts no other process.
func (s *Server) transportTo(nodelet string) *http.Transport {
	known, found := s.transports.Load(nodelet)
	if !found {
		known, _ = s.transports.LoadOrStore(nodelet, &http.Transport{
			TLSClientConfig: s.process.Credentials.ClientTLS(nodelet), DialContext: (&net.Dialer{Timeout: nodeletPatience}).DialContext,
			TLSHandshakeTimeout: nodeletPatience, ResponseHeaderTimeout: nodeletPatience,
			MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second,
		})
	}
	return known.(*http.Transport)
}

// askNodelet posts question to one of the paths in package api, and returns the answer, to be closed.
func (s *Server) askNodelet(ctx context.Context, at nodeletAddress, path string, question any) (io.ReadCloser, error) {
	body, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	target := url.URL{Scheme: "https", Host: at.address, Path: path}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header["Idempotency-Key"] = nil // a question may be asked again if a kept connection has died
	response, err := s.transportTo(at.name).RoundTrip(request)
	if err != nil {
		return nil, at.silence(err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	return nil, at.refusal(response)
}

func (at nodeletAddress) silence(err error) error {
	return apierrors.NewServiceUnavailable(fmt.Sprintf("%s does not answer: %v", at.name, err))
}

// refusal reads a nodelet's answer that is not a success.
func (at nodeletAddress) refusal(response *http.Response) error {
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	if response.StatusCode == http.StatusBadRequest {
		return apierrors.NewBadRequest(strings.TrimSpace(string(text)))
	}
	return apierrors.NewServiceUnavailable(at.name + ": " + cmp.Or(strings.TrimSpace(string(text)), response.Status))
}
