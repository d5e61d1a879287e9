// Package openapi describes the served kinds in OpenAPI v3 and v2, for kubectl explain,
// for clients that validate or merge, and for server-side apply.
//
// The schemas of built-in kinds are generated from their Go types and embedded as text.
// Nothing is read until it is asked for, and then only what the kinds in question refer to.
package openapi

//go:generate sh generate.sh

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/skiff-k8s/skiff/internal/api"
)

//go:embed schemas.json
var generated string

// builtIn returns the generated schemas by name. They are one to a line, so none is parsed or copied.
var builtIn = sync.OnceValue(func() map[string]string {
	byName := map[string]string{}
	for line := range strings.Lines(generated) {
		if name, text, ok := strings.Cut(line, `": `); ok {
			byName[name[1:]] = strings.TrimRight(text, ",\n")
		}
	}
	return byName
})

const (
	refPrefix     = "#/components/schemas/"
	metaPackage   = "io.k8s.apimachinery.pkg.apis.meta.v1."
	kindExtension = "x-kubernetes-group-version-kind"

	// ObjectMetaRef is how a custom schema refers to that of metadata.
	ObjectMetaRef = refPrefix + metaPackage + "ObjectMeta"
)

// Described is an object that brings its own schema.
type Described interface {
	// OpenAPISchema returns the schema of the whole object, as OpenAPI v3 JSON.
	OpenAPISchema() string
}

// schemas are the JSON texts of schemas, by name.
type schemas map[string]string

// add adds the named schema and all that it refers to. An empty text stands for the built-in one.
func (s schemas) add(name, text string) {
	if _, present := s[name]; present {
		return
	}
	if text == "" {
		if text = builtIn()[name]; text == "" {
			text = `{"type":"object","x-kubernetes-preserve-unknown-fields":true}`
		}
	}
	s[name] = text
	for _, after := range strings.Split(text, `"$ref":"`+refPrefix)[1:] {
		referred, _, _ := strings.Cut(after, `"`)
		s.add(referred, "")
	}
}

// addKind is add for the schema of a kind, by which clients find it.
func (s schemas) addKind(name, text string, kind schema.GroupVersionKind) {
	if s.add(name, text); !strings.HasPrefix(s[name], `{"`+kindExtension) {
		s[name] = fmt.Sprintf(`{%q:[{"group":%q,"kind":%q,"version":%q}],%s`, kindExtension, kind.Group, kind.Kind, kind.Version, s[name][1:])
	}
}

// addObject adds the schema of resource's objects, and returns its name.
func (s schemas) addObject(resource *api.Resource) string {
	name, text := schemaOf(resource)
	s.addKind(name, text, resource.GroupVersionKind)
	return name
}

// addList adds the schema of a list of resource's objects, and returns its name.
func (s schemas) addList(resource *api.Resource) string {
	item := s.addObject(resource)
	name, text := item+"List", ""
	if builtIn()[name] == "" {
		text = fmt.Sprintf(`{"type":"object","required":["items"],"properties":{"apiVersion":{"type":"string"},"kind":{"type":"string"},`+
			`"items":{"type":"array","items":{"$ref":%q}},"metadata":{"$ref":%q}}}`, refPrefix+item, refPrefix+metaPackage+"ListMeta")
	}
	s.addKind(name, text, resource.GroupVersion().WithKind(resource.Kind+"List"))
	return name
}

// schemaOf returns the name of resource's schema, and its text unless it is built in.
func schemaOf(resource *api.Resource) (name, text string) {
	obj := resource.New()
	if described, ok := obj.(Described); ok {
		text = described.OpenAPISchema()
	} else if model, ok := obj.(interface{ OpenAPIModelName() string }); ok && strings.HasSuffix(model.OpenAPIModelName(), "."+resource.Kind) {
		return model.OpenAPIModelName(), ""
	}
	labels := strings.Split(resource.Group, ".")
	slices.Reverse(labels)
	return strings.Join(append(labels, resource.Version, resource.Kind), "."), text
}

// Schemas returns the name of the schema of resource's objects, and it and those of its parts by name.
func Schemas(resource *api.Resource) (root string, parsed map[string]*spec.Schema, err error) {
	texts, parsed := schemas{}, map[string]*spec.Schema{}
	root = texts.addObject(resource)
	for name, text := range texts {
		parsed[name] = new(spec.Schema)
		if err := json.Unmarshal([]byte(text), parsed[name]); err != nil {
			return "", nil, fmt.Errorf("parse the schema %s: %w", name, err)
		}
	}
	return root, parsed, nil
}
