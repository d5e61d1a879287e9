// Package fill gives a value to a field that its sender left out.
package fill

// Zero sets a field that has its zero value.
func Zero[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

// Nil sets an optional field that is nil, and returns what the field points to.
func Nil[T any](field **T, value T) *T {
	if *field == nil {
		*field = new(value)
	}
	return *field
}
