package client

import (
	"iter"
	"log/slog"
	"maps"
	"slices"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// table holds the cached objects of one resource.
type table struct {
	resource string
	empty    func() api.Object
	trim     func(api.Object)
	// objects is keyed by namespace, then by name.
	objects  map[string]map[string]api.Object
	indexes  []func(key api.Key, old, obj api.Object)
	handlers []func(old, obj api.Object, version api.Version)
}

func newTable(resource string, empty func() api.Object) *table {
	return &table{resource: resource, empty: empty, trim: func(api.Object) {}, objects: map[string]map[string]api.Object{}}
}

func (t *table) apply(change *skiffv1.Change, transitions []transition) []transition {
	key, version := api.Key{Namespace: change.Namespace, Name: change.Name}, api.Version(change.Version)
	old := t.objects[key.Namespace][key.Name]
	var obj api.Object
	if change.Type != skiffv1.Change_TYPE_DELETED {
		if old != nil && api.VersionOf(old) == version {
			return transitions
		}
		obj = t.empty()
		if err := api.UnmarshalShared(obj, change.Body); err != nil {
			slog.Error("cannot decode an object", "resource", t.resource, "key", key, "error", err)
			return transitions
		}
		obj.SetResourceVersion(version.String())
		obj.SetManagedFields(nil) // an update that omits them keeps the stored ones
		t.trim(obj)
	}
	// A name that was deleted and taken again is two objects.
	if old != nil && (obj == nil || obj.GetUID() != old.GetUID()) {
		transitions, old = append(transitions, t.replace(key, old, nil, version)), nil
	}
	if obj != nil {
		transitions = append(transitions, t.replace(api.KeyOf(obj), old, obj, version))
	}
	return transitions
}

func (t *table) replace(key api.Key, old, obj api.Object, version api.Version) transition {
	if obj == nil {
		deleteNested(t.objects, key.Namespace, key.Name)
	} else {
		setNested(t.objects, key.Namespace, key.Name, obj)
	}
	for _, update := range t.indexes {
		update(key, old, obj)
	}
	return transition{t, old, obj, version}
}

func (t *table) in(namespace string) iter.Seq[api.Object] {
	if namespace != "" {
		return maps.Values(t.objects[namespace])
	}
	return func(yield func(api.Object) bool) {
		for _, byName := range t.objects {
			for _, obj := range byName {
				if !yield(obj) {
					return
				}
			}
		}
	}
}

// Table is the cached objects of one resource. Its iterators run in no fixed order.
type Table[T api.Object] struct {
	api.Type[T]
	table *table
}

// Watch adds a resource to a cache that has not been started, and returns its table.
// Callers that ask for the same resource share one table.
func Watch[T api.Object](c *Cache, resource api.Type[T]) Table[T] {
	return WatchSome(c, resource, Filter{})
}

// WatchSome is Watch for only the objects that filter picks. A resource's first filter stands.
func WatchSome[T api.Object](c *Cache, resource api.Type[T], filter Filter) Table[T] {
	if c.tables[resource.Name] == nil {
		c.tables[resource.Name] = newTable(resource.Name, resource.New)
		c.selectors = append(c.selectors, filter.selector(resource.Name))
	}
	return Table[T]{resource, c.tables[resource.Name]}
}

// Get returns the object, or nil.
func (t Table[T]) Get(key api.Key) T { return api.As[T](t.table.objects[key.Namespace][key.Name]) }

// All yields every object.
func (t Table[T]) All() iter.Seq[T] { return t.In("") }

// In yields the objects of one namespace.
func (t Table[T]) In(namespace string) iter.Seq[T] {
	return func(yield func(T) bool) {
		for obj := range t.table.in(namespace) {
			if !yield(obj.(T)) {
				return
			}
		}
	}
}

// Trim lets a component shrink each object before it is cached. All who share the table see
// the result. shrink may replace fields, but not write through them: see api.UnmarshalShared.
func (t Table[T]) Trim(shrink func(T)) { t.table.trim = func(obj api.Object) { shrink(obj.(T)) } }

// OnChange calls handle from Apply, on standbys too, for each object that differs from
// before: old is nil if it is new, obj is nil if it is gone, and otherwise both have the
// same UID. States in between may be skipped. version is that of the change.
func (t Table[T]) OnChange(handle func(old, obj T, version api.Version)) {
	t.table.handlers = append(t.table.handlers, func(old, obj api.Object, version api.Version) {
		handle(api.As[T](old), api.As[T](obj), version)
	})
}

// Index groups a table's objects by something other than their key.
type Index[K comparable, T api.Object] struct{ groups map[K]map[api.Key]T }

// IndexBy groups objects by what groupOf returns, leaving out those for which it is
// the zero value. Call it before the cache is started.
func IndexBy[K comparable, T api.Object](t Table[T], groupOf func(T) K) Index[K, T] {
	index := Index[K, T]{map[K]map[api.Key]T{}}
	t.table.indexes = append(t.table.indexes, func(key api.Key, old, obj api.Object) {
		var none, was, is K
		if old != nil {
			was = groupOf(old.(T))
		}
		if obj != nil {
			is = groupOf(obj.(T))
		}
		if was != none && was != is {
			deleteNested(index.groups, was, key)
		}
		if is != none {
			setNested(index.groups, is, key, obj.(T))
		}
	})
	return index
}

// IndexByEach is IndexBy for objects that are in several groups.
func IndexByEach[K comparable, T api.Object](t Table[T], groupsOf func(T) []K) Index[K, T] {
	index := Index[K, T]{map[K]map[api.Key]T{}}
	t.table.indexes = append(t.table.indexes, func(key api.Key, old, obj api.Object) {
		var groups []K
		if obj != nil {
			groups = groupsOf(obj.(T))
		}
		if old != nil {
			for _, group := range groupsOf(old.(T)) {
				if !slices.Contains(groups, group) {
					deleteNested(index.groups, group, key)
				}
			}
		}
		for _, group := range groups {
			setNested(index.groups, group, key, obj.(T))
		}
	})
	return index
}

// Get yields the objects in a group.
func (i Index[K, T]) Get(group K) iter.Seq[T] { return maps.Values(i.groups[group]) }

// Len counts the objects in a group.
func (i Index[K, T]) Len(group K) int { return len(i.groups[group]) }

func setNested[A, B comparable, V any](outer map[A]map[B]V, a A, b B, value V) {
	inner := outer[a]
	if inner == nil {
		inner = map[B]V{}
		outer[a] = inner
	}
	inner[b] = value
}

func deleteNested[A, B comparable, V any](outer map[A]map[B]V, a A, b B) {
	if delete(outer[a], b); len(outer[a]) == 0 {
		delete(outer, a)
	}
}
