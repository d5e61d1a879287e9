package apiserver

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/crd"
	"github.com/skiff-k8s/skiff/internal/store"
)

// Custom kinds rest on two invariants.
//
//  1. The catalog is a function of the definitions in the cache, and a request about a
//     custom kind takes a barrier before it is routed (CurrentKinds). So a definition
//     holds on every apiserver once its write is acknowledged.
//     TestDefinitionHoldsAtOnceOnEveryAPIServer guards this.
//  2. No object outlives its definition. A create commits only if the definition is still
//     the one that it saw, which was not being deleted; and a definition goes only after
//     a barrier has shown that it has no objects. TestNoObjectOutlivesItsDefinition guards this.

// customKinds is what the catalog was last built from.
type customKinds struct {
	mu      sync.Mutex
	builtIn *Catalog
	entries []*store.Entry
	byName  map[string]*customKind
}

type customKind struct {
	entry *store.Entry
	spec  []byte
	crd.Defined
}

var _ = extend(func(s *Server, catalog *Catalog) {
	catalog.add(crd.Kind)
	s.custom.builtIn = catalog
	s.tasks = append(s.tasks, s.followDefinitions)
})

// CurrentKinds is Kinds with every definition that any apiserver has acknowledged.
// If it cannot be sure of that, it returns Kinds beside the error.
func (s *Server) CurrentKinds(ctx context.Context) (*Catalog, error) {
	if err := s.store.Barrier(ctx); err != nil {
		return s.Kinds(), err
	}
	return s.CachedKinds(), nil
}

// CachedKinds is Kinds with every definition that this apiserver's cache has.
func (s *Server) CachedKinds() *Catalog {
	custom := &s.custom
	custom.mu.Lock()
	defer custom.mu.Unlock()
	entries := s.entriesOf(crd.Kind.Name)
	if slices.Equal(entries, custom.entries) {
		return s.Kinds()
	}
	previous, catalog, byName := s.Kinds(), custom.builtIn.clone(), map[string]*customKind{}
	for _, entry := range entries {
		kind, err := redefine(custom.byName[entry.Key.Name], entry)
		if err != nil {
			slog.Error("cannot serve a custom resource", "definition", entry.Key.Name, "error", err)
			continue
		}
		byName[entry.Key.Name] = kind
		catalog.byName[entry.Key.Name] = kind.Stored
		for _, served := range kind.Served {
			catalog.add(served)
			if kept := previous.trackers[served]; kept != nil {
				catalog.trackers[served] = kept
			}
		}
	}
	custom.entries, custom.byName = entries, byName
	s.catalog.Store(catalog)
	return catalog
}

func (s *Server) entriesOf(resource string) []*store.Entry {
	return slices.Collect(s.store.Snapshot(resource).Range(resource, "", api.Key{}))
}

// redefine returns the kinds of a definition, keeping the known ones if its spec is the same.
func redefine(known *customKind, entry *store.Entry) (*customKind, error) {
	if known != nil && known.entry == entry {
		return known, nil
	}
	var def crd.Definition
	if err := def.Unmarshal(entry.Body()); err != nil {
		return nil, err
	}
	spec, err := def.Spec.Marshal()
	if err != nil {
		return nil, err
	}
	if known != nil && bytes.Equal(known.spec, spec) {
		return &customKind{entry, known.spec, known.Defined}, nil
	}
	defined, err := crd.Define(&def)
	return &customKind{entry, spec, defined}, err
}

func (c *Catalog) clone() *Catalog {
	return &Catalog{
		all: slices.Clone(c.all), byName: maps.Clone(c.byName), byPath: maps.Clone(c.byPath),
		subresources: maps.Clone(c.subresources), computed: c.computed, trackers: maps.Clone(c.trackers),
	}
}

// requireOpenDefinition makes the create of a custom object conditional on its definition.
func (p *planner) requireOpenDefinition() error {
	if !p.Kind.Custom {
		return nil
	}
	definition := p.server.store.Get(crd.Kind.Name, api.Key{Name: p.Kind.Name})
	if definition == nil {
		return apierrors.NewNotFound(crd.Kind.GroupResource(), p.Kind.Name)
	}
	p.parents = append(p.parents, definition)
	meta, err := definition.Metadata()
	if err == nil && meta.DeletionTimestamp != nil {
		err = apierrors.NewForbidden(p.Kind.GroupResource(), p.key.Name, errors.New("create not allowed while custom resource definition is terminating"))
	}
	return err
}

// followDefinitions keeps the catalog fresh, and sees deleted definitions out.
func (s *Server) followDefinitions(ctx context.Context) {
	for ctx.Err() == nil {
		changes, _ := s.store.WatchFromNow(store.Interest{Resource: crd.Kind.Name})
		for err := error(nil); err == nil; _, _, err = changes.Take() {
			s.CachedKinds()
			var again <-chan time.Time
			if s.clearDefinitions(ctx) {
				again = time.After(250 * time.Millisecond)
			}
			select {
			case <-changes.Ready():
			case <-again:
			case <-ctx.Done():
				changes.Close()
				return
			}
		}
		changes.Close()
	}
}

// clearDefinitions has the Raft leader's apiserver empty and release the definitions that are
// being deleted. It reports whether any is still held, as by an object with a finalizer.
func (s *Server) clearDefinitions(ctx context.Context) (held bool) {
	for _, entry := range s.entriesOf(crd.Kind.Name) {
		meta, err := entry.Metadata()
		if err != nil || meta.DeletionTimestamp == nil || !slices.Contains(meta.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer) {
			continue
		}
		if held = true; !s.store.Raft().IsLeader {
			break
		}
		if err := s.clearDefinition(ctx, entry); err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) {
			slog.Warn("cannot delete a definition's objects", "definition", entry.Key.Name, "error", err)
		}
	}
	return held
}

func (s *Server) clearDefinition(ctx context.Context, entry *store.Entry) error {
	const actor = "definition-cleanup"
	catalog, err := s.CurrentKinds(ctx)
	if err != nil {
		return err
	}
	name := entry.Key.Name
	objects := s.entriesOf(name)
	if s.store.Get(crd.Kind.Name, entry.Key) != entry {
		return nil // the objects may be those of a successor
	}
	if kind := catalog.ByName(name); kind != nil {
		if _, err := s.deleteEach(ctx, s.self, Write{Target: Target{Kind: kind}, Actor: actor, Cause: entry.Version}, objects); err != nil {
			return err
		}
	}
	if err := s.store.Barrier(ctx); err != nil || len(s.entriesOf(name)) > 0 {
		return err
	}
	def, err := entry.Decode(crd.Kind.Resource)
	if err != nil {
		return err
	}
	def.SetFinalizers(slices.DeleteFunc(def.GetFinalizers(), func(name string) bool { return name == apiextensionsv1.CustomResourceCleanupFinalizer }))
	release := s.ownWrite(Update, crd.Kind.Resource, def)
	release.Actor, release.Cause = actor, entry.Version
	return s.Write(ctx, s.self, release)[0].Err
}
