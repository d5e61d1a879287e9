package apiserver

import (
	"bytes"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/apiserver/auth"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/store"
)

// A node is a nodelet's own if its annotation names that nodelet. A nodelet can register
// a node only in its own name, and cannot take one over or give one away.

// hosts reports whether node belongs to nodelet.
func (s *Server) hosts(nodelet, node string) bool {
	obj := cachedCluster{s}.Get(api.Nodes.Resource, api.Key{Name: node})
	return obj != nil && obj.GetAnnotations()[api.AnnotationNodelet] == nodelet
}

// keepToOwnNodes narrows a nodelet's rights to its own nodes, their pods and what those use.
func (s *Server) keepToOwnNodes(nodelet string, action auth.Action, target Target) error {
	reads := action.Verb == string(Get) || action.Verb == string(List) || action.Verb == string(Watch)
	switch target.Kind.Name {
	case api.Leases.Name:
		if target.Key != (api.Key{Namespace: corev1.NamespaceNodeLease, Name: nodelet}) {
			return forbid(action, fmt.Sprintf("nodelet %q may use only its own Lease", nodelet))
		}
	case api.Secrets.Name, api.ConfigMaps.Name:
		if target.Name == "" || target.Namespace == "" || !s.usedOnNodesOf(nodelet, target.Kind.Name, target.Key) {
			return forbid(action, fmt.Sprintf("no pod on the nodes of nodelet %q uses it", nodelet))
		}
	case api.PersistentVolumes.Name:
		if !reads && s.store.Get(target.Kind.Name, target.Key) == nil {
			return forbid(action, onlyWipes(nodelet)) // keepNodeletToWiping judges one that exists
		}
	case api.Pods.Name, api.Nodes.Name:
		if !reads {
			return s.requireHosted(nodelet, action, s.store.Get(target.Kind.Name, target.Key))
		}
	}
	return nil
}

// requireHosted refuses a pod or a node, if there is one, that is not the nodelet's.
func (s *Server) requireHosted(nodelet string, action auth.Action, entry *store.Entry) error {
	if entry != nil && !s.hosts(nodelet, entry.Node) {
		return forbid(action, fmt.Sprintf("nodelet %q may change only its own nodes and their pods", nodelet))
	}
	return nil
}

// keepNodeletToOwn repeats that check on the very version that a write is conditional
// on, and applies it to a node's next state, which is nil for a removal.
func (p *planner) keepNodeletToOwn(obj api.Object) error {
	role, nodelet := auth.RoleOf(p.caller.User)
	if volume, isVolume := obj.(*corev1.PersistentVolume); isVolume && role == api.RoleNodelet {
		return p.keepNodeletToWiping(nodelet, volume)
	}
	if role != api.RoleNodelet || p.Kind.Name != api.Pods.Name && p.Kind.Name != api.Nodes.Name {
		return nil
	}
	action := auth.Action{Resource: p.Kind.Plural, Key: p.key}
	if node, isNode := obj.(*corev1.Node); isNode && node.Annotations[api.AnnotationNodelet] != nodelet {
		return forbid(action, fmt.Sprintf("nodelet %q must name itself in the annotation %s", nodelet, api.AnnotationNodelet))
	}
	return p.server.requireHosted(nodelet, action, p.stored)
}

// keepNodeletToWiping allows one change to a volume: saying that its folder is gone.
// TestDeletedLocalVolumeWaitsForItsNode guards this.
func (p *planner) keepNodeletToWiping(nodelet string, next *corev1.PersistentVolume) error {
	if old, exists := p.old.(*corev1.PersistentVolume); exists && storagefacts.AwaitsWipe(old) && p.server.hosts(nodelet, storagefacts.NodeOf(old)) {
		allowed := storagefacts.Wiped(old)
		allowed.ResourceVersion, next.ManagedFields = next.ResourceVersion, old.ManagedFields
		if check.Same(next, allowed) {
			return nil
		}
	}
	return forbid(auth.Action{Verb: string(p.Verb), Resource: p.Kind.Plural, Key: p.key}, onlyWipes(nodelet))
}

func onlyWipes(nodelet string) string {
	return fmt.Sprintf("nodelet %q may only remove the finalizer %s from a deleted volume of its own nodes", nodelet, api.FinalizerLocalFolder)
}

// use is a nodelet's need of a Secret or a ConfigMap.
type use struct {
	nodelet, resource string
	key               api.Key
}

// usedOnNodesOf looks for a pod that uses the object, trying first the one found last time.
func (s *Server) usedOnNodesOf(nodelet, resource string, key api.Key) bool {
	shows := func(entry *store.Entry) bool {
		if entry == nil || entry.Node == "" || !s.hosts(nodelet, entry.Node) || !bytes.Contains(entry.Body(), []byte(key.Name)) {
			return false
		}
		pod, err := entry.Decode(api.Pods.Resource)
		if err != nil {
			return false
		}
		secrets, configMaps := podfacts.Inputs(&pod.(*corev1.Pod).Spec)
		return resource == api.Secrets.Name && slices.Contains(secrets, key.Name) || resource == api.ConfigMaps.Name && slices.Contains(configMaps, key.Name)
	}
	need := use{nodelet, resource, key}
	if witness, ok := s.witnesses.Get(need); ok && shows(s.store.Get(api.Pods.Name, witness.(api.Key))) {
		return true
	}
	for entry := range s.store.Snapshot(api.Pods.Name).Range(api.Pods.Name, key.Namespace, api.Key{}) {
		if shows(entry) {
			s.witnesses.Add(need, entry.Key)
			return true
		}
	}
	return false
}
