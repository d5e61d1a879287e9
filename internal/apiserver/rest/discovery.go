package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver"
	"github.com/skiff-k8s/skiff/internal/kinds"
)

const mediaAggregated = mediaJSON + ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

// group is one API group. Its versions are in order of preference.
type group struct {
	name     string
	versions []string
	kinds    map[string][]*kinds.Kind
}

// groupsOf sorts a catalog into groups. Clients give an ambiguous name to the first
// group that has it, so core comes first and custom groups last.
func groupsOf(catalog *apiserver.Catalog) []*group {
	byName, custom := map[string]*group{}, map[string]int{}
	for _, kind := range catalog.All() {
		if byName[kind.Group] == nil {
			byName[kind.Group] = &group{name: kind.Group, kinds: map[string][]*kinds.Kind{}}
		}
		if kind.Custom {
			custom[kind.Group] = 1
		}
		g := byName[kind.Group]
		g.kinds[kind.Version] = append(g.kinds[kind.Version], kind)
	}
	for _, g := range byName {
		g.versions = slices.SortedFunc(maps.Keys(g.kinds), func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *group) int {
		return cmp.Or(cmp.Compare(custom[a.name], custom[b.name]), cmp.Compare(a.name, b.name))
	})
}

// kindsToDescribe returns the kinds even without a quorum. A client that got no discovery
// would never send its request, and so never be told why it cannot be answered.
func (req *request) kindsToDescribe() *apiserver.Catalog {
	ctx, cancel := context.WithTimeout(req.Context(), time.Second)
	defer cancel()
	catalog, _ := req.server.CurrentKinds(ctx)
	return catalog
}

func (d *door) serveDiscovery(req *request, path string) error {
	catalog := req.kindsToDescribe()
	groups := groupsOf(catalog)
	core, named := groups[:1], groups[1:]
	media := mediaJSON
	var document any
	switch aggregated := wantsAggregated(req.Header.Get("Accept")); {
	case path == "api" && aggregated:
		media, document = mediaAggregated, aggregate(catalog, core)
	case path == "apis" && aggregated:
		media, document = mediaAggregated, aggregate(catalog, named)
	case path == "api":
		document = metav1.APIVersions{
			TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: core[0].versions,
			ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{{ClientCIDR: "0.0.0.0/0", ServerAddress: req.Host}},
		}
	case path == "apis":
		list := metav1.APIGroupList{TypeMeta: v1Kind("APIGroupList")}
		for _, g := range named {
			list.Groups = append(list.Groups, g.plain())
		}
		document = list
	case path == "":
		document = rootPaths(groups)
	default:
		if document = describePath(catalog, groups, path); document == nil {
			return errNoSuchPath
		}
	}
	encoded, err := json.Marshal(document)
	if err != nil {
		return err
	}
	req.replyDocument(media, encoded)
	return nil
}

func wantsAggregated(accept string) bool {
	for offer := range strings.SplitSeq(strings.ReplaceAll(accept, " ", ""), ",") {
		if params := strings.Split(offer, ";"); params[0] == mediaJSON && slices.Contains(params, "v=v2") {
			return slices.Contains(params, "as=APIGroupDiscoveryList")
		}
	}
	return false
}

func v1Kind(kind string) metav1.TypeMeta { return metav1.TypeMeta{Kind: kind, APIVersion: "v1"} }

func (g *group) at(version string) schema.GroupVersion {
	return schema.GroupVersion{Group: g.name, Version: version}
}

func (g *group) plain() metav1.APIGroup {
	plain := metav1.APIGroup{Name: g.name}
	for _, v := range g.versions {
		plain.Versions = append(plain.Versions, metav1.GroupVersionForDiscovery{GroupVersion: g.at(v).String(), Version: v})
	}
	plain.PreferredVersion = plain.Versions[0]
	return plain
}

func rootPaths(groups []*group) metav1.RootPaths {
	paths := []string{"/api", "/apis", "/healthz", "/livez", "/metrics", "/openapi/v2", "/openapi/v3", "/readyz", "/version"}
	for _, g := range groups {
		for _, v := range g.versions {
			paths = append(paths, "/"+api.PathOf(g.at(v)))
		}
	}
	slices.Sort(paths)
	return metav1.RootPaths{Paths: paths}
}

// describePath returns the document of one group or one version, or nil.
func describePath(catalog *apiserver.Catalog, groups []*group, path string) any {
	for _, g := range groups {
		if path == "apis/"+g.name {
			plain := g.plain()
			plain.TypeMeta = v1Kind("APIGroup")
			return plain
		}
		for _, v := range g.versions {
			if path == api.PathOf(g.at(v)) {
				return resourceList(catalog, g.at(v), g.kinds[v])
			}
		}
	}
	return nil
}

func resourceList(catalog *apiserver.Catalog, gv schema.GroupVersion, served []*kinds.Kind) metav1.APIResourceList {
	list := metav1.APIResourceList{TypeMeta: v1Kind("APIResourceList"), GroupVersion: gv.String()}
	for _, kind := range served {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: kind.Plural, SingularName: singular(kind), Namespaced: kind.Namespaced, Kind: kind.Kind,
			Verbs: catalog.Verbs(kind), ShortNames: kind.ShortNames, Categories: kind.Categories,
		})
		for _, sub := range catalog.Subresources(kind) {
			body := cmp.Or(sub.Body, kind.Resource)
			resource := metav1.APIResource{Name: kind.Plural + "/" + sub.Name, Namespaced: kind.Namespaced, Kind: body.Kind, Verbs: sub.Verbs}
			if body.GroupVersion() != gv {
				resource.Group, resource.Version = body.Group, body.Version
			}
			list.APIResources = append(list.APIResources, resource)
		}
	}
	return list
}

func singular(kind *kinds.Kind) string { return cmp.Or(kind.Singular, strings.ToLower(kind.Kind)) }

// aggregate describes every resource of the groups in one document.
func aggregate(catalog *apiserver.Catalog, groups []*group) discoveryv2.APIGroupDiscoveryList {
	list := discoveryv2.APIGroupDiscoveryList{TypeMeta: metav1.TypeMeta{Kind: "APIGroupDiscoveryList", APIVersion: discoveryv2.SchemeGroupVersion.String()}}
	for _, g := range groups {
		item := discoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: g.name}}
		for _, v := range g.versions {
			described := discoveryv2.APIVersionDiscovery{Version: v, Freshness: discoveryv2.DiscoveryFreshnessCurrent}
			for _, kind := range g.kinds[v] {
				described.Resources = append(described.Resources, aggregateKind(catalog, kind))
			}
			item.Versions = append(item.Versions, described)
		}
		list.Items = append(list.Items, item)
	}
	return list
}

func aggregateKind(catalog *apiserver.Catalog, kind *kinds.Kind) discoveryv2.APIResourceDiscovery {
	described := discoveryv2.APIResourceDiscovery{
		Resource: kind.Plural, SingularResource: singular(kind), Scope: discoveryv2.ScopeCluster,
		ResponseKind: new(metav1.GroupVersionKind(kind.GroupVersionKind)),
		Verbs:        catalog.Verbs(kind), ShortNames: kind.ShortNames, Categories: kind.Categories,
	}
	if kind.Namespaced {
		described.Scope = discoveryv2.ScopeNamespace
	}
	for _, sub := range catalog.Subresources(kind) {
		body := cmp.Or(sub.Body, kind.Resource)
		described.Subresources = append(described.Subresources, discoveryv2.APISubresourceDiscovery{
			Subresource: sub.Name, ResponseKind: new(metav1.GroupVersionKind(body.GroupVersionKind)), Verbs: sub.Verbs,
		})
	}
	return described
}
