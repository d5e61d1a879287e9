package check

import "k8s.io/apimachinery/pkg/util/validation/field"

// Warnings returns, as texts, what inspect reports about the fields under root.
func Warnings(inspect func(root *Field)) (texts []string) {
	inspect(&Field{report: func(note *field.Error) { texts = append(texts, note.Field+": "+note.Detail) }})
	return texts
}

// Warn reports something that is allowed, but is unlikely to do what was meant.
func (f *Field) Warn(detail string) { f.report(&field.Error{Field: f.Path().String(), Detail: detail}) }

// Ignored warns, if f is set, that nothing acts on it.
func (f *Field) Ignored(set bool) {
	if set {
		f.Warn("skiff stores this field but does not act on it")
	}
}
