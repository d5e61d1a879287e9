package owned

import (
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
)

// Selector is a label selector that the apiserver has validated. Unlike those of
// package labels, making one checks nothing, so a pass can afford to.
type Selector struct {
	pairs       []Label
	expressions []metav1.LabelSelectorRequirement
	nothing     bool
}

// Compile prepares a selector for matching. A nil one selects nothing, an empty one everything.
func Compile(selector *metav1.LabelSelector) Selector {
	if selector == nil {
		return Selector{nothing: true}
	}
	pairs := make([]Label, 0, len(selector.MatchLabels))
	for key, value := range selector.MatchLabels {
		pairs = append(pairs, Label{key: key, value: value})
	}
	return Selector{pairs: pairs, expressions: selector.MatchExpressions}
}

// Matches reports whether an object with these labels is selected.
func (s Selector) Matches(labels map[string]string) bool {
	for _, pair := range s.pairs {
		if value, has := labels[pair.key]; !has || value != pair.value {
			return false
		}
	}
	for _, want := range s.expressions {
		value, holds := labels[want.Key]
		if len(want.Values) > 0 {
			holds = holds && slices.Contains(want.Values, value)
		}
		if negated := want.Operator == metav1.LabelSelectorOpNotIn || want.Operator == metav1.LabelSelectorOpDoesNotExist; holds == negated {
			return false
		}
	}
	return !s.nothing
}

// Label is an index key: one label in one namespace, or with no key, the whole namespace.
type Label struct{ namespace, key, value string }

// LabelsOf lists the index keys under which a selector may look for obj.
func LabelsOf(obj metav1.Object) []Label {
	labels := append(make([]Label, 0, len(obj.GetLabels())+1), Label{namespace: obj.GetNamespace()})
	for key, value := range obj.GetLabels() {
		labels = append(labels, Label{obj.GetNamespace(), key, value})
	}
	return labels
}

// selected yields what selector picks from an index by LabelsOf. It reads only the
// objects that bear the selector's rarest label.
func selected[T api.Object](index client.Index[Label, T], namespace string, selector Selector) iter.Seq[T] {
	rarest := Label{namespace: namespace}
	for _, label := range selector.pairs {
		if label.namespace = namespace; index.Len(label) < index.Len(rarest) {
			rarest = label
		}
	}
	return func(yield func(T) bool) {
		for obj := range index.Get(rarest) {
			if selector.Matches(obj.GetLabels()) && !yield(obj) {
				return
			}
		}
	}
}

// SelectEach yields each selector's key with each object that it picks. It goes through
// objects once, and a selector then reads only those that bear its rarest label.
func SelectEach[K comparable, T api.Object](selectors map[K]Selector, objects iter.Seq[T]) iter.Seq2[K, T] {
	bearers := map[Label][]T{}
	for _, selector := range selectors {
		for _, label := range selector.pairs {
			bearers[label] = nil
		}
	}
	all := slices.Collect(objects)
	for _, obj := range all {
		for key, value := range obj.GetLabels() {
			if others, sought := bearers[Label{key: key, value: value}]; sought {
				bearers[Label{key: key, value: value}] = append(others, obj)
			}
		}
	}
	return func(yield func(K, T) bool) {
		for key, selector := range selectors {
			candidates := all
			for _, label := range selector.pairs {
				if len(bearers[label]) < len(candidates) {
					candidates = bearers[label]
				}
			}
			for _, obj := range candidates {
				if selector.Matches(obj.GetLabels()) && !yield(key, obj) {
					return
				}
			}
		}
	}
}

// Selectors finds the objects of a table whose selectors pick a given object.
type Selectors[S api.Object] struct {
	index      client.Index[Label, S]
	selectorOf func(S) *metav1.LabelSelector
}

// IndexSelectors files each object under one label that its selector demands.
func IndexSelectors[S api.Object](table client.Table[S], selectorOf func(S) *metav1.LabelSelector) Selectors[S] {
	return Selectors[S]{client.IndexBy(table, func(obj S) Label {
		selector := selectorOf(obj)
		if selector == nil {
			return Label{}
		}
		first := Label{namespace: obj.GetNamespace()}
		for key, value := range selector.MatchLabels {
			if first.key == "" || key < first.key {
				first.key, first.value = key, value
			}
		}
		return first
	}), selectorOf}
}

// Selecting yields each object in obj's namespace whose selector picks obj.
func (s Selectors[S]) Selecting(obj metav1.Object) iter.Seq[S] {
	return func(yield func(S) bool) {
		for _, label := range LabelsOf(obj) {
			for candidate := range s.index.Get(label) {
				if Compile(s.selectorOf(candidate)).Matches(obj.GetLabels()) && !yield(candidate) {
					return
				}
			}
		}
	}
}
