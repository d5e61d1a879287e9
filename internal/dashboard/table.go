package dashboard

// table is rows by key, and for each viewer the keys that changed since it last looked.
type table[T comparable] struct {
	rows   map[string]T
	unseen map[*viewer]map[string]struct{}
}

// delta is the rows that changed. One that is gone is nil.
type delta[T comparable] map[string]*T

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
	changes := make(delta[T], len(keys))
	if !known {
		for key, row := range t.rows {
			changes[key] = &row
		}
	}
	for key := range keys {
		changes[key] = nil
		if row, exists := t.rows[key]; exists {
			changes[key] = &row
		}
	}
	if t.unseen == nil {
		t.unseen = map[*viewer]map[string]struct{}{}
	}
	t.unseen[v] = map[string]struct{}{}
	return changes
}

func (t *table[T]) forget(v *viewer) { delete(t.unseen, v) }
