package kinds

import "github.com/skiff-k8s/skiff/internal/api"

// defineInert adds a kind that charts ship but that nothing in skiff reads. Each write
// draws a warning, which ends with what follows from that.
func defineInert[T api.Object](resource api.Type[T], consequence string, rules Rules[T]) *Kind {
	warning := "skiff stores this " + resource.Kind + " but does not act on it: " + consequence
	rules.Warnings = func(T) []string { return []string{warning} }
	if rules.Columns == nil {
		rules.Columns = columns[T]()
	}
	return define(resource, rules)
}
