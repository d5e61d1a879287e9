package apiserver

import (
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds"
	"github.com/skiff-k8s/skiff/internal/store"
)

// The fields that an entry shows without being decoded.
const (
	nameField      = "metadata.name"
	namespaceField = "metadata.namespace"
	nodeField      = "spec.nodeName"
)

// Selector picks some of a kind's objects.
type Selector struct {
	// Target's name is set if the field selector asks for exactly one.
	Target
	labels labels.Selector
	fields fields.Requirements
	// nodes, if not nil, has the nodes that an object may belong to.
	nodes map[string]bool
}

// NewSelector parses selectors as kubectl takes them. An empty namespace stands for all.
func NewSelector(kind *kinds.Kind, namespace, labelSelector, fieldSelector string) (*Selector, error) {
	s := &Selector{Target: Target{Kind: kind, Key: api.Key{Namespace: namespace}}}
	var err error
	if s.labels, err = labels.Parse(labelSelector); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	parsed, err := fields.ParseSelector(fieldSelector)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	s.fields = parsed.Requirements()
	for _, r := range s.fields {
		if r.Field != nameField && r.Field != namespaceField && kind.Fields[r.Field] == nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("field label not supported: %s", r.Field))
		}
	}
	s.Name, _ = parsed.RequiresExactMatch(nameField)
	if node, _ := parsed.RequiresExactMatch(nodeField); node != "" && s.indexedByNode() {
		s.OnNodes([]string{node})
	}
	return s, nil
}

// indexedByNode says that the kind's node field is what its entries carry as their node.
func (s *Selector) indexedByNode() bool { return s.Kind.Name == api.Pods.Name }

// OnNodes narrows the selector to objects that belong to one of the nodes, if any are given.
func (s *Selector) OnNodes(nodes []string) {
	if len(nodes) == 0 {
		return
	}
	s.nodes = make(map[string]bool, len(nodes))
	for _, node := range nodes {
		s.nodes[node] = true
	}
}

// Nodes returns the nodes that the selector is limited to, if it is.
func (s *Selector) Nodes() []string { return slices.Collect(maps.Keys(s.nodes)) }

func (s *Selector) interest() store.Interest {
	return store.Interest{Resource: s.Kind.Name, Key: s.Key, Nodes: s.Nodes()}
}

func (s *Selector) picksAll() bool { return s.labels.Empty() && len(s.fields) == 0 && s.nodes == nil }

// matches tries the cheap tests first, and decodes the object only for a field that needs it.
func (s *Selector) matches(entry *store.Entry) bool {
	if entry == nil || s.Namespace != "" && entry.Key.Namespace != s.Namespace ||
		s.Name != "" && entry.Key.Name != s.Name || s.nodes != nil && !s.nodes[entry.Node] {
		return false
	}
	if !s.labels.Empty() && !s.labels.Matches(labels.Set(entry.Labels())) {
		return false
	}
	var obj api.Object
	for _, r := range s.fields {
		var value string
		switch {
		case r.Field == nameField:
			value = entry.Key.Name
		case r.Field == namespaceField:
			value = entry.Key.Namespace
		case r.Field == nodeField && s.indexedByNode():
			value = entry.Node
		default:
			if obj == nil {
				if obj, _ = entry.Decode(s.Kind.Resource); obj == nil {
					return false
				}
			}
			value = s.Kind.Fields[r.Field](obj)
		}
		if (value == r.Value) == (r.Operator == selection.NotEquals) {
			return false
		}
	}
	return true
}
