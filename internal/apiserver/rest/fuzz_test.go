package rest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FuzzRequest sends any request about a few objects through the door and the pipeline.
// None may panic or be answered with a 5xx, and what is said to be JSON must be JSON.
// Writes are dry runs, so each input meets the same objects.
func FuzzRequest(f *testing.F) {
	const pods, services = "/api/v1/namespaces/NS/pods", "/api/v1/namespaces/NS/services"
	const pod = "{metadata: {name: a}, spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 1}}, ports: [{containerPort: 80}]}]}}"
	const service = "{metadata: {name: a}, spec: {ports: [{port: 80, targetPort: http}]}}"
	s := newSession(f)
	define(s)
	s.run(step{"POST /api/v1/namespaces/NS/serviceaccounts", "metadata: {name: default}", 201, nil})
	seeds := [][2]string{
		{configMaps, "{metadata: {name: a}, data: {k: v}}"}, {pods, pod}, {services, service},
		{deployments, strings.Replace(deployment(""), "name: web", "name: a", 1)}, {kettles, kettle("a", "cups: 1, extras: [{name: milk}]")},
	}
	var paths []string
	for _, seed := range seeds {
		s.run(step{"POST " + seed[0], seed[1], 201, nil})
		paths = append(paths, seed[0], seed[0]+"/a", seed[0]+"/a/status", seed[0]+"/a/scale")
	}
	paths = append(paths, definitions, kettlesCRD, pods+"/a/binding", pods+"/a/resize", "/apis/batch/v1/namespaces/NS/cronjobs",
		"/apis/apps/v1/namespaces/NS/statefulsets", "/apis/autoscaling/v1/namespaces/NS/horizontalpodautoscalers")
	methods := []string{"POST " + mediaYAML, "PUT " + mediaYAML, "PATCH" + asApply, "PATCH" + asMerge, "PATCH" + asStrategic, "PATCH" + asJSONPatch,
		"POST " + mediaProtobuf, "PUT " + mediaJSON, "DELETE " + mediaJSON, "GET " + mediaJSON, "GET" + asTable}

	for i, seed := range seeds {
		at := uint8(4 * i)
		f.Add(uint8(0), at, "fieldValidation=Strict", []byte(s.expand(strings.Replace(seed[1], "name: a", "name: b", 1))))
		f.Add(uint8(1), at+1, "", []byte(s.expand(seed[1])))
		f.Add(uint8(2), at+1, "fieldManager=x&force=true", []byte(s.expand(seed[1])))
		f.Add(uint8(3), at+2, "", []byte(`{"status": {"conditions": [{"type": "Ready"}]}, "spec": {"replicas": null}}`))
		f.Add(uint8(4), at+1, "", []byte(`{"spec": {"$setElementOrder/containers": [{"name": "main"}], "containers": [{"name": "main", "$patch": "delete"}]}}`))
		f.Add(uint8(5), at+1, "", []byte(`[{"op": "move", "from": "/spec", "path": "/metadata/managedFields/0"}, {"op": "test", "path": "/a"}]`))
		f.Add(uint8(8), at+1, "", []byte(`{"gracePeriodSeconds": 1, "propagationPolicy": "Orphan"}`))
		f.Add(uint8(10), at, "limit=1&labelSelector=a+in+(b)&fieldSelector=metadata.name!%3Db", []byte{})
	}
	f.Add(uint8(0), uint8(4*len(seeds)), "", []byte(strings.ReplaceAll(kettleDefinition, "NS", "other")))
	f.Add(uint8(6), uint8(4), "", check(form{protobuf: true}.appendMessage(nil, corev1.SchemeGroupVersion.WithKind("Pod"),
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app"}}}})))

	f.Fuzz(func(t *testing.T, method, path uint8, rawQuery string, body []byte) {
		verb, media, _ := strings.Cut(methods[int(method)%len(methods)], " ")
		query, _ := url.ParseQuery(rawQuery) // as much as can be read, which is what the server takes
		query.Set("dryRun", metav1.DryRunAll)
		query.Del("watch")
		query.Del("timeout")
		request := httptest.NewRequestWithContext(t.Context(), verb, s.expand(paths[int(path)%len(paths)])+"?"+query.Encode(), bytes.NewReader(body))
		if request.Header.Set("Content-Type", media); verb == http.MethodGet {
			request.Header.Set("Accept", media)
		}
		request.TLS = served.adminState
		response := httptest.NewRecorder()
		served.Config.Handler.ServeHTTP(response, request)
		answer := response.Body.Bytes()
		if response.Code >= 500 && !bytes.Contains(answer, []byte("Too large resource version")) || !json.Valid(answer) {
			t.Errorf("%s %s: %d %s", verb, request.URL, response.Code, answer)
		}
	})
}
