// Package check collects what is wrong with an object, field by field.
//
// Nearly every object is valid, so the valid case must be cheap: a Field lives on the
// stack and becomes a path only when there is a problem to report, and formats are
// recognised without regular expressions. TestValidInputAllocatesNothing guards this.
package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Field is a place in the object being checked.
type Field struct {
	// report is a function because a pointer to the list would move Fields to the heap.
	report func(*field.Error)
	parent *Field
	step   step
	name   string
	index  int
}

// step says how a Field is reached from its parent.
type step uint8

const (
	byName step = iota
	byIndex
	byKey
)

// Root is the object itself. Problems with any of its fields are appended to problems.
func Root(problems *field.ErrorList) *Field {
	return &Field{report: func(problem *field.Error) { *problems = append(*problems, problem) }}
}

// Child is the field of f with this name.
func (f *Field) Child(name string) *Field {
	return &Field{report: f.report, parent: f, name: name}
}

// Index is an item of the list f.
func (f *Field) Index(index int) *Field {
	return &Field{report: f.report, parent: f, step: byIndex, index: index}
}

// Key is an entry of the map f.
func (f *Field) Key(key string) *Field {
	return &Field{report: f.report, parent: f, step: byKey, name: key}
}

// Path is f as the library's checks take it. It copies the names, since sharing
// them would move every Field to the heap.
func (f *Field) Path() *field.Path {
	switch {
	case f.parent == nil:
		return nil
	case f.step == byIndex:
		return f.parent.Path().Index(f.index)
	case f.step == byKey:
		return f.parent.Path().Key(strings.Clone(f.name))
	default:
		return f.parent.Path().Child(strings.Clone(f.name))
	}
}

// Add reports problems that already have their paths.
func (f *Field) Add(problems ...*field.Error) {
	for _, problem := range problems {
		f.report(problem)
	}
}

// Required reports that f is missing.
func (f *Field) Required(detail string) { f.Add(field.Required(f.Path(), detail)) }

// Invalid reports that f has a wrong value.
func (f *Field) Invalid(value any, detail string) { f.Add(field.Invalid(f.Path(), value, detail)) }

// Forbidden reports that f may not be set here.
func (f *Field) Forbidden(detail string) { f.Add(field.Forbidden(f.Path(), detail)) }

// Duplicate reports that f repeats a value that must be unique.
func (f *Field) Duplicate(value any) { f.Add(field.Duplicate(f.Path(), value)) }

// NotFound reports that f refers to something that is not there.
func (f *Field) NotFound(value any) { f.Add(field.NotFound(f.Path(), value)) }

// MaxBytes checks a size.
func (f *Field) MaxBytes(size, limit int) {
	if size > limit {
		f.Add(field.TooLong(f.Path(), "", limit))
	}
}

// MaxItems checks the length of a list.
func (f *Field) MaxItems(count, limit int) {
	if count > limit {
		f.Add(field.TooMany(f.Path(), count, limit))
	}
}

// Present reports a missing value, and returns whether there is one.
func (f *Field) Present(value string) bool {
	if value == "" {
		f.Required("")
	}
	return value != ""
}

// Immutable reports that f was changed, unless it is unchanged.
func (f *Field) Immutable(value any, unchanged bool) {
	if !unchanged {
		f.Invalid(value, "field is immutable")
	}
}

// OneOf checks that value is among those supported.
func OneOf[T ~string](f *Field, value T, supported ...T) {
	if slices.Contains(supported, value) {
		return
	}
	f.Add(field.NotSupported(f.Path(), string(value), slices.Clone(supported)))
}

// RequiredOneOf is OneOf for a value whose absence is reported as such.
func RequiredOneOf[T ~string](f *Field, value T, supported ...T) {
	if f.Present(string(value)) {
		OneOf(f, value, supported...)
	}
}

// OptionalOneOf is OneOf for a value that may be left out.
func OptionalOneOf[T ~string](f *Field, value *T, supported ...T) {
	if value != nil {
		OneOf(f, *value, supported...)
	}
}

type integer interface{ ~int32 | ~int64 }

// AtLeast checks a number, if it is set.
func AtLeast[T integer](f *Field, value *T, least T) {
	if value != nil && *value < least {
		f.Invalid(*value, fmt.Sprintf("must be greater than or equal to %d", least))
	}
}

// Between checks a number, if it is set.
func Between[T integer](f *Field, value *T, least, most T) {
	if value != nil && (*value < least || *value > most) {
		f.Invalid(*value, fmt.Sprintf("must be between %d and %d, inclusive", least, most))
	}
}

// Port checks a port number.
func (f *Field) Port(port int32) { Between(f, &port, 1, 65535) }

// Seen finds repeats. The zero value is ready to use, and allocates only for long lists.
type Seen[T comparable] struct {
	count int
	few   [8]T
	many  map[T]bool
}

// Has reports whether value was added.
func (s *Seen[T]) Has(value T) bool { return slices.Contains(s.few[:s.count], value) || s.many[value] }

// Again adds value, and reports whether it was there already.
func (s *Seen[T]) Again(value T) bool {
	switch {
	case s.Has(value):
		return true
	case s.count < len(s.few):
		s.few[s.count] = value
		s.count++
	case s.many == nil:
		s.many = map[T]bool{value: true}
	default:
		s.many[value] = true
	}
	return false
}

// Count returns how many of the conditions hold.
func Count(conditions ...bool) (count int) {
	for _, holds := range conditions {
		if holds {
			count++
		}
	}
	return count
}
