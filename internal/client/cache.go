package client

import (
	"context"
	"iter"
	"log/slog"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/daemon"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// warmInterval is how far a standby's cache may lag. Changes to one object within it
// are sent and decoded once.
const warmInterval = 250 * time.Millisecond

// Cache is a component's copy of the objects that it watches.
//
// All its resources arrive on one ordered stream, and Apply takes in whole runs of that
// stream, so between calls the cache is a state that the cluster really was in. If a
// pod is in it and the pod's owner is not, then the owner is gone, not merely late.
//
// Set it up with Watch, then call Start. From then on it belongs to one goroutine at a
// time, which calls Apply and reads the tables, so nothing needs a lock and nothing
// changes in the middle of a decision. Cached objects are shared and never change:
// copy one before changing it.
type Cache struct {
	client    *Client
	selectors []*skiffv1.Selector
	inbox     inbox
	synced    atomic.Bool

	tables     map[string]*table
	everything bool
	observers  []func(resource string, old, obj api.Object, version api.Version)
	version    api.Version
}

// NewCache returns a cache that watches nothing yet.
func NewCache(c *Client) *Cache {
	return &Cache{client: c, tables: map[string]*table{}, inbox: inbox{ready: make(chan struct{}, 1)}}
}

// WatchEverything adds every resource but Events, also those defined later. Objects
// that have no Table are kept as *metav1.PartialObjectMetadata. observe is called as
// a Table's OnChange is.
func (c *Cache) WatchEverything(observe func(resource string, old, obj api.Object, version api.Version)) {
	c.everything = true
	c.observers = append(c.observers, observe)
}

// Start follows the cluster, across apiservers, until ctx ends.
func (c *Cache) Start(ctx context.Context) {
	selectors := c.selectors
	if c.everything {
		selectors = append(selectors, &skiffv1.Selector{Resource: api.EveryResource})
	}
	go c.inbox.follow(ctx, c.client, selectors)
}

// Changed is signalled when Apply has something to do.
func (c *Cache) Changed() <-chan struct{} { return c.inbox.ready }

// Version is that of the state which the cache holds. It is zero until it holds one.
func (c *Cache) Version() api.Version { return c.version }

// Watches reports whether changes to resource reach the cache.
func (c *Cache) Watches(resource string) bool {
	return c.tables[resource] != nil || c.everything && resource != api.Events.Name
}

// Lookup returns an object of any resource, or nil.
func (c *Cache) Lookup(resource string, key api.Key) api.Object {
	if t := c.tables[resource]; t != nil {
		return t.objects[key.Namespace][key.Name]
	}
	return nil
}

// Objects yields each object with its resource's name: those of one namespace, or all if it is empty.
func (c *Cache) Objects(namespace string) iter.Seq2[string, api.Object] {
	return func(yield func(string, api.Object) bool) {
		for resource, t := range c.tables {
			for obj := range t.in(namespace) {
				if !yield(resource, obj) {
					return
				}
			}
		}
	}
}

// Report says whether the cache has been filled. It may be called from any goroutine.
func (c *Cache) Report(status *daemon.Status) {
	if !c.synced.Load() && status.NotReady == "" {
		status.NotReady = "filling its cache"
	}
}

// Reach has changes arrive as they happen, and applies them until the cache is at version or later.
func (c *Cache) Reach(ctx context.Context, version api.Version) error {
	c.inbox.setDigest(0)
	return c.reach(ctx, version)
}

func (c *Cache) reach(ctx context.Context, version api.Version) error {
	for c.Apply(); c.version == 0 || c.version < version; c.Apply() {
		select {
		case <-c.Changed():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// KeepWarm applies changes at a standby's pace until ctx ends.
func (c *Cache) KeepWarm(ctx context.Context) {
	c.inbox.setDigest(warmInterval)
	for ctx.Err() == nil && c.reach(ctx, c.version+1) == nil {
	}
}

// transition is one object's step from the cache's last state to its next.
type transition struct {
	table    *table
	old, obj api.Object
	version  api.Version
}

// Apply takes in all that has arrived: first into the tables and their indexes, then
// to the handlers, which therefore see the new state whole.
func (c *Cache) Apply() {
	arrived := c.inbox.take()
	if arrived.version == 0 {
		return
	}
	transitions := make([]transition, 0, len(arrived.changes))
	if arrived.snapshot {
		transitions = c.dropAllBut(arrived, transitions)
	}
	for _, change := range arrived.changes {
		transitions = c.tableOf(change.Resource).apply(change, transitions)
	}
	c.version = arrived.version
	c.synced.Store(true)
	for _, t := range transitions {
		for _, handle := range t.table.handlers {
			handle(t.old, t.obj, t.version)
		}
		for _, observe := range c.observers {
			observe(t.table.resource, t.old, t.obj, t.version)
		}
	}
}

// dropAllBut removes what a fresh snapshot lacks: it was deleted while nobody watched.
func (c *Cache) dropAllBut(snapshot arrivals, transitions []transition) []transition {
	for resource, obj := range c.Objects("") {
		if _, kept := snapshot.position[address{resource, api.KeyOf(obj)}]; !kept {
			transitions = append(transitions, c.tables[resource].replace(api.KeyOf(obj), obj, nil, snapshot.version))
		}
	}
	if c.version != 0 {
		slog.Info("refilled the cache", "objects", len(snapshot.changes), "gone", len(transitions))
	}
	return transitions
}

func (c *Cache) tableOf(resource string) *table {
	if c.tables[resource] == nil {
		c.tables[resource] = newTable(resource, func() api.Object { return &metav1.PartialObjectMetadata{} })
	}
	return c.tables[resource]
}
