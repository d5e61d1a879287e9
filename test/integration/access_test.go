package integration

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/pki"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
	"github.com/skiff-k8s/skiff/skifftest"
)

// attempt is one verb on one resource or subresource, aimed at an object named "victim".
type attempt struct {
	version                        schema.GroupVersion
	plural, subresource, namespace string
	verb                           string
}

func (a attempt) String() string { return a.verb + " " + path.Join(a.resource(), a.subresource) }

func (a attempt) resource() string { return a.version.WithResource(a.plural).GroupResource().String() }

// everyAttempt is all that discovery says can be done.
func (e *env) everyAttempt() (all []attempt) {
	groups, err := e.client.Discovery().ServerGroups()
	must(e.t, err)
	for _, groupVersion := range metav1.ExtractGroupVersions(groups) {
		list, err := e.client.Discovery().ServerResourcesForGroupVersion(groupVersion)
		must(e.t, err)
		for _, resource := range list.APIResources {
			var a attempt
			a.version, _ = schema.ParseGroupVersion(groupVersion)
			if a.plural, a.subresource, _ = strings.Cut(resource.Name, "/"); resource.Namespaced {
				a.namespace = e.ns
			}
			for _, a.verb = range resource.Verbs {
				all = append(all, a)
			}
		}
	}
	return all
}

func (a attempt) named() bool {
	return a.subresource != "" || !slices.Contains([]string{"list", "watch", "create", "deletecollection"}, a.verb)
}

// viaREST returns the HTTP status of the attempt.
func (a attempt) viaREST(ctx context.Context, t *testing.T, caller *http.Client, host string) int {
	url := path.Join("/apis", a.version.String())
	if a.version.Group == "" {
		url = "/api/v1"
	}
	if a.namespace != "" {
		url = path.Join(url, "namespaces", a.namespace)
	}
	if url = path.Join(url, a.plural); a.named() {
		url = path.Join(url, "victim", a.subresource)
	}
	method, contentType, body := http.MethodGet, "application/json", `{"metadata":{"name":"victim"}}`
	switch a.verb {
	case "watch":
		url += "?watch=true"
	case "create":
		method = http.MethodPost
	case "update":
		method = http.MethodPut
	case "patch":
		method, contentType = http.MethodPatch, "application/merge-patch+json"
	case "delete", "deletecollection":
		method, body = http.MethodDelete, ""
	}
	request, err := http.NewRequestWithContext(ctx, method, host+url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", contentType)
	response, err := caller.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode
}

// viaGRPC returns the error of the attempt.
func (a attempt) viaGRPC(ctx context.Context, objects skiffv1.ObjectsClient) (err error) {
	selector := &skiffv1.Selector{Resource: a.resource(), Namespace: a.namespace}
	switch a.verb {
	case "get":
		_, err = objects.Get(ctx, &skiffv1.GetRequest{Resource: a.resource(), Subresource: a.subresource, Namespace: a.namespace, Name: "victim"})
	case "list":
		_, err = objects.List(ctx, &skiffv1.ListRequest{Selector: selector})
	case "watch":
		var stream skiffv1.Objects_WatchClient
		if stream, err = objects.Watch(ctx, &skiffv1.WatchRequest{Selectors: []*skiffv1.Selector{selector}}); err == nil {
			_, err = stream.Recv()
		}
	default:
		verb := skiffv1.Write_Verb_value["VERB_"+strings.ToUpper(strings.Replace(a.verb, "collection", "_collection", 1))]
		return writeOne(ctx, objects, &skiffv1.Write{Verb: skiffv1.Write_Verb(verb), Resource: a.resource(), Subresource: a.subresource, Namespace: a.namespace, Name: "victim"})
	}
	return client.ErrorFrom(err)
}

func writeOne(ctx context.Context, objects skiffv1.ObjectsClient, write *skiffv1.Write) error {
	response, err := objects.Write(ctx, &skiffv1.WriteRequest{Writes: []*skiffv1.Write{write}})
	if err != nil || response.Results[0].Error == nil {
		return client.ErrorFrom(err)
	}
	refusal := &apierrors.StatusError{}
	if err := refusal.ErrStatus.Unmarshal(response.Results[0].Error.Status); err != nil {
		return err
	}
	return refusal
}

func (e *env) configOf(process string) *rest.Config {
	config, dir := e.Config(), e.CredentialsDir(process)
	config.TLSClientConfig = rest.TLSClientConfig{CAFile: path.Join(dir, pki.CAFile), CertFile: path.Join(dir, pki.CertFile), KeyFile: path.Join(dir, pki.KeyFile)}
	return config
}

func (e *env) configWithToken(token string) *rest.Config {
	config := rest.AnonymousClientConfig(e.Config())
	config.BearerToken = token
	return config
}

func TestEveryDoorRefusesThoseWithoutTheRight(t *testing.T) {
	e := start(t, skifftest.Options{Members: 1, Replicas: 1, Nodes: 2})
	// The victims belong to another nodelet than the one that oversteps.
	e.apply(`
{apiVersion: v1, kind: Node, metadata: {name: victim, annotations: {skiff.dev/nodelet: nodelet-2}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: victim}}
---
{apiVersion: v1, kind: Secret, metadata: {name: victim}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: victim}}
---
apiVersion: v1
kind: Pod
metadata: {name: victim}
spec:
  nodeName: node-2
  serviceAccountName: victim
  containers: [{name: main, image: web, envFrom: [{secretRef: {name: victim}}, {configMapRef: {name: victim}}]}]`)
	attempts := e.everyAttempt()
	if len(attempts) < 300 {
		t.Fatalf("discovery lists only %d things to do", len(attempts))
	}
	aboutSelf := func(a attempt) bool { return strings.HasPrefix(a.plural, "selfsubject") }
	reads := func(a attempt) bool {
		return a.subresource == "" && slices.Contains([]string{"get", "list", "watch"}, a.verb)
	}
	anonymous, err := pki.Load(e.CredentialsDir(pki.Admin))
	must(t, err)
	noCertificate, err := grpc.NewClient("passthrough:///"+e.Process("apiserver-1").GRPC, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: anonymous.Authority, ServerName: pki.APIServerName})))
	must(t, err)
	defer noCertificate.Close()

	for _, caller := range []struct {
		name   string
		config *rest.Config
		conn   *grpc.ClientConn
		status int
		may    func(attempt) bool
	}{
		{"anonymous", rest.AnonymousClientConfig(e.Config()), noCertificate, http.StatusUnauthorized, func(attempt) bool { return false }},
		{"an account with no rights", e.configWithToken(e.kubectl("create", "token", "victim")), e.dialAs(e.IssueUser("nobody"), "apiserver-1"), http.StatusForbidden, aboutSelf},
		{"a nodelet", e.configOf("nodelet-1"), e.dialAs(e.CredentialsDir("nodelet-1"), "apiserver-1"), http.StatusForbidden, func(a attempt) bool {
			public := []string{"pods", "nodes", "services", "endpointslices.discovery.k8s.io", "persistentvolumes", "persistentvolumeclaims"}
			// Registering a node is tried below, with a body that gets that far.
			return aboutSelf(a) || reads(a) && slices.Contains(public, a.resource()) ||
				slices.Contains([]string{"create events", "update events", "create nodes"}, a.String())
		}},
		{"a controller-manager with no term", e.configOf("controller-manager-1"), e.dialAs(e.CredentialsDir("controller-manager-1"), "apiserver-1"), http.StatusForbidden,
			func(a attempt) bool { return a.verb == "get" || reads(a) }},
		{"a scheduler with no term", e.configOf("scheduler-1"), e.dialAs(e.CredentialsDir("scheduler-1"), "apiserver-1"), http.StatusForbidden,
			func(a attempt) bool { return reads(a) && a.plural != "secrets" && a.plural != "configmaps" }},
	} {
		httpClient, err := rest.HTTPClientFor(caller.config)
		must(t, err)
		for _, a := range slices.DeleteFunc(slices.Clone(attempts), caller.may) {
			if status := a.viaREST(e.ctx, t, httpClient, caller.config.Host); status != caller.status {
				t.Errorf("%s, by REST, %s: got %d", caller.name, a, status)
			}
			if a.version.Group == "events.k8s.io" {
				continue // only another view, for REST clients, of the events tried here
			}
			err := a.viaGRPC(e.ctx, skiffv1.NewObjectsClient(caller.conn))
			if refused := apierrors.IsForbidden(err) || caller.conn == noCertificate && err != nil && apierrors.ReasonForError(err) == ""; !refused {
				t.Errorf("%s, by gRPC, %s: got %v", caller.name, a, err)
			}
		}
		if !strings.Contains(caller.name, "scheduler") {
			campaign, err := skiffv1.NewElectionClient(caller.conn).Campaign(e.ctx)
			if err == nil {
				_ = campaign.Send(&skiffv1.CampaignRequest{Move: skiffv1.CampaignRequest_MOVE_LOOK, Lease: "scheduler", Candidate: "scheduler-1"})
				_, err = campaign.Recv()
			}
			if err == nil {
				t.Errorf("%s could campaign as the scheduler", caller.name)
			}
		}
	}

	response, err := skiffv1.NewObjectsClient(e.dialAs(e.CredentialsDir("controller-manager-1"), "apiserver-1")).Write(e.ctx, &skiffv1.WriteRequest{
		Fence:  &skiffv1.Fence{Lease: string(api.RoleControllerManager), Term: 1, Epoch: 1},
		Writes: []*skiffv1.Write{{Verb: skiffv1.Write_VERB_CREATE, Resource: api.ServiceAccounts.Name, Subresource: "token", Namespace: e.ns, Name: "victim"}},
	})
	must(t, err)
	if !strings.Contains(string(response.Results[0].GetError().GetStatus()), string(api.ReasonFenced)) {
		t.Errorf("asking for a token under a past fence gave %v", response.Results[0])
	}

	for nodelet, owns := range map[string]bool{"nodelet-1": false, "nodelet-2": true} {
		core := clientset(t, e.configOf(nodelet)).CoreV1()
		_, secretErr := core.Secrets(e.ns).Get(e.ctx, "victim", metav1.GetOptions{})
		_, nodeErr := core.Nodes().Create(e.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name: "by-" + nodelet, Annotations: map[string]string{api.AnnotationNodelet: "nodelet-2"},
		}}, metav1.CreateOptions{})
		for _, err := range []error{secretErr, nodeErr} {
			if owns && err != nil || !owns && !apierrors.IsForbidden(err) {
				t.Errorf("%s got %v", nodelet, err)
			}
		}
	}
}

func TestOnlyHealthAndVersionAreOpen(t *testing.T) {
	e := shared(t)
	loaded, err := pki.Load(e.CredentialsDir(pki.Admin))
	must(t, err)
	get := func(serverName, address, path string) string {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: loaded.Authority, ServerName: serverName}, DisableKeepAlives: true}
		response, err := (&http.Client{Transport: transport}).Get("https://" + address + path)
		must(t, err)
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return fmt.Sprint(path, " ", response.StatusCode)
	}
	for _, want := range []string{"/healthz 200", "/readyz 200", "/version 200", "/metrics 401", "/apis 401", "/openapi/v3 401"} {
		if got := get(pki.APIServerName, e.Process("apiserver-1").REST, strings.Fields(want)[0]); got != want {
			t.Errorf("REST: got %s, want %s", got, want)
		}
	}
	for _, process := range []string{"apiserver-1", "scheduler-1", "controller-manager-1", "nodelet-1", "gateway"} {
		for _, want := range []string{"/healthz 200", "/readyz 200", "/metrics 401", "/statusz 401", "/debug/pprof/ 401"} {
			if got := get(process, e.Process(process).Admin, strings.Fields(want)[0]); got != want {
				t.Errorf("%s: got %s, want %s", process, got, want)
			}
		}
	}
}
