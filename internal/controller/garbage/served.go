package garbage

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/kinds"
)

type definition = apiextensionsv1.CustomResourceDefinition

var definitions = api.Define[definition](apiextensionsv1.SchemeGroupVersion, "CustomResourceDefinition", "customresourcedefinitions", api.ClusterWide)

// builtInKinds leaves out Events, which the cache lacks.
func builtInKinds() map[schema.GroupKind]api.Scope {
	scopes := map[schema.GroupKind]api.Scope{definitions.GroupKind(): api.ClusterWide}
	for _, kind := range kinds.BuiltIn() {
		if kind.Kind != api.Events.Kind {
			scopes[kind.GroupKind()] = api.Scope(kind.Namespaced)
		}
	}
	return scopes
}

// watchKinds returns a graph's scopeOf, which follows the custom kinds as they come and go.
func watchKinds(cache *client.Cache) func(schema.GroupKind) (api.Scope, bool) {
	builtIn, table := builtInKinds(), client.Watch(cache, definitions)
	table.Trim(func(def *definition) { def.Spec.Versions = nil }) // Schemas can run to megabytes.
	custom := client.IndexBy(table, func(def *definition) schema.GroupKind {
		return schema.GroupKind{Group: def.Spec.Group, Kind: def.Spec.Names.Kind}
	})
	return func(kind schema.GroupKind) (api.Scope, bool) {
		for def := range custom.Get(kind) {
			return def.Spec.Scope == apiextensionsv1.NamespaceScoped, true
		}
		scope, served := builtIn[kind]
		return scope, served
	}
}
