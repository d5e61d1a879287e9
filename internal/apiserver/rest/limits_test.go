package rest

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/manifest"
)

func TestBodiesPastALimitAreRefused(t *testing.T) {
	nested := func(depth int) string {
		return `{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	laughs := "a0: &a0 [lol, lol]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	longAlias := "text: &text " + strings.Repeat("x", 1<<20) + "\nmany: [*text, *text, *text]"
	copies := "[" + strings.Repeat(`{"op": "copy", "from": "/metadata", "path": "/metadata/a"}, {"op": "copy", "from": "/metadata", "path": "/metadata/b"},`, 30)
	const test, a = `{"op": "test", "path": "/kind", "value": "ConfigMap"}`, "PATCH " + configMaps + "/a"
	newSession(t).run(
		step{"POST " + configMaps, "metadata: {name: a}", 201, nil},
		step{"POST " + configMaps, strings.Repeat(" ", manifest.MaxBytes+1), 413, nil},
		step{"POST " + deployments, strings.Replace(deployment(""), "image: app", "image: app, args: ["+strings.Repeat("x", 2<<20)+"]", 1), 413, has("the limit is")},
		step{"POST " + configMaps + " " + mediaJSON, nested(manifest.MaxDepth + 1), 400, has("nests more than")},
		step{"POST " + configMaps, "# YAML\n" + nested(manifest.MaxDepth+1), 400, has("nests more than")},
		step{"POST " + configMaps, nested(500_000), 400, nil},
		step{"POST " + configMaps, laughs, 413, has("aliases")},
		step{"POST " + configMaps, longAlias, 413, has("aliases")},
		step{"POST " + configMaps, "a: &a [*a]", 413, has("aliases")},
		step{a + "?fieldManager=x" + asApply, laughs, 413, has("aliases")},
		step{a + asMerge, nested(manifest.MaxDepth), 200, nil},
		step{a + asMerge, nested(manifest.MaxDepth + 1), 400, has("nests more than")},
		step{a + asJSONPatch, copies + test + "]", 422, has("exceeding the limit")},
		step{a + asJSONPatch, "[" + strings.Repeat(test+",", 10_000) + test + "]", 413, has("10001 operations")},
	)
}

func TestDeepDefinitionIsRefused(t *testing.T) {
	type props = apiextensionsv1.JSONSchemaProps
	s := newSession(t)
	for _, wrap := range []func(props) props{
		func(p props) props { return props{Not: &p} },
		func(p props) props { return props{AllOf: []props{p}} },
		func(p props) props { return props{AnyOf: []props{p}} },
		func(p props) props { return props{OneOf: []props{p}} },
		func(p props) props { return props{Properties: map[string]props{"x": p}} },
		func(p props) props { return props{PatternProperties: map[string]props{"x": p}} },
		func(p props) props { return props{Definitions: map[string]props{"x": p}} },
		func(p props) props {
			return props{Dependencies: apiextensionsv1.JSONSchemaDependencies{"x": {Schema: &p}}}
		},
		func(p props) props { return props{Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &p}} },
		func(p props) props {
			return props{Items: &apiextensionsv1.JSONSchemaPropsOrArray{JSONSchemas: []props{p}}}
		},
		func(p props) props { return props{AdditionalItems: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: &p}} },
		func(p props) props {
			return props{AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: &p}}
		},
	} {
		var schema props
		for range manifest.MaxDepth {
			schema = wrap(schema)
		}
		var def apiextensionsv1.CustomResourceDefinition
		def.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{{Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &schema}}}
		body := check(form{protobuf: true}.appendMessage(nil, apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), &def))
		s.run(step{"POST " + definitions + " " + mediaProtobuf, string(body), 400, has("nests more than")})
	}
}

func TestEnormousQuantityIsRefused(t *testing.T) {
	s := newSession(t)
	s.run(step{"POST /api/v1/nodes", "metadata: {name: NS}", 201, nil})
	for _, number := range []string{"1e999999999", "1E-999999999", "+.5e+1000", strings.Repeat("9", 100_000)} {
		node := `{"metadata": {"name": "b"}, "status": {"capacity": {"cpu": "` + number + `"}}}`
		capacity := appendField(appendField(nil, 1, "cpu"), 2, appendField(nil, 1, number))
		encoded := appendField(nil, 3, appendField(nil, 1, capacity))
		encoded = append(appendEnvelope(nil, api.Nodes.GroupVersionKind, len(encoded)), encoded...)
		s.run(
			step{"POST /api/v1/nodes " + mediaJSON, node, 400, has("an exponent of at most 3")},
			step{"POST /api/v1/nodes " + mediaProtobuf, string(encoded), 400, has("an exponent of at most 3")},
			step{"PATCH /api/v1/nodes/NS/status" + asMerge, node, 422, has("an exponent of at most 3")},
			step{"POST " + configMaps + "?dryRun=All " + mediaJSON, `{"metadata": {"name": "a"}, "data": {"k": "\u00e1234", "n": "` + number + `"}}`, 201, has("á234", `"`+number+`"`)},
		)
	}
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	const yaml, json = "metadata:\n  name: a\ndata:\n  k: |\n    café\n", `{"metadata": {"name": "a"}, "data": {"k": "café\n"}}`
	wide := func(text string) string {
		encoded := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(text)) {
			encoded = append(encoded, byte(unit), byte(unit>>8))
		}
		return string(encoded)
	}
	const asYAML = "POST " + configMaps + "?dryRun=All&fieldValidation=Strict"
	const asJSON = asYAML + " " + mediaJSON + "; charset=utf-8"
	right := has(`"data":{"k":"café\n"}`)
	newSession(t).run(
		step{asYAML, "\ufeff" + strings.ReplaceAll(yaml, "\n", "\r\n"), 201, right},
		step{asYAML, wide(yaml), 201, right},
		step{asYAML, "# a title\n---\n" + yaml + "---\n# no more\n", 201, right},
		step{asYAML, "---\n---\n" + yaml, 201, right},
		step{asYAML, "metadata: {name: a, labels: &base {k: v}}\ndata: {<<: *base, k: \"café\\n\"}", 201, right},
		step{asYAML, json, 201, right},
		step{asJSON, "\ufeff" + json + "\r\n", 201, right},
		step{asJSON, wide(json), 201, right},
		step{asJSON, strings.Replace(json, "é", "\xe9", 1), 400, has("UTF-8")},
		step{asJSON, "\ufeff" + strings.Replace(json, "é", "\xe9", 1), 400, has("UTF-8")},
		step{asYAML, strings.Replace(yaml, "é", "\xe9", 1), 400, has("UTF-8")},
		step{asYAML, yaml + "---\n" + yaml, 400, has("line 6 starts a second document")},
		step{asYAML, "metadata:\n\tname: a", 400, has("line 2", "a tab")},
		step{asJSON, "{\n\"data\": {},}", 400, has("JSON line 2")},
		step{asYAML, "metadata: {name: a}\ndata: {port: 80}", 400, has("data", "string")},
	)
}
