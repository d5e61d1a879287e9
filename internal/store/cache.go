package store

import (
	"context"
	"fmt"
	"iter"
	"sort"
	"sync"
	"time"

	"github.com/google/btree"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
)

const (
	// The history may use minHistoryBytes, or half as much as the objects if that is more.
	minHistoryBytes = 32 << 20
	maxHistoryAge   = 15 * time.Minute
)

// cache is the whole keyspace as of one etcd revision, and the changes that led to it.
//
// A watch must miss nothing and repeat nothing, wherever it resumes. That holds because:
//
//  1. Changes are applied a whole revision at a time, in etcd's order, under one lock.
//  2. history has every change after floor, with no gap. A watch from before floor is
//     refused, and the cache never guesses.
//  3. A watcher is given the history and registered under that same lock, so each
//     change reaches it by exactly one of the two ways.
//
// TestWatchResumesFromEveryVersion guards this.
type cache struct {
	mu sync.RWMutex
	contents
	history      []*Change
	historyBytes int
	floor        api.Version
	// applied counts the changes since the process started, by resource.
	applied map[string]int
	// advanced is closed and replaced when revision rises.
	advanced chan struct{}
	watchers watcherIndex
}

// contents is what etcd holds at one revision.
type contents struct {
	revision int64
	objects  map[string]*btree.BTreeG[*Entry]
	// changed has the version of each resource's last change, if that came after loaded.
	changed map[string]api.Version
	loaded  api.Version
	count   int
	bytes   int
	fences  map[string]Fence
	claims  map[string]struct{}
}

func newContents(revision int64) contents {
	return contents{
		revision: revision, loaded: versionAfter(revision), objects: map[string]*btree.BTreeG[*Entry]{},
		changed: map[string]api.Version{}, fences: map[string]Fence{}, claims: map[string]struct{}{},
	}
}

func newCache() *cache {
	return &cache{contents: newContents(0), applied: map[string]int{}, advanced: make(chan struct{}), watchers: watcherIndex{}}
}

func newTree() *btree.BTreeG[*Entry] {
	return btree.NewG(32, func(a, b *Entry) bool { return a.Key.Compare(b.Key) < 0 })
}

// put stores or removes an object, and returns the change.
func (c *contents) put(entry *Entry, deleted bool) *Change {
	tree := c.objects[entry.Resource]
	if tree == nil {
		tree = newTree()
		c.objects[entry.Resource] = tree
	}
	c.changed[entry.Resource] = entry.Version
	change := &Change{Entry: entry, Deleted: deleted}
	if deleted {
		change.Previous, _ = tree.Delete(entry)
	} else {
		change.Previous, _ = tree.ReplaceOrInsert(entry)
		c.count, c.bytes = c.count+1, c.bytes+entry.size()
	}
	if previous := change.Previous; previous != nil {
		c.count, c.bytes = c.count-1, c.bytes-previous.size()
		previous.forget()
		if deleted && entry.BodySize() == 0 {
			entry.body = previous.body
		}
	}
	return change
}

func (c *cache) historyLimit() int { return max(minHistoryBytes, c.bytes/2) }

// remember adds to the history. The caller holds the lock.
func (c *cache) remember(change *Change) {
	c.history = append(c.history, change)
	c.historyBytes += change.size()
	c.applied[change.Resource]++
}

// trimHistory drops what is too old or too much. The caller holds the lock.
func (c *cache) trimHistory() {
	if len(c.history) == 0 {
		return
	}
	tooOld := c.history[len(c.history)-1].Written().Add(-maxHistoryAge)
	for len(c.history) > 1 && (c.historyBytes > c.historyLimit() || c.history[0].Written().Before(tooOld)) {
		c.floor, c.historyBytes = c.history[0].Version, c.historyBytes-c.history[0].size()
		c.history[0] = nil
		c.history = c.history[1:]
	}
}

// since returns the changes after version. The caller holds the lock while it uses them.
func (c *cache) since(version api.Version) ([]*Change, error) {
	if version < c.floor {
		return nil, apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", version, c.floor))
	}
	return c.history[sort.Search(len(c.history), func(i int) bool { return c.history[i].Version > version }):], nil
}

// advanceTo publishes a revision. The caller holds the lock.
func (c *cache) advanceTo(revision int64) {
	c.revision = revision
	close(c.advanced)
	c.advanced = make(chan struct{})
}

// reach waits until the cache has applied revision.
func (c *cache) reach(ctx context.Context, revision int64) error {
	for {
		c.mu.RLock()
		reached, advanced := c.revision >= revision, c.advanced
		c.mu.RUnlock()
		if reached {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Reach waits until the cache shows the change at version.
func (c *cache) Reach(ctx context.Context, version api.Version) error {
	return c.reach(ctx, revisionOf(version))
}

// Version is that of the state which the cache holds.
func (c *cache) Version() api.Version {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return versionAfter(c.revision)
}

// Applied counts the changes that this process has seen, to all resources but one.
func (c *cache) Applied(except string) (count int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, changes := range c.applied {
		count += changes
	}
	return count - c.applied[except]
}

// LastChange returns a version that rises whenever one of a resource's objects changes.
func (c *cache) LastChange(resource string) api.Version {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return max(c.changed[resource], c.loaded)
}

// Get returns an object from the cache, or nil.
func (c *cache) Get(resource string, key api.Key) *Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	tree := c.objects[resource]
	if tree == nil {
		return nil
	}
	entry, _ := tree.Get(&Entry{Key: key})
	return entry
}

// Fence returns the current fence of a lease. Its term is zero if nobody has ever led.
func (c *cache) Fence(lease string) Fence {
	c.mu.RLock()
	defer c.mu.RUnlock()
	fence := c.fences[lease]
	fence.Lease = lease
	return fence
}

// Claimed reports whether some object holds a claim.
func (c *cache) Claimed(claim string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, held := c.claims[claim]
	return held
}

// Snapshot is the objects as they were at one version. Reading it holds up no writer.
type Snapshot struct {
	Version api.Version
	objects map[string]*btree.BTreeG[*Entry]
}

// Snapshot returns the present state of the given resources, or of all if none is given.
func (c *cache) Snapshot(resources ...string) *Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.snapshot(resources)
}

// snapshot needs the write lock: cloning a tree marks it, so that it is copied as it changes.
func (c *cache) snapshot(resources []string) *Snapshot {
	snapshot := &Snapshot{Version: versionAfter(c.revision), objects: map[string]*btree.BTreeG[*Entry]{}}
	for _, resource := range resources {
		snapshot.objects[resource] = newTree()
	}
	for resource, tree := range c.objects {
		if len(resources) == 0 || snapshot.objects[resource] != nil {
			snapshot.objects[resource] = tree.Clone()
		}
	}
	return snapshot
}

// SnapshotAt returns one resource as it was at an earlier version, by undoing its history.
func (c *cache) SnapshotAt(resource string, version api.Version) (*Snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes, err := c.since(version)
	if err != nil {
		return nil, err
	}
	snapshot := c.snapshot([]string{resource})
	snapshot.Version = version
	for i := len(changes) - 1; i >= 0; i-- {
		switch change := changes[i]; {
		case change.Resource != resource:
		case change.Previous == nil:
			snapshot.objects[resource].Delete(change.Entry)
		default:
			snapshot.objects[resource].ReplaceOrInsert(change.Previous)
		}
	}
	return snapshot, nil
}

// Resources yields the name of each resource in the snapshot, and how many objects it has.
func (s *Snapshot) Resources() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for resource, tree := range s.objects {
			if !yield(resource, tree.Len()) {
				return
			}
		}
	}
}

// Range yields a resource's objects in key order, starting at from: those of one
// namespace, or of all if it is empty.
func (s *Snapshot) Range(resource, namespace string, from api.Key) iter.Seq[*Entry] {
	if from.Namespace < namespace {
		from = api.Key{Namespace: namespace}
	}
	return func(yield func(*Entry) bool) {
		if tree := s.objects[resource]; tree != nil {
			tree.AscendGreaterOrEqual(&Entry{Key: from}, func(entry *Entry) bool {
				return (namespace == "" || entry.Key.Namespace == namespace) && yield(entry)
			})
		}
	}
}
