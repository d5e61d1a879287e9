package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/skiff-k8s/skiff/internal/api"
)

// What a cell shows in place of a value.
const (
	none    = "<none>"
	unknown = "<unknown>"
	unset   = "<unset>"
)

// columns makes the usual table: the name, the given columns, the age, and then the wide ones.
func columns[T api.Object](given ...Column[T]) []Column[T] {
	table := slices.Concat([]Column[T]{NameColumn[T]()}, given, []Column[T]{ageColumn[T]()})
	slices.SortStableFunc(table, func(a, b Column[T]) int { return cmp.Compare(a.Priority, b.Priority) })
	return table
}

// NameColumn is the column that most tables start with.
func NameColumn[T api.Object]() Column[T] {
	column := text("Name", "The object's name.", func(obj T) string { return obj.GetName() })
	column.Format = "name"
	return column
}

func ageColumn[T api.Object]() Column[T] {
	return timed("Age", "The time since the object was created.", func(obj T, now time.Time) string {
		return since(obj.GetCreationTimestamp().Time, now)
	})
}

// creationColumns are the table of a kind that has nothing to show but when each object was made.
func creationColumns[T api.Object]() []Column[T] {
	return []Column[T]{NameColumn[T](), newColumn("Created At", "date", "When the object was created.", func(obj T, _ time.Time) any {
		return obj.GetCreationTimestamp().UTC().Format(time.RFC3339)
	})}
}

func newColumn[T api.Object](name, cellType, description string, cell func(T, time.Time) any) Column[T] {
	return Column[T]{metav1.TableColumnDefinition{Name: name, Type: cellType, Description: description}, cell}
}

func text[T api.Object](name, description string, cell func(T) string) Column[T] {
	return newColumn(name, "string", description, func(obj T, _ time.Time) any { return cell(obj) })
}

// timed is a text column that depends on the present time.
func timed[T api.Object](name, description string, cell func(T, time.Time) string) Column[T] {
	return newColumn(name, "string", description, func(obj T, now time.Time) any { return cell(obj, now) })
}

func number[T api.Object, N int | int32 | int64](name, description string, cell func(T) N) Column[T] {
	return newColumn(name, "integer", description, func(obj T, _ time.Time) any { return int64(cell(obj)) })
}

func boolean[T api.Object](name, description string, cell func(T) bool) Column[T] {
	return newColumn(name, "boolean", description, func(obj T, _ time.Time) any { return cell(obj) })
}

// wide shows a column only with -o wide.
func wide[T api.Object](column Column[T]) Column[T] {
	column.Priority = 1
	return column
}

func since(then, now time.Time) string {
	if then.IsZero() {
		return unknown
	}
	return duration.HumanDuration(now.Sub(then))
}

func ratio[N int | int32](part, whole N) string { return fmt.Sprintf("%d/%d", part, whole) }

// each returns one text for every item.
func each[T any](items []T, show func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = show(item)
	}
	return texts
}

func commas(texts []string) string { return strings.Join(texts, ",") }

// abridged lists the first three texts and counts the rest.
func abridged(texts []string) string {
	const shown = 3
	if len(texts) <= shown {
		return commas(texts)
	}
	return fmt.Sprintf("%s + %d more...", commas(texts[:shown]), len(texts)-shown)
}
