package dashboard

// table is rows by key, and for each viewer the keys that changed since it last looked.
type table[T comparable] struct {
	rows   map[string]T
	unseen map[*viewer]map[string]struct{}
}

// delta is the rows that changed. It is a list, since a browser is slow to make an object with thousands of keys.
type delta[T comparable] []keyed[T]

// keyed is a row, or nil if it is gone.
type keyed[T comparable] struct {
	Key string `json:"key"`
	Row *T     `json:"row,omitempty"`
}

// put sets a row, or removes it if row is nil.
func (t *table[T]) put(key string, row *T) {
	switch old, had := t.rows[key]; {
	case row == nil && !had, row != nil && had && old == *row:
		return
	case row == nil:
		delete(t.rows, key)
	case t.rows == nil:
		t.rows = map[string]T{key: *row}
	default:
		t.rows[key] = *row
	}
	for _, keys := range t.unseen {
		keys[key] = struct{}{}
	}
}

func (t *table[T]) clear() {
	for key := range t.rows {
		t.put(key, nil)
	}
}

// take returns what v has not seen, which at first is every row.
func (t *table[T]) take(v *viewer) delta[T] {
	keys, known := t.unseen[v]
	changes := make(delta[T], 0, len(keys))
	if !known {
		for key, row := range t.rows {
			changes = append(changes, keyed[T]{key, &row})
		}
	}
	for key := range keys {
		change := keyed[T]{Key: key}
		if row, exists := t.rows[key]; exists {
			change.Row = &row
		}
		changes = append(changes, change)
	}
	if t.unseen == nil {
		t.unseen = map[*viewer]map[string]struct{}{}
	}
	t.unseen[v] = map[string]struct{}{}
	return changes
}

func (t *table[T]) forget(v *viewer) { delete(t.unseen, v) }
