package rest

import (
	"strings"
	"testing"
)

const (
	kettles     = "/apis/NS.example.test/v1/namespaces/NS/kettles"
	kettlesBeta = "/apis/NS.example.test/v1beta1/namespaces/NS/kettles"
	kettlesCRD  = definitions + "/kettles.NS.example.test"

	kettleDefinition = `
metadata: {name: kettles.NS.example.test}
spec:
  group: NS.example.test
  scope: Namespaced
  names: {kind: Kettle, plural: kettles, shortNames: [ktl], listKind: Kitchen}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.cups, statusReplicasPath: .status.poured}
      selectableFields: [{jsonPath: .spec.tea}]
      additionalPrinterColumns:
        - {name: Cups, type: integer, jsonPath: .spec.cups}
        - {name: Sugar, type: string, jsonPath: '.spec.extras[?(@.name=="sugar")].grams'}
        - {name: Room, type: string, jsonPath: .metadata.labels.room}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [cups]
              x-kubernetes-validations: [{rule: "self.tea != 'green' || self.cups < 5", message: too much green tea}]
              properties:
                cups: {type: integer, minimum: 0, maximum: 8}
                tea: {type: string, enum: [black, green], default: black}
                owner: {type: string, maxLength: 20, x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]}
                port: {x-kubernetes-int-or-string: true}
                note: {type: string, nullable: true, description: "☕ \x7f\x90"}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                inner: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
                extras:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items: {type: object, required: [name], properties: {name: {type: string}, grams: {type: number}}}
            status: {type: object, properties: {poured: {type: integer, maximum: 8}}}
    - {name: v1beta1, served: true, storage: false, deprecated: true, schema: *schema}
    - {name: v1alpha1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
`
)

func define(s *session) {
	s.Helper()
	s.run(step{"POST " + definitions, kettleDefinition, 201, has(`"type":"Established","status":"True"`, `"type":"NamesAccepted"`, `"storedVersions":["v1"]`)})
}

func kettle(name, spec string) string {
	return "{apiVersion: NS.example.test/v1, kind: Kettle, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

func TestCustomObjectsAreHeldToTheirSchema(t *testing.T) {
	s := newSession(t)
	define(s)
	for spec, want := range map[string]string{
		"tea: black":          "spec.cups: Required value",
		"cups: 9":             "less than or equal to 8",
		"cups: many":          "must be of type integer",
		"cups: 5, tea: green": "too much green tea",
		"cups: 1, extras: [{name: a}, {name: a}]": "spec.extras[1]: Duplicate value",
		"cups: 1, inner: {apiVersion: v1}":        "spec.inner.kind: Required value",
	} {
		s.run(step{"POST " + kettles, kettle("bad", spec), 422, has(want)})
	}
	const a = "PATCH " + kettles + "/a"
	s.run(
		step{"POST " + kettles + "?fieldValidation=Strict", "{metadata: {name: a, label: x}, spec: {cups: 1, lid: open}}", 400, has(`"metadata.label"`, `"spec.lid"`)},
		step{"POST " + kettles + " " + mediaProtobuf, protobufMagic, 415, nil},
		step{"POST " + kettles, kettle("a", "cups: 1, lid: open, owner: me, tea: null, note: null, free: {big: 9007199254740993}"), 201,
			has(`"spec":{"cups":1,"free":{"big":9007199254740993},"note":null,"owner":"me","tea":"black"}`, `unknown field "spec.lid"`, `"generation":1`)},
		step{a + asMerge, `{"spec": {"owner": "you"}}`, 422, has("is immutable")},
		step{a + asStrategic, `{}`, 415, nil},
		step{a + "/status" + asMerge, `{"status": {"poured": 9}}`, 422, has("status.poured")},
		step{a + "/status" + asMerge, `{"spec": {"cups": 7}, "status": {"poured": 1}}`, 200, has(`"cups":1`, `"poured":1`, `"generation":1`)},
		step{a + asMerge, `{"metadata": {"labels": {"room": "hall"}}, "status": null}`, 200, has(`"poured":1`, `"generation":1`)},
		step{a + "/scale" + asMerge, `{"spec": {"replicas": 9}}`, 422, nil},
		step{a + "/scale" + asMerge, `{"spec": {"replicas": 3}}`, 200, has(`"spec":{"replicas":3},"status":{"replicas":1}`)},
		step{a + "?fieldManager=x" + asApply, kettle("a", "cups: 4"), 409, has(`with subresource "scale"`, ".spec.cups")},
		step{a + "?fieldManager=x" + asApply, kettle("a", "extras: [{name: sugar, grams: 2.5}]"), 200, has(`"generation":3`)},
		step{a + "?fieldManager=y" + asApply, kettle("a", "extras: [{name: milk}]"), 200, has(`{"name":"milk"}`, `"name":"sugar"`)},
		step{"GET " + kettles + asTable, "", 200, has(`"cells":["a",3,"2.5","hall"]`)},
		step{"GET " + kettles + "?fieldSelector=spec.tea%3Dblack " + mediaProtobuf + "," + mediaJSON, "", 200, has(`{"kind":"Kitchen"`, `"items":[{"kind":"Kettle"`)},
		step{"GET " + kettles + "?fieldSelector=spec.tea%3Dgreen", "", 200, has(`"items":[]`)},
		step{"GET " + kettles + "/a " + mediaProtobuf, "", 406, nil},
	)
}

func TestVersionsShareObjectsAndOwners(t *testing.T) {
	s := newSession(t)
	define(s)
	beta := strings.Replace(kettle("a", "cups: 2"), "/v1", "/v1beta1", 1)
	s.run(
		step{"PATCH " + kettles + "/a?fieldManager=x" + asApply, kettle("a", "cups: 1"), 201, nil},
		step{"GET " + kettlesBeta + "/a", "", 200, has(`{"kind":"Kettle","apiVersion":"NS.example.test/v1beta1"`, `"cups":1`)},
		step{"PATCH " + kettlesBeta + "/a?fieldManager=y" + asApply, beta, 409, has(`conflict with "x"`)},
		step{"PATCH " + kettlesBeta + "/a?fieldManager=x" + asApply, beta, 200, has(`"cups":2`, "v1beta1 Kettle is deprecated")},
		step{"GET /apis/NS.example.test/v1alpha1/kettles", "", 404, nil},
		step{"GET /apis/NS.example.test", "", 200, has(`"preferredVersion":{"groupVersion":"NS.example.test/v1"`, "v1beta1", "!v1alpha1")},
		step{"PATCH " + kettlesCRD + asMerge, `{"spec": {"conversion": {"strategy": "Webhook",
			"webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://convert.example.test"}}}}}`, 200, has("skiff calls no webhooks")},
		step{"GET " + kettlesBeta + "/a", "", 404, nil},
	)
}

func TestChangedSchemaHoldsAtOnceButLocksNoObject(t *testing.T) {
	s := newSession(t)
	define(s)
	const properties = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties"
	s.run(
		step{"POST " + kettles, kettle("a", "cups: 8, note: hot"), 201, nil},
		step{"GET " + kettles, "", 200, has(`"note":"hot"`)},
		step{"PATCH " + kettlesCRD + asJSONPatch, `[{"op": "replace", "path": "` + properties + `/cups/maximum", "value": 4},
			{"op": "remove", "path": "` + properties + `/note"}, {"op": "add", "path": "` + properties + `/lid", "value": {"type": "string", "default": "shut"}}]`, 200, has(`"generation":2`)},
		step{"GET " + kettles, "", 200, has(`"lid":"shut"`, `!"note":"hot"`)},
		step{"GET /openapi/v3/apis/NS.example.test/v1", "", 200, has(`"default":"shut"`)},
		step{"POST " + kettles, kettle("b", "cups: 8"), 422, nil},
		step{"PATCH " + kettles + "/a" + asMerge, `{"spec": {"lid": "open"}}`, 200, nil},
		step{"PATCH " + kettles + "/a" + asMerge, `{"spec": {"cups": 7}}`, 422, nil},
	)
}

func TestMistakenDefinitions(t *testing.T) {
	s := newSession(t)
	for _, c := range [][3]string{
		{"name: kettles.", "name: pots.", "metadata.name"},
		{"group: NS.example.test", "group: metrics.k8s.io", "is reserved"},
		{"group: NS.example.test", "group: authorization.k8s.io", "is reserved"},
		{"storage: true", "storage: false", "exactly one version marked as storage"},
		{"cups: {type: integer,", "cups: {", "must not be empty for specified object fields"},
		{"self.cups < 5", "self.mugs < 5", "undefined field 'mugs'"},
		{"default: black", "default: mint", "Unsupported value"},
		{"jsonPath: .spec.cups}", "jsonPath: '.spec.cups['}", "additionalPrinterColumns[0].jsonPath"},
	} {
		s.run(step{"POST " + definitions, strings.Replace(kettleDefinition, c[0], c[1], 1), 422, has(c[2])})
	}
	define(s)
	s.run(
		step{"POST " + definitions, kettleDefinition, 409, has("AlreadyExists")},
		step{"POST " + definitions, strings.NewReplacer("kettles", "pots", "Kettle", "Pot", "Kitchen", "Pots").Replace(kettleDefinition), 422, has("spec.names.shortNames[0]", "already in use")},
		step{"PATCH " + kettlesCRD + asMerge, `{"spec": {"scope": "Cluster"}}`, 422, has("immutable")},
		step{"PATCH " + kettlesCRD + "/status" + asMerge, `{"status": {"storedVersions": ["v9"]}}`, 422, has("storedVersions")},
	)
}

func TestDefinitionGoesAfterItsObjects(t *testing.T) {
	s := newSession(t)
	define(s)
	s.run(step{"POST " + kettles, kettle("a", "cups: 1"), 201, nil}, step{"POST " + kettles, kettle("held, finalizers: [example.test/hold]", "cups: 1"), 201, nil})
	stream := s.open("GET "+kettles+"?watch=true&fieldSelector=metadata.name%3Da", "")
	defer stream.Body.Close()
	s.run(step{"DELETE " + kettlesCRD, "", 200, has(`"type":"Terminating"`)})
	s.await("GET "+kettles+"/a", 404)
	s.run(
		step{"POST " + kettles, kettle("b", "cups: 1"), 403, has("is terminating")},
		step{"GET " + kettlesCRD, "", 200, nil},
		step{"PATCH " + kettles + "/held" + asMerge, `{"metadata": {"finalizers": null}}`, 200, nil},
	)
	s.await("GET "+kettlesCRD, 404)
	s.run(step{"GET " + kettles, "", 404, nil}, step{"GET /apis", "", 200, has("!NS.example.test")})
	if got := describeEvents(stream.Body); got != "ADDED a, DELETED a" {
		t.Errorf("the watch showed %q before it ended", got)
	}
}
