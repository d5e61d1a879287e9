package rest

import (
	"net/http"
	"reflect"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi3"
	"k8s.io/kube-openapi/pkg/util/proto"
)

func TestBothKindsOfDiscoveryAgree(t *testing.T) {
	define(newSession(t))
	var found [2]map[string]string
	for i, legacy := range []bool{false, true} {
		client := check(discovery.NewDiscoveryClientForConfig(served.config))
		client.UseLegacyDiscovery, found[i] = legacy, map[string]string{}
		_, lists, err := client.ServerGroupsAndResources()
		for _, list := range check(lists, err) {
			for _, r := range list.APIResources {
				found[i][list.GroupVersion+"/"+r.Name] = r.Kind + " " + r.Verbs.String()
			}
		}
	}
	if !reflect.DeepEqual(found[0], found[1]) || found[0]["apps/v1/deployments/scale"] != "Scale [get patch update]" {
		t.Errorf("aggregated:\n%v\nplain:\n%v", found[0], found[1])
	}
}

func TestClientsCanReadEveryOpenAPIDocument(t *testing.T) {
	s := newSession(t)
	define(s)
	client := check(discovery.NewDiscoveryClientForConfig(served.config))
	models := check(proto.NewOpenAPIData(check(client.OpenAPISchema())))
	for _, name := range []string{"io.k8s.api.apps.v1.Deployment", "io.k8s.api.events.v1.Event", "test.example." + s.namespace + ".v1.Kettle"} {
		if model, ok := models.LookupModel(name).(*proto.Kind); !ok || model.Fields["metadata"] == nil {
			t.Errorf("v2 has no usable %s", name)
		}
	}
	root := openapi3.NewRoot(client.OpenAPIV3())
	for _, gv := range check(root.GroupVersions()) {
		for name, schema := range check(root.GVSpec(gv)).Components.Schemas {
			if schema.Description == "" && schema.Extensions["x-kubernetes-preserve-unknown-fields"] == true {
				t.Errorf("%s has no schema: add its package to internal/apiserver/openapi/generate.sh", name)
			}
		}
	}
}

func TestUnchangedDiscoveryIsNotSentAgain(t *testing.T) {
	request := check(http.NewRequestWithContext(t.Context(), http.MethodGet, served.URL+"/api/v1", nil))
	for _, want := range []int{http.StatusOK, http.StatusNotModified} {
		response, err := served.admin.Do(request)
		check(0, err)
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("got %d, want %d", response.StatusCode, want)
		}
		request.Header.Set("If-None-Match", response.Header.Get("Etag"))
	}
}
