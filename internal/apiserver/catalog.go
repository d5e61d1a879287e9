package apiserver

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds"
	"github.com/skiff-k8s/skiff/internal/store"
)

// Catalog is the kinds that are served at one moment. Once in use, it never changes.
type Catalog struct {
	all          []*kinds.Kind
	byName       map[string]*kinds.Kind
	byPath       map[schema.GroupVersionResource]*kinds.Kind
	subresources map[*kinds.Kind][]SubresourceInfo
	computed     map[*kinds.Kind]computed
	trackers     map[*kinds.Kind]lazyTracker
}

// SubresourceInfo describes one subresource to a door.
type SubresourceInfo struct {
	Name  string
	Body  *api.Resource
	Verbs []string
	// Stream, if set, takes over the HTTP request, as for pods/log.
	Stream StreamHandler
	// act, if set, answers a create in place of a plain write, as for pods/eviction.
	act action
}

// StreamHandler serves an authorized request. It returns an error only if it has written nothing.
type StreamHandler func(w http.ResponseWriter, r *http.Request, caller Caller, target Target) error

// action answers an authorized create. It may block, and make writes of its own.
type action func(ctx context.Context, caller Caller, write *Write) Result

// computed is a kind that is worked out on request, and never stored.
type computed struct {
	// list, if set, serves get and list. It may return more than the selector matches.
	list func(ctx context.Context, selector *Selector) ([]*store.Entry, error)
	// create, if set, serves create.
	create action
}

func newCatalog(all []*kinds.Kind) *Catalog {
	c := &Catalog{
		byName: map[string]*kinds.Kind{}, byPath: map[schema.GroupVersionResource]*kinds.Kind{},
		subresources: map[*kinds.Kind][]SubresourceInfo{}, computed: map[*kinds.Kind]computed{}, trackers: map[*kinds.Kind]lazyTracker{},
	}
	for _, kind := range all {
		c.add(kind)
	}
	return c
}

// add serves a kind. Of several versions of one resource, the first is the one that ByName finds.
func (c *Catalog) add(kind *kinds.Kind) {
	c.all = append(c.all, kind)
	c.byPath[kind.GroupVersion().WithResource(kind.Plural)] = kind
	if c.byName[kind.Name] == nil {
		c.byName[kind.Name] = kind
	}
	c.subresources[kind], c.trackers[kind] = ownSubresources(kind), newLazyTracker(kind)
}

func ownSubresources(kind *kinds.Kind) (all []SubresourceInfo) {
	for _, sub := range kind.Subresources {
		all = append(all, SubresourceInfo{Name: sub.Name, Body: sub.Body, Verbs: sub.Verbs})
	}
	return all
}

func (c *Catalog) addComputed(kind *kinds.Kind, how computed) {
	c.add(kind)
	c.computed[kind] = how
}

func (c *Catalog) addSubresource(of *api.Resource, sub SubresourceInfo) {
	kind := c.byName[of.Name]
	c.subresources[kind] = append(c.subresources[kind], sub)
}

// All returns every kind, in each of its versions.
func (c *Catalog) All() []*kinds.Kind { return c.all }

// Lookup finds a kind by its place in the REST API, or returns nil.
func (c *Catalog) Lookup(group, version, plural string) *kinds.Kind {
	return c.byPath[schema.GroupVersionResource{Group: group, Version: version, Resource: plural}]
}

// ByName finds a kind by its resource's name, such as "deployments.apps", or returns nil.
func (c *Catalog) ByName(resource string) *kinds.Kind { return c.byName[resource] }

// Subresources returns all of a kind's subresources.
func (c *Catalog) Subresources(kind *kinds.Kind) []SubresourceInfo {
	if all, served := c.subresources[kind]; served {
		return all
	}
	return ownSubresources(kind) // it was looked up before its definition changed
}

// Subresource returns one of a kind's subresources, or nil.
func (c *Catalog) Subresource(kind *kinds.Kind, name string) *SubresourceInfo {
	all := c.Subresources(kind)
	if i := slices.IndexFunc(all, func(sub SubresourceInfo) bool { return sub.Name == name }); i >= 0 {
		return &all[i]
	}
	return nil
}

var storedVerbs = []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}

// Verbs returns what can be done with a kind.
func (c *Catalog) Verbs(kind *kinds.Kind) []string {
	switch how, isComputed := c.computed[kind]; {
	case !isComputed:
		return storedVerbs
	case how.list != nil:
		return []string{"get", "list"}
	}
	return []string{"create"}
}

// everyKind is the target of a watch on all resources, as authorization sees it.
var everyKind = &kinds.Kind{Resource: &api.Resource{GroupVersionKind: schema.GroupVersionKind{Group: "*"}, Plural: "*", Name: api.EveryResource}}
