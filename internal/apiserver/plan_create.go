package apiserver

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/auth"
	"github.com/skiff-k8s/skiff/internal/kinds"
)

// create makes obj, as the caller sent it, into a new object.
func (p *planner) create(obj api.Object) error {
	if obj.GetResourceVersion() != "" && p.Verb == Create {
		return apierrors.NewBadRequest("resourceVersion should not be set on objects to be created")
	}
	// An update or a patch that creates takes the right to create as well.
	if action := (auth.Action{Verb: string(Create), Group: p.Kind.Group, Resource: p.Kind.Plural, Key: p.Key}); p.Verb != Create &&
		!action.AllowedBy(auth.FixedRules(p.caller.User)) && !p.server.allows(p.caller.User, action) {
		return forbid(action, action.Refusal(p.caller.User))
	}
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		obj.SetName(p.freeName(obj.GetGenerateName()))
	}
	p.key = api.KeyOf(obj)
	if err := p.requireOpenNamespace(); err != nil {
		return err
	}
	if err := p.requireOpenDefinition(); err != nil {
		return err
	}
	p.Kind.Default(obj)
	if p.Kind.CopyStatus != nil && !p.Kind.CreateWithStatus {
		p.Kind.CopyStatus(obj, p.Kind.New())
	}
	if err := p.trackOwnership(obj); err != nil {
		return err
	}
	born := &metav1.ObjectMeta{UID: uuid.NewUUID(), CreationTimestamp: metav1.NewTime(p.now)}
	if p.Kind.SpecChanged != nil {
		born.Generation = 1
	}
	copyServerFields(obj, born)
	if err := p.check(obj); err != nil {
		return err
	}
	return p.requireFreeName()
}

// check runs the kind's rules over the next state of an object.
func (p *planner) check(obj api.Object) error {
	p.Kind.Prepare(obj, p.old)
	if err := p.Kind.Admit(cachedCluster{p.server}, obj, p.old); err != nil {
		return err
	}
	if problems := append(kinds.ValidateMeta(p.Kind, obj, p.old), p.Kind.Validate(obj, p.old)...); len(problems) > 0 {
		return kinds.Invalid(p.Kind.Resource, obj.GetName(), problems)
	}
	p.warnings = append(p.warnings, p.Kind.Warnings(obj)...)
	return p.preventEscalation(obj)
}

// copyServerFields sets the metadata that no caller may choose.
func copyServerFields(to, from metav1.Object) {
	to.SetUID(from.GetUID())
	to.SetResourceVersion(from.GetResourceVersion())
	to.SetGeneration(from.GetGeneration())
	to.SetCreationTimestamp(from.GetCreationTimestamp())
	to.SetDeletionTimestamp(from.GetDeletionTimestamp())
	to.SetDeletionGracePeriodSeconds(from.GetDeletionGracePeriodSeconds())
	to.SetSelfLink("")
}

// freeName adds a random suffix to prefix, keeping within the length of a DNS label.
func (p *planner) freeName(prefix string) (name string) {
	const suffix, longest, tries = 5, 63, 8
	prefix = strings.ToValidUTF8(prefix[:min(len(prefix), longest-suffix)], "")
	for range tries {
		name = prefix + rand.String(suffix)
		if p.server.store.Get(p.Kind.Name, api.Key{Namespace: p.Namespace, Name: name}) == nil {
			break
		}
	}
	return name
}

func (p *planner) requireFreeName() error {
	taken := p.server.store.Get(p.Kind.Name, p.key)
	if taken == nil {
		return nil
	}
	exists := apierrors.NewAlreadyExists(p.Kind.GroupResource(), p.key.Name)
	if holder, err := taken.Decode(p.Kind.Resource); err == nil && holder.GetDeletionTimestamp() != nil {
		exists.ErrStatus.Message = "object is being deleted: " + exists.ErrStatus.Message
	}
	return exists
}

// requireOpenNamespace also makes the create conditional on the namespace, so that nothing
// slips in through an apiserver that has not yet heard of its deletion.
func (p *planner) requireOpenNamespace() error {
	if !p.Kind.Namespaced {
		return nil
	}
	if p.key.Namespace == "" {
		return apierrors.NewBadRequest(p.Kind.Name + " need a namespace")
	}
	entry := p.server.store.Get(api.Namespaces.Name, api.Key{Name: p.key.Namespace})
	namespace := shared(api.Namespaces.Resource, entry)
	if namespace == nil {
		return apierrors.NewNotFound(api.Namespaces.GroupResource(), p.key.Namespace)
	}
	if namespace.GetDeletionTimestamp() == nil {
		p.parents = append(p.parents, entry)
		return nil
	}
	refusal := apierrors.NewForbidden(p.Kind.GroupResource(), p.key.Name,
		fmt.Errorf("unable to create new content in namespace %s because it is being terminated", p.key.Namespace))
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace", Message: "namespace " + p.key.Namespace + " is being terminated",
	}}
	return refusal
}
