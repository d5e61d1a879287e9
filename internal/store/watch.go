package store

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// Interest picks changes by what is known without decoding them. An empty field picks all.
type Interest struct {
	// Resource may be api.EveryResource, less those in Except.
	Resource string
	Except   []string
	api.Key
	// Nodes picks objects that belong to one of them, before or after the change.
	Nodes []string
}

// Watcher queues the changes that one reader is interested in. The store never waits
// for it: if it falls further behind than the history is long, it is cut off.
type Watcher struct {
	cache         *cache
	subscriptions []*subscription
	ready         chan struct{}

	// The cache's lock guards the rest. Take needs only the read lock, having one caller.
	queue []*Change
	bytes int
	// last is the version of the last change that was queued or that the reader had.
	last api.Version
	err  error
}

// topic is a resource on one node, or on any if node is empty.
type topic struct{ resource, node string }

type subscription struct {
	watcher  *Watcher
	interest Interest
	topics   []topic
}

// watcherIndex finds the watchers of a change without asking the others.
type watcherIndex map[topic]map[*subscription]struct{}

// Watch returns the changes after a version. The caller must Close the watcher.
func (c *cache) Watch(after api.Version, interests ...Interest) (*Watcher, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	missed, err := c.since(after)
	if err != nil {
		return nil, err
	}
	w := c.watch(after, missed, interests)
	if len(missed) > 0 {
		// A fence may have moved meanwhile, and a new leader waits to hear that it is past that.
		w.nudge()
	}
	return w, nil
}

// WatchAll is Watch from the oldest change still kept, and returns where that is.
func (c *cache) WatchAll(interests ...Interest) (*Watcher, api.Version) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watch(c.floor, c.history, interests), c.floor
}

// WatchFromNow returns the present state of every resource, and the changes after it.
func (c *cache) WatchFromNow(interests ...Interest) (*Watcher, *Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot := c.snapshot(nil)
	return c.watch(snapshot.Version, nil, interests), snapshot
}

func (c *cache) watch(after api.Version, missed []*Change, interests []Interest) *Watcher {
	w := &Watcher{cache: c, ready: make(chan struct{}, 1), last: after}
	alone := watcherIndex{}
	for _, interest := range interests {
		s := &subscription{watcher: w, interest: interest}
		for _, node := range interest.Nodes {
			s.topics = append(s.topics, topic{interest.Resource, node})
		}
		if len(s.topics) == 0 {
			s.topics = []topic{{resource: interest.Resource}}
		}
		w.subscriptions = append(w.subscriptions, s)
		alone.add(s)
		c.watchers.add(s)
	}
	for _, change := range missed {
		alone.dispatch(change, 2*c.historyLimit())
	}
	return w
}

func (index watcherIndex) add(s *subscription) {
	for _, t := range s.topics {
		if index[t] == nil {
			index[t] = map[*subscription]struct{}{}
		}
		index[t][s] = struct{}{}
	}
}

// each visits every watcher at least once.
func (index watcherIndex) each(visit func(*Watcher)) {
	for _, subscriptions := range index {
		for s := range subscriptions {
			visit(s.watcher)
		}
	}
}

func (index watcherIndex) dispatch(change *Change, limit int) {
	index.publish(topic{resource: api.EveryResource}, change, limit)
	index.publish(topic{resource: change.Resource}, change, limit)
	if change.Node != "" {
		index.publish(topic{change.Resource, change.Node}, change, limit)
	}
	if before := change.Previous; before != nil && before.Node != "" && before.Node != change.Node {
		index.publish(topic{change.Resource, before.Node}, change, limit)
	}
}

func (index watcherIndex) publish(t topic, change *Change, limit int) {
	for s := range index[t] {
		w, wants := s.watcher, &s.interest
		if w.err != nil || change.Version <= w.last || slices.Contains(wants.Except, change.Resource) ||
			wants.Namespace != "" && wants.Namespace != change.Key.Namespace || wants.Name != "" && wants.Name != change.Key.Name {
			continue
		}
		if w.bytes += change.size(); w.bytes > limit {
			slowWatchers.Inc()
			w.cutOff(apierrors.NewResourceExpired("the watch fell too far behind"))
			continue
		}
		if w.queue, w.last = append(w.queue, change), change.Version; len(w.queue) == 1 {
			w.nudge()
		}
	}
}

func (w *Watcher) nudge() { timings.Signal(w.ready) }

func (w *Watcher) cutOff(why error) {
	w.queue, w.err = nil, why
	w.nudge()
}

// Ready is signalled when Take has something to tell.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

// Take returns the queued changes, and a version up to which there are no others.
func (w *Watcher) Take() (changes []*Change, upTo api.Version, err error) {
	w.cache.mu.RLock()
	defer w.cache.mu.RUnlock()
	changes, w.queue, w.bytes = w.queue, nil, 0
	return changes, max(versionAfter(w.cache.revision), w.last), w.err
}

// Close ends the watch.
func (w *Watcher) Close() {
	w.cache.mu.Lock()
	defer w.cache.mu.Unlock()
	for _, s := range w.subscriptions {
		for _, t := range s.topics {
			if delete(w.cache.watchers[t], s); len(w.cache.watchers[t]) == 0 {
				delete(w.cache.watchers, t)
			}
		}
	}
}
