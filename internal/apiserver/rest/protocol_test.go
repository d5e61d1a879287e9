package rest

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/metadata"
	clientrest "k8s.io/client-go/rest"
)

func TestOnlyHealthAndVersionAreOpen(t *testing.T) {
	for path, want := range map[string]int{
		"/healthz": 200, "/livez": 200, "/readyz": 200, "/version": 200, "/": 401, "/metrics": 401, "/api": 401, "/apis/apps/v1": 401,
		"/openapi/v2": 401, "/openapi/v3": 401, "/api/v1/namespaces": 401, "/api/v1/gizmos": 401, "/healthz/../api/v1/secrets": 401,
	} {
		response, err := served.anonymous.Get(served.URL + path)
		check(0, err)
		body := string(check(io.ReadAll(response.Body)))
		if _ = response.Body.Close(); response.StatusCode != want || want == 401 && !strings.Contains(body, `"reason":"Unauthorized"`) {
			t.Errorf("%s: got %d %s, want %d", path, response.StatusCode, body, want)
		}
	}
}

func TestVerbsAndTheirRefusals(t *testing.T) {
	newSession(t).run(
		step{"POST " + configMaps, "{metadata: {name: a}, data: {k: v}}", 201, has(`{"kind":"ConfigMap","apiVersion":"v1","metadata":{"name":"a","namespace":"NS"`)},
		step{"POST " + configMaps, "metadata: {name: a}", 409, has(`"reason":"AlreadyExists"`)},
		step{"POST " + configMaps, "{kind: Secret, metadata: {name: b}}", 400, has("(Secret) does not match")},
		step{"POST " + configMaps, "{apiVersion: v2, metadata: {name: b}}", 400, has("(v2) does not match")},
		step{"POST " + configMaps, "metadata: {name: Bad_}", 422, has(`"field":"metadata.name"`)},
		step{"POST " + configMaps + " text/plain", "hello", 415, has("UnsupportedMediaType")},
		step{"POST " + configMaps + " " + mediaProtobuf, "hello", 400, has("must begin with")},
		step{"POST " + configMaps + "?dryRun=Some", "metadata: {name: b}", 422, has("CreateOptions")},
		step{"POST " + configMaps + "?dryRun=All", "metadata: {name: b}", 201, has(`"uid"`)},
		step{"GET " + configMaps + "/b", "", 404, has(`configmaps "b" not found`)},
		step{"POST " + configMaps + "/a", "{}", 405, nil},
		step{"POST /api/v1/configmaps", "metadata: {name: b}", 405, nil},
		step{"GET /api/v1/configmaps/a", "", 404, has("could not find the requested resource")},
		step{"PATCH /api/v1/namespaces/NS/pods/a/ephemeralcontainers" + asMerge, "{}", 404, has(`"details":{}`)},
		step{"DELETE /api/v1/namespaces/kube-node-lease", "", 403, has("may not be deleted")},
		step{"GET /api/v1/namespaces/NS/nodes", "", 404, nil},
		step{"GET " + configMaps + "/a/status", "", 404, nil},
		step{"GET /api/v1/namespaces/NS/status", "", 200, has(`"phase":"Active"`)},
		step{"GET " + configMaps + "/a text/html", "", 406, nil},
		step{"GET " + configMaps + "/a " + mediaYAML, "", 200, has("kind: ConfigMap\n")},
		step{"GET " + configMaps + "/a?pretty=true", "", 200, has("\n  \"kind\": \"ConfigMap\"")},
		step{"GET " + configMaps + "?fieldSelector=data.k%3Dv", "", 400, has("field label not supported")},
		step{"GET " + configMaps + "?limit=many", "", 400, nil},
		step{"GET " + configMaps + "?resourceVersion=x", "", 400, nil},
		step{"GET " + configMaps + "?resourceVersionMatch=Exact", "", 422, has("ListOptions")},
		step{"GET " + configMaps + "?continue=x", "", 400, has("invalid continue token")},
		step{"PUT " + configMaps + "/a", "metadata: {name: b}", 400, has("does not match the name on the URL")},
		step{"PUT " + configMaps + "/a", "metadata: {name: a, resourceVersion: '1'}", 409, has("the object has been modified")},
		step{"PUT " + configMaps + "/b", "metadata: {name: b}", 404, nil},
		step{"DELETE " + configMaps + "/a", "preconditions: {uid: other}", 409, nil},
		step{"DELETE " + configMaps + "/a?dryRun=All", "propagationPolicy: Background", 200, nil},
		step{"DELETE " + configMaps + "/a", "propagationPolicy: Sideways", 422, nil},
		step{"DELETE " + configMaps + "/a", "", 200, has(`"status":"Success"`, `"name":"a","kind":"configmaps"`)},
		step{"POST " + configMaps, "metadata: {name: c, labels: {go: 'yes'}}", 201, nil},
		step{"POST " + configMaps, "metadata: {name: d}", 201, nil},
		step{"DELETE " + configMaps + "?labelSelector=go", "", 200, has(`"kind":"ConfigMapList"`, `"name":"c"`, `!"name":"d"`)},
		step{"GET " + configMaps, "", 200, has(`"items":[{"metadata":{"name":"d"`, `!"name":"c"`)},
	)
}

func TestFieldValidation(t *testing.T) {
	const typo = "{metadata: {name: a}, Data: {k: v}}"
	newSession(t).run(
		step{"POST " + configMaps + "?fieldValidation=Strict", typo, 400, has(`strict decoding error: unknown field "Data"`)},
		step{"POST " + configMaps + "?fieldValidation=Strict", "metadata: {name: a}\ndata: {}\ndata: {}", 400, has(`key "data" already set`)},
		step{"POST " + configMaps + "?fieldValidation=Strict " + mediaJSON, `{"data": {}, "data": {}}`, 400, has(`duplicate field "data"`)},
		step{"POST " + configMaps + "?fieldValidation=Loose", typo, 422, nil},
		step{"POST " + configMaps + "?fieldValidation=Ignore&dryRun=All", typo, 201, has("!unknown field")},
		step{"POST " + configMaps, typo, 201, has(`299 - "unknown field "Data""`, `!"k"`)},
		step{"PATCH " + configMaps + "/a?fieldValidation=Strict" + asMerge, `{"date": 1}`, 422, has(`unknown field "date"`)},
		step{"PATCH " + configMaps + "/a?fieldValidation=Strict" + asStrategic, `{"data": {"k": "1", "k": "2"}}`, 422, has(`duplicate field "data.k"`)},
		step{"PATCH " + configMaps + "/a" + asJSONPatch, `[{"op": "add", "path": "/date", "value": 1}]`, 200, has(`299 - "unknown field "date""`)},
	)
}

func TestPatches(t *testing.T) {
	const web = "PATCH " + deployments + "/web"
	newSession(t).run(
		step{"POST " + deployments, deployment(""), 201, nil},
		step{web + asStrategic, `{"spec": {"template": {"spec": {"containers": [{"name": "side", "image": "side"}]}}}}`, 200, has(`"name":"side"`, `"name":"main"`)},
		step{web + asMerge, `{"spec": {"template": {"spec": {"containers": [{"name": "only", "image": "only"}]}}}}`, 200, has(`"name":"only"`, `!"name":"main"`)},
		step{web + asJSONPatch, `[{"op": "test", "path": "/kind", "value": "Deployment"}, {"op": "replace", "path": "/spec/replicas", "value": 4}]`, 200, has(`"replicas":4`)},
		step{web + asJSONPatch, `[{"op": "test", "path": "/spec/replicas", "value": 5}]`, 422, has("test")},
		step{web + asJSONPatch, `{"spec": {}}`, 400, has("must be a list")},
		step{web + asMerge, `[]`, 400, has("must be a JSON object")},
		step{web + asMerge, `{"spec": {"replicas": "two"}}`, 422, has("spec.replicas")},
		step{web + asMerge, `{"metadata": {"name": "other"}}`, 400, nil},
		step{web + asMerge, `{"metadata": {"resourceVersion": "1"}}`, 409, nil},
		step{web + asStrategic, `{"spec": {"template": {"spec": {"containers": [{"name": {}}, {"name": {}}]}}}}`, 400, nil},
		step{web + " " + mediaJSON, `{}`, 415, nil},
		step{web + "?force=true" + asMerge, `{}`, 422, has("PatchOptions")},
		step{web + "/scale" + asMerge, `{"spec": {"replicas": 2}}`, 200, has(`{"kind":"Scale","apiVersion":"autoscaling/v1"`, `"replicas":2`)},
		step{"GET " + deployments + "/web/scale" + asTable, "", 200, has(`"name":"Desired"`, `"cells":["web",2,0,`)},
		step{web + "/status" + asMerge, `{"spec": {"replicas": 9}, "status": {"replicas": 7}}`, 200, has(`"spec":{"replicas":2`, `"status":{"replicas":7`)},
	)
}

func TestServerSideApply(t *testing.T) {
	const web = "PATCH " + deployments + "/web"
	const scale = "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: web}, spec: {replicas: 6}}"
	s := newSession(t)
	first := s.run(
		step{web + asApply, deployment(""), 422, has("fieldManager")},
		step{web + "?fieldManager=a" + asApply, "metadata: {name: web}", 400, has(`must have "apps/v1" and "Deployment"`)},
		step{web + "?fieldManager=a" + asApply, deployment("replica: 1"), 400, has(".spec.replica: field not declared")},
		step{web + "/status?fieldManager=a" + asApply, deployment(""), 404, nil},
		step{web + "?fieldManager=a" + asApply, deployment("replicas: 1, paused: true"), 201, has(`"manager":"a","operation":"Apply"`, "!f:revisionHistoryLimit", "!before-first-apply")},
	)
	if again := s.run(step{web + "?fieldManager=a" + asApply, deployment("replicas: 1, paused: true"), 200, nil}); again != first {
		t.Errorf("the same apply moved the version from %v to %v", first, again)
	}
	s.run(
		step{web + "?fieldManager=a" + asApply, deployment("replicas: 1"), 200, has("!paused")},
		step{web + "?fieldManager=b" + asApply, deployment("replicas: 2"), 409, has(`conflict with "a": .spec.replicas`, `"reason":"FieldManagerConflict"`)},
		step{web + "/scale?fieldManager=scaler" + asApply, scale, 409, has(`conflict with "a"`)},
		step{web + "/scale?fieldManager=scaler&force=true" + asApply, scale, 200, has(`"kind":"Scale"`, `"replicas":6`)},
		step{web + "?fieldManager=a" + asApply, deployment("replicas: 1"), 409, has(`conflict with "scaler" with subresource "scale"`)},
		step{web + "/status?fieldManager=c" + asApply, "{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0}, status: {replicas: 3}}", 200,
			has(`"fieldsV1":{"f:status":{"f:replicas":{}}},"subresource":"status"`, `"spec":{"replicas":6`, `"status":{"replicas":3}`)},
		step{web + "?fieldManager=a" + asApply, strings.TrimSuffix(deployment(""), "}") + ", status: {replicas: 9}}", 200, has(`"spec":{"replicas":6`, `"status":{"replicas":3}`)},
		step{web + asMerge, `{"metadata": {"labels": {"x": "y"}}}`, 200, has(`"manager":"tester","operation":"Update"`, `"f:x":{}`)},
		step{web + asMerge, `{"metadata": {"managedFields": [{}]}}`, 200, has("!managedFields")},
	)
}

func TestKubectlTakesOverWhatItAppliedClientSide(t *testing.T) {
	applied := func(value string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: " + value + "}}"
	}
	newSession(t).run(
		step{"POST " + configMaps + "?fieldManager=kubectl-client-side-apply", `{data: {k: one}, metadata: {name: a, annotations: {
			kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"k":"one"}}'}}}`, 201, nil},
		step{"PATCH " + configMaps + "/a?fieldManager=helm" + asApply, applied("two"), 409, nil},
		step{"PATCH " + configMaps + "/a?fieldManager=kubectl" + asApply, applied("two"), 200, has(`"data":{"k":"two"}`, `!"one"`)},
	)
}

func TestWriteThatOnlyLeavesOutADefaultChangesNothing(t *testing.T) {
	s := newSession(t)
	const longAgo = `[{"op": "replace", "path": "/metadata/managedFields/0/time", "value": "2001-01-01T00:00:00Z"}]`
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: main, image: app, env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}}"
	apply := step{"PATCH /api/v1/namespaces/NS/pods/a?fieldManager=a" + asApply, pod, 201, nil}
	s.run(step{"POST /api/v1/namespaces/NS/serviceaccounts", "metadata: {name: default}", 201, nil}, apply)
	before := s.run(step{"PATCH /api/v1/namespaces/NS/pods/a" + asJSONPatch, longAgo, 200, nil})
	if apply.code = 200; s.run(apply) != before {
		t.Error("the version moved")
	}
}

func TestTablesPagesAndMetadata(t *testing.T) {
	s := newSession(t)
	for _, name := range []string{"a", "b", "c"} {
		s.run(step{"POST " + configMaps, "{data: {k: value}, metadata: {name: " + name + "}}", 201, nil})
	}
	page := s.run(step{"GET " + configMaps + "?limit=2" + asTable, "", 200,
		has(`"kind":"Table"`, `"remainingItemCount":1`, `{"name":"Data"`, `"cells":["b",1,`, `"kind":"PartialObjectMetadata"`, `!"value"`, `!["c"`)})
	s.run(
		step{"DELETE " + configMaps + "/c", "", 200, nil},
		step{"GET " + configMaps + "?limit=2&includeObject=Object&continue=" + page.Metadata.Continue + asTable, "", 200, has(`"cells":["c"`, `"k":"value"`, `!"continue"`)},
		step{"GET " + configMaps + "?resourceVersionMatch=Exact&resourceVersion=" + page.Metadata.ResourceVersion, "", 200, has(`"name":"c"`)},
		step{"GET " + configMaps + "/a?includeObject=None" + asTable, "", 200, has(`"object":null`)},
		step{"GET " + configMaps + "/a?includeObject=Some" + asTable, "", 400, nil},
		step{"GET " + configMaps + " application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io", "", 200, has(`"kind":"PartialObjectMetadataList"`, `"name":"b"`, `!"value"`)},
	)
	client := check(metadata.NewForConfig(served.config)).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(s.namespace)
	list, one := check(client.List(t.Context(), metav1.ListOptions{})), check(client.Get(t.Context(), "b", metav1.GetOptions{}))
	if len(list.Items) != 2 || list.Items[1].Name != "b" || one.ResourceVersion == "" || list.Items[1].ResourceVersion != one.ResourceVersion {
		t.Errorf("over protobuf, got the list %v and the object %v", list, one)
	}
}

func TestTypedClientInEachEncoding(t *testing.T) {
	for _, media := range []string{mediaProtobuf, mediaJSON} {
		ctx, config := t.Context(), clientrest.CopyConfig(served.config)
		config.ContentType, config.AcceptContentTypes = media, media
		client := check(coreclient.NewForConfig(config)).ConfigMaps(newSession(t).namespace)
		// Together these are longer than what is sent at a time.
		big := map[string]string{"k": strings.Repeat("é<", spillSize/4)}
		var made []*corev1.ConfigMap
		for range 3 {
			made = append(made, check(client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("a", len(made))}, Data: big}, metav1.CreateOptions{})))
		}
		for i, item := range check(client.List(ctx, metav1.ListOptions{})).Items[:3] {
			if item.ResourceVersion != made[i].ResourceVersion || item.Data["k"] != big["k"] {
				t.Errorf("%s: item %d is at %s, want %s, or lost its data", media, i, item.ResourceVersion, made[i].ResourceVersion)
			}
		}
		stream := check(client.Watch(ctx, metav1.ListOptions{
			SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
		}))
		if err := client.Delete(ctx, "a0", metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &made[1].UID}}); !apierrors.IsConflict(err) {
			t.Errorf("%s: a delete with another UID got %v", media, err)
		}
		check(0, client.Delete(ctx, "a0", metav1.DeleteOptions{}))
		var seen []string
		for event := range stream.ResultChan() {
			obj := event.Object.(*corev1.ConfigMap)
			if seen = append(seen, string(event.Type)+":"+obj.Name+obj.Annotations[metav1.InitialEventsAnnotationKey]); event.Type == watch.Deleted {
				break
			}
		}
		if stream.Stop(); fmt.Sprint(seen) != "[ADDED:a0 ADDED:a1 ADDED:a2 BOOKMARK:true DELETED:a0]" {
			t.Errorf("%s: the watch showed %v", media, seen)
		}
	}
}

func TestWatches(t *testing.T) {
	s := newSession(t)
	from := s.run(step{"POST " + configMaps, "metadata: {name: a, labels: {in: 'yes'}}", 201, nil}).Metadata.ResourceVersion
	s.run(
		step{"POST " + configMaps, "metadata: {name: b}", 201, nil},
		step{"PUT " + configMaps + "/a", "metadata: {name: a}", 200, nil},
		step{"GET " + configMaps + "?watch=true&sendInitialEvents=true", "", 422, has("resourceVersionMatch")},
	)
	const brief = "?timeoutSeconds=1&watch=1"
	for request, want := range map[string]string{
		configMaps + brief: "ADDED a, ADDED b",
		configMaps + brief + "&resourceVersion=" + from:                                   "ADDED b, MODIFIED a",
		configMaps + brief + "&labelSelector=in&resourceVersion=" + from:                  "DELETED a",
		configMaps + brief + "&sendInitialEvents=false&resourceVersionMatch=NotOlderThan": "",
		configMaps + brief + asTable:                                                      "ADDED 3 columns 1 row, ADDED 0 columns 1 row",
		"/api/v1/watch/namespaces/NS/configmaps/b?timeoutSeconds=1":                       "ADDED b",
	} {
		response := s.open("GET "+request, "")
		defer func() { // so that they all wait out their second together
			defer response.Body.Close()
			if got := describeEvents(response.Body); got != want {
				t.Errorf("%s: got %q, want %q", request, got, want)
			}
		}()
	}
}

func describeEvents(stream io.Reader) string {
	var seen []string
	for decoder := json.NewDecoder(stream); decoder.More(); {
		var event struct {
			Type   string
			Object struct {
				Metadata                struct{ Name string }
				ColumnDefinitions, Rows []any
			}
		}
		check(0, decoder.Decode(&event))
		about := event.Object.Metadata.Name
		if event.Object.Rows != nil {
			about = fmt.Sprintf("%d columns %d row", len(event.Object.ColumnDefinitions), len(event.Object.Rows))
		}
		seen = append(seen, event.Type+" "+about)
	}
	return strings.Join(seen, ", ")
}

func TestAliases(t *testing.T) {
	s := newSession(t)
	events := check(eventsclient.NewForConfig(served.config)).Events(s.namespace)
	check(events.Create(t.Context(), &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "e"}, EventTime: metav1.NowMicro(), ReportingController: "c", ReportingInstance: "c-1",
		Action: "Boil", Reason: "Thirst", Note: "tea", Type: "Normal", Regarding: corev1.ObjectReference{Namespace: s.namespace, Name: "pot"},
	}, metav1.CreateOptions{}))
	if list := check(events.List(t.Context(), metav1.ListOptions{FieldSelector: "regarding.name=pot"})); len(list.Items) != 1 || list.Items[0].Note != "tea" {
		t.Errorf("listed %v", list)
	}
	const v1, v2 = "/apis/autoscaling/v1/namespaces/NS/horizontalpodautoscalers", "/apis/autoscaling/v2/namespaces/NS/horizontalpodautoscalers"
	const hpa = "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 3, "
	s.run(
		step{"PATCH /apis/events.k8s.io/v1/namespaces/NS/events/e" + asStrategic, `{"note": "coffee"}`, 200, has(`"apiVersion":"events.k8s.io/v1"`, `"note":"coffee"`)},
		step{"GET /api/v1/namespaces/NS/events/e", "", 200, has(`"message":"coffee"`, `"involvedObject":{"namespace":"NS","name":"pot"}`)},
		step{"PATCH " + v1 + "/h?fieldManager=a" + asApply, hpa + "targetCPUUtilizationPercentage: 50}}", 201, has(`"targetCPUUtilizationPercentage":50`)},
		step{"PATCH " + v2 + "/h" + asJSONPatch, `[{"op": "add", "path": "/spec/metrics/-", "value":
			{"type": "Resource", "resource": {"name": "memory", "target": {"type": "Utilization", "averageUtilization": 10}}}}]`, 200, has(`"averageUtilization":50`)},
		step{"PUT " + v1 + "/h", hpa + "targetCPUUtilizationPercentage: 60}}", 200, nil},
		step{"PATCH " + v1 + "/h/status" + asMerge, `{"status": {"currentCPUUtilizationPercentage": 7}}`, 200, has(`"currentCPUUtilizationPercentage":7`)},
		step{"GET " + v2 + "/h", "", 200, has(`"averageUtilization":60`, `"averageUtilization":10`, `"averageUtilization":7`)},
		step{"GET " + v1, "", 200, has(`"kind":"HorizontalPodAutoscalerList","apiVersion":"autoscaling/v1"`, `"targetCPUUtilizationPercentage":60`)},
	)
}

func TestDeleteCollectionSparesWhatCameAfterItsList(t *testing.T) {
	s := newSession(t)
	var creating sync.WaitGroup
	for i := range 32 {
		creating.Go(func() {
			for j := range 64 {
				_ = s.open("POST "+configMaps, fmt.Sprintf("metadata: {name: m-%d-%d}", i, j)).Body.Close()
			}
		})
	}
	creating.Wait()
	last := step{"POST " + configMaps, "metadata: {name: z}", 201, nil}
	s.run(last)
	deleted := make(chan int)
	go func() {
		response := s.open("DELETE "+configMaps, "")
		_ = response.Body.Close()
		deleted <- response.StatusCode
	}()
	s.await("GET "+configMaps+"/m-0-0", 404)
	_ = s.open("DELETE "+configMaps+"/z", "").Body.Close()
	s.run(last)
	if status := <-deleted; status != 200 {
		t.Errorf("deleting the collection gave %d", status)
	}
	s.run(step{"GET " + configMaps + "/z", "", 200, nil})
}
