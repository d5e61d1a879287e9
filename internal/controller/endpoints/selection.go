package endpoints

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

// selection matches Services with pods in both directions, without scanning either.
//
// A Service's selector gives a value for each of some label keys. Call those keys its
// shape. A namespace may have thousands of Services, but they come in few shapes. For
// each shape, pods and Services are filed under their values for its keys, and those
// filed together match. So a change to a pod costs one look-up a shape, and only the
// first Service of a new shape has to look through the namespace's pods.
//
// Filing and unfiling are idempotent, so that look may see pods whose own changes have
// yet to be announced. TestSelectionAgreesWithAScan guards all this.
type selection struct {
	podsIn func(namespace string) iter.Seq[*corev1.Pod]
	shapes map[string][]*shape // by namespace
	// values is scratch space, which makes a look-up free of allocation.
	values []byte
}

type shape struct {
	keys     []string
	services int
	matches  map[string]*match // by values
}

// match holds the names of the Services and pods that have the same values for a shape.
type match struct{ services, pods map[string]struct{} }

func newSelection(podsIn func(string) iter.Seq[*corev1.Pod]) *selection {
	return &selection{podsIn: podsIn, shapes: map[string][]*shape{}}
}

// find returns where labels are filed, making room if asked to. It is nil if they lack one of the keys.
func (s *selection) find(sh *shape, labels map[string]string, create bool) *match {
	s.values = s.values[:0]
	for _, key := range sh.keys {
		value, has := labels[key]
		if !has {
			return nil
		}
		s.values = append(append(s.values, value...), ',') // no label has a comma
	}
	m := sh.matches[string(s.values)]
	if m == nil && create {
		m = &match{map[string]struct{}{}, map[string]struct{}{}}
		sh.matches[string(s.values)] = m
	}
	return m
}

// tidy forgets the match that find has just returned, if it is empty.
func (s *selection) tidy(sh *shape, m *match) {
	if len(m.services)+len(m.pods) == 0 {
		delete(sh.matches, string(s.values))
	}
}

func (s *selection) shapeOf(svc *corev1.Service) *shape {
	keys := slices.Sorted(maps.Keys(svc.Spec.Selector))
	for _, sh := range s.shapes[svc.Namespace] {
		if slices.Equal(sh.keys, keys) {
			return sh
		}
	}
	sh := &shape{keys: keys, matches: map[string]*match{}}
	s.shapes[svc.Namespace] = append(s.shapes[svc.Namespace], sh)
	for pod := range s.podsIn(svc.Namespace) {
		if !addressed(pod) {
			continue
		}
		if m := s.find(sh, pod.Labels, true); m != nil {
			m.pods[pod.Name] = struct{}{}
		}
	}
	return sh
}

// serviceChanged refiles a Service. Either state may be nil.
func (s *selection) serviceChanged(old, svc *corev1.Service) {
	if selects(old) && selects(svc) && maps.Equal(old.Spec.Selector, svc.Spec.Selector) {
		return
	}
	if selects(svc) {
		sh := s.shapeOf(svc)
		sh.services++
		s.find(sh, svc.Spec.Selector, true).services[svc.Name] = struct{}{}
	}
	if !selects(old) {
		return
	}
	sh := s.shapeOf(old)
	m := s.find(sh, old.Spec.Selector, true)
	delete(m.services, old.Name)
	s.tidy(sh, m)
	if sh.services--; sh.services == 0 {
		s.shapes[old.Namespace] = slices.DeleteFunc(s.shapes[old.Namespace], func(other *shape) bool { return other == sh })
		if len(s.shapes[old.Namespace]) == 0 {
			delete(s.shapes, old.Namespace)
		}
	}
}

// file adds or removes a pod, and calls affected with each Service that selects it.
func (s *selection) file(pod *corev1.Pod, present bool, affected func(api.Key)) {
	for _, sh := range s.shapes[pod.Namespace] {
		m := s.find(sh, pod.Labels, present)
		if m == nil {
			continue
		}
		if present {
			m.pods[pod.Name] = struct{}{}
		} else {
			delete(m.pods, pod.Name)
			s.tidy(sh, m)
		}
		for name := range m.services {
			affected(api.Key{Namespace: pod.Namespace, Name: name})
		}
	}
}

// podChanged refiles a pod, and calls affected with each Service whose endpoints may
// differ for it. Either state may be nil.
func (s *selection) podChanged(old, pod *corev1.Pod, affected func(api.Key)) {
	was, is := addressed(old), addressed(pod)
	if is && s.shapes[pod.Namespace] == nil {
		return
	}
	sameLabels := was && is && maps.Equal(old.Labels, pod.Labels)
	if was && !sameLabels {
		s.file(old, false, affected)
	}
	if is && (!sameLabels || !sameEndpoint(old, pod)) {
		s.file(pod, true, affected)
	}
}

// podsOf returns the names of the addressed pods that a filed Service selects.
func (s *selection) podsOf(svc *corev1.Service) map[string]struct{} {
	return s.find(s.shapeOf(svc), svc.Spec.Selector, true).pods
}

// selects reports whether a Service, which may be nil, gets its endpoints from pods.
func selects(svc *corev1.Service) bool {
	return svc != nil && len(svc.Spec.Selector) > 0 && svc.Spec.Type != corev1.ServiceTypeExternalName
}
