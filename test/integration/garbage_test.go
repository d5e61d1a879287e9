package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	holdPatch    = `{"metadata":{"finalizers":["example.test/hold"]}}`
	releasePatch = `{"metadata":{"finalizers":null}}`
)

func (s site) patchPod(name, patch string) {
	s.t.Helper()
	_, err := s.client.CoreV1().Pods(s.ns).Patch(s.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	must(s.t, err)
}

// family counts the Deployments, ReplicaSets and pods.
func (s site) family() string {
	deployments, err := s.client.AppsV1().Deployments(s.ns).List(s.ctx, metav1.ListOptions{})
	must(s.t, err)
	return fmt.Sprint(len(deployments.Items), len(s.sets()), len(s.podList().Items))
}

func TestGarbageCollection(t *testing.T) {
	running := func(t *testing.T) site {
		s := newSite(shared(t), 3, nil)
		s.awaitRollout("1=3")
		return s
	}
	remove := func(s site, policy metav1.DeletionPropagation) {
		must(s.t, s.client.AppsV1().Deployments(s.ns).Delete(s.ctx, "web", metav1.DeleteOptions{PropagationPolicy: &policy}))
	}
	t.Run("background", func(t *testing.T) {
		s := running(t)
		remove(s, metav1.DeletePropagationBackground)
		s.awaitText("everything to go", "0 0 0", s.family)
	})
	t.Run("foreground", func(t *testing.T) {
		s := running(t)
		held := s.podList().Items[0].Name
		s.patchPod(held, holdPatch)
		remove(s, metav1.DeletePropagationForeground)
		s.awaitText("the owners to wait for one pod", "1 1 1", s.family)
		s.patchPod(held, releasePatch)
		s.awaitText("everything to go", "0 0 0", s.family)
	})
	t.Run("orphan", func(t *testing.T) {
		s := running(t)
		before := s.sets()[0].UID
		remove(s, metav1.DeletePropagationOrphan)
		s.awaitText("only the Deployment to go", "0 1 3", s.family)
		newSite(s.env, 3, nil).awaitRollout("1=3")
		if rs := s.sets()[0]; rs.UID != before || !metav1.IsControlledBy(&rs, s.get()) {
			t.Errorf("the new Deployment did not adopt the old ReplicaSet: %+v", rs.ObjectMeta)
		}
	})
	t.Run("any kind", func(t *testing.T) {
		e := shared(t)
		maps := e.client.CoreV1().ConfigMaps(e.ns)
		create := func(name string, owners ...metav1.OwnerReference) metav1.OwnerReference {
			made, err := maps.Create(e.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: owners, Labels: siteLabels}}, metav1.CreateOptions{})
			must(t, err)
			return metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: made.UID}
		}
		left := func() (text string) {
			list, err := maps.List(e.ctx, metav1.ListOptions{LabelSelector: "app"})
			must(t, err)
			for _, item := range list.Items {
				text += fmt.Sprintf("%s:%d ", item.Name, len(item.OwnerReferences))
			}
			return text
		}
		create("alien", metav1.OwnerReference{APIVersion: "example.test/v1", Kind: "Unheard", Name: "x", UID: "1"})
		create("dangling", metav1.OwnerReference{APIVersion: "v1", Kind: "Secret", Name: "x", UID: "2"})
		create("child", create("mother"), create("father"))
		must(t, maps.Delete(e.ctx, "mother", metav1.DeleteOptions{}))
		e.awaitText("one owner to keep the child", "alien:1 child:1 father:0 ", left)
		must(t, maps.Delete(e.ctx, "father", metav1.DeleteOptions{}))
		e.awaitText("only the child of an unknown kind to stay", "alien:1 ", left)
	})
}

func TestCustomResourcesAreCollected(t *testing.T) {
	e := shared(t)
	group := e.ns + ".example.test"
	e.apply(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"geese.` + group + `"},
		"spec":{"group":"` + group + `","scope":"Namespaced","names":{"kind":"Goose","plural":"geese"},
		"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`)
	defer e.kubectl("delete", "crd", "geese."+group)
	goose := func(name, ownerUID string) string {
		owners := ""
		if ownerUID != "" {
			owners = `{"apiVersion":"` + group + `/v1","kind":"Goose","name":"mother","uid":"` + ownerUID + `","blockOwnerDeletion":true}`
		}
		uid, err := e.tryKubectl(`{"apiVersion":"`+group+`/v1","kind":"Goose","metadata":{"name":"`+name+`","ownerReferences":[`+owners+`]}}`,
			"create", "-f", "-", "-o", "jsonpath={.metadata.uid}")
		must(t, err)
		return uid
	}
	goose("lost", "never-was")
	goose("gosling", goose("mother", ""))
	goose("grown", goose("aunt", ""))
	e.kubectl("delete", "geese."+group, "mother", "--cascade=foreground")
	e.kubectl("delete", "geese."+group, "aunt", "--cascade=orphan")
	e.awaitText("only the orphan to stay", "grown", func() string { return e.kubectl("get", "geese."+group, "-o", "jsonpath={.items[*].metadata.name}") })
}

func TestDeletedNamespaceIsEmptiedFirst(t *testing.T) {
	s := newSite(shared(t), 3, nil)
	s.awaitRollout("1=3")
	s.awaitReason("SuccessfulCreate")
	s.kubectl("create", "secret", "generic", "key", "--from-literal=a=b")
	held, namespaces := s.podList().Items[0].Name, s.client.CoreV1().Namespaces()
	s.patchPod(held, holdPatch)
	must(t, namespaces.Delete(s.ctx, s.ns, metav1.DeleteOptions{}))
	s.awaitText("all but one pod to go", "0 0 1", s.family)
	eventually(t, "the namespace to say what holds it", func() error {
		ns, err := namespaces.Get(s.ctx, s.ns, metav1.GetOptions{})
		must(t, err)
		if text := fmt.Sprint(ns.Status.Conditions); !strings.Contains(text, "remaining: pods has 1") || !strings.Contains(text, "example.test/hold in 1") {
			return fmt.Errorf("conditions: %s", text)
		}
		return nil
	})
	s.patchPod(held, releasePatch)
	s.awaitText("the namespace to go", "true", func() string {
		_, err := namespaces.Get(s.ctx, s.ns, metav1.GetOptions{})
		return fmt.Sprint(apierrors.IsNotFound(err))
	})
	if left := s.kubectl("get", "all,secrets,configmaps,serviceaccounts,events", "-o", "name"); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}

func TestContentOfAVanishedNamespaceIsDeleted(t *testing.T) {
	s := newSite(shared(t), 3, nil)
	s.awaitRollout("1=3")
	// With no finalizer, a namespace goes at once, as if all its content had come too late.
	namespaces := s.client.CoreV1().Namespaces()
	_, err := namespaces.Finalize(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ns}}, metav1.UpdateOptions{})
	must(t, err)
	must(t, namespaces.Delete(s.ctx, s.ns, metav1.DeleteOptions{}))
	s.awaitText("the content to go", "0 0 0", s.family)
}

func TestDefaultServiceAccountComesBack(t *testing.T) {
	e := shared(t)
	accounts := e.client.CoreV1().ServiceAccounts(e.ns)
	for range 2 {
		eventually(t, "an account to delete", func() error { return accounts.Delete(e.ctx, "default", metav1.DeleteOptions{}) })
	}
}
