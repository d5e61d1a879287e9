package openapi

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skiff-k8s/skiff/internal/version"
)

// node is an object in an OpenAPI document.
type node = map[string]any

var info = node{"title": "skiff", "version": version.Kubernetes}

// Index returns the list of v3 documents. Each one's hash changes when what it describes does.
func (a API) Index() ([]byte, error) {
	paths := node{}
	for path, resources := range a {
		hash := sha256.New()
		fmt.Fprintln(hash, version.Kubernetes, len(generated))
		for _, r := range resources {
			name, text := schemaOf(r.Resource)
			fmt.Fprintln(hash, r.Plural, r.Namespaced, r.Verbs, len(r.Subresources), name, text)
		}
		paths[path] = node{"serverRelativeURL": fmt.Sprintf("/openapi/v3/%s?hash=%X", path, hash.Sum(nil))}
	}
	return json.Marshal(node{"paths": paths})
}

// V3 returns the document of one group and version.
func (a API) V3(path string) ([]byte, error) {
	paths, texts := describe(a[path], operation.v3)
	components := make(map[string]json.RawMessage, len(texts))
	for name, text := range texts {
		components[name] = json.RawMessage(text)
	}
	return json.Marshal(node{"openapi": "3.0.0", "info": info, "paths": paths, "components": node{"schemas": components}})
}

// V2 returns the one document of all groups.
func (a API) V2() ([]byte, error) {
	paths, texts := describe(slices.Concat(slices.Collect(maps.Values(a))...), operation.v2)
	definitions := node{}
	for name, text := range texts {
		var schema node
		if err := json.Unmarshal([]byte(text), &schema); err != nil {
			return nil, fmt.Errorf("parse the schema %s: %w", name, err)
		}
		definitions[name] = toV2(schema)
	}
	return json.Marshal(node{"swagger": "2.0", "info": info, "paths": paths, "definitions": definitions})
}

// V2Protobuf returns V2 in the encoding that kubectl asks for.
func (a API) V2Protobuf() ([]byte, error) {
	text, err := a.V2()
	if err != nil {
		return nil, err
	}
	// The parser reads it as YAML, and one odd character in one custom schema would fail it for all.
	text = bytes.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text)
	document, err := openapiv2.ParseDocument(text)
	if err != nil {
		return nil, fmt.Errorf("convert OpenAPI v2 to protobuf: %w", err)
	}
	return proto.Marshal(document)
}

func describe(resources []Resource, tell func(operation) node) (map[string]node, schemas) {
	paths, texts := map[string]node{}, schemas{}
	for _, resource := range resources {
		for _, op := range resource.operations(texts) {
			told := tell(op)
			told["x-kubernetes-action"], told[kindExtension] = op.action, op.kind
			if paths[op.path] == nil {
				paths[op.path] = node{}
			}
			paths[op.path][op.method] = told
		}
	}
	return paths, texts
}

func (op operation) v3() node {
	content := func(name string, media ...string) node {
		byMedia := node{}
		for _, one := range media {
			byMedia[one] = node{"schema": node{"$ref": refPrefix + name}}
		}
		return byMedia
	}
	parameters := []node{}
	for _, name := range op.pathParameters() {
		parameters = append(parameters, node{"name": name, "in": "path", "required": true, "schema": node{"type": "string"}})
	}
	for _, p := range op.query {
		parameters = append(parameters, node{"name": p.name, "in": "query", "schema": node{"type": p.kind}})
	}
	told := node{"parameters": parameters, "responses": node{"200": node{"description": "OK", "content": content(op.returned, runtime.ContentTypeJSON)}}}
	if op.sent != "" {
		told["requestBody"] = node{"content": content(op.sent, op.consumes...)}
	}
	return told
}

const refPrefixV2 = "#/definitions/"

func (op operation) v2() node {
	parameters := []node{}
	for _, name := range op.pathParameters() {
		parameters = append(parameters, node{"name": name, "in": "path", "required": true, "type": "string"})
	}
	for _, p := range op.query {
		parameters = append(parameters, node{"name": p.name, "in": "query", "type": p.kind})
	}
	told := node{"responses": node{"200": node{"description": "OK", "schema": node{"$ref": refPrefixV2 + op.returned}}}}
	if op.sent != "" {
		parameters = append(parameters, node{"name": "body", "in": "body", "schema": node{"$ref": refPrefixV2 + op.sent}})
		told["consumes"] = op.consumes
	}
	told["parameters"] = parameters
	return told
}

// toV2 returns what OpenAPI v2 can say of a v3 schema. Where it cannot be exact it
// allows more, since a client refuses whatever the schema does not allow.
func toV2(v3 node) node {
	v2 := node{}
	for key, value := range v3 {
		switch key {
		case "allOf", "anyOf", "not", "nullable", "default", "example", "id", "$schema":
		case "oneOf":
			if v3["type"] == nil { // a quantity, or a number or a name
				v2["type"] = "string"
			}
		case "$ref":
			v2[key] = strings.Replace(fmt.Sprint(value), refPrefix, refPrefixV2, 1)
		case "items", "additionalProperties":
			if v2[key] = value; asNode(value) != nil {
				v2[key] = toV2(asNode(value))
			}
		case "properties":
			properties := node{}
			for name, property := range asNode(value) {
				properties[name] = toV2(asNode(property))
			}
			v2[key] = properties
		default:
			v2[key] = value
		}
	}
	if wrapped, _ := v3["allOf"].([]any); len(wrapped) == 1 && asNode(wrapped[0])["$ref"] != nil {
		v2["$ref"] = toV2(asNode(wrapped[0]))["$ref"]
	}
	if required, ok := v3["required"].([]any); ok {
		v2["required"] = slices.DeleteFunc(required, func(name any) bool {
			property := asNode(asNode(v3["properties"])[fmt.Sprint(name)])
			return property["nullable"] == true || property["default"] != nil && property["default"] != ""
		})
	}
	if v3["nullable"] == true || v3["x-kubernetes-preserve-unknown-fields"] == true || v3["type"] == "array" && v3["items"] == nil {
		for _, key := range []string{"type", "items", "properties", "additionalProperties", "required"} {
			delete(v2, key)
		}
	}
	return v2
}

func asNode(value any) node {
	object, _ := value.(node)
	return object
}
