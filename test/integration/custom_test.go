package integration

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/skiff-k8s/skiff/skifftest"
)

// kettles is the example custom resource, in a group that is named after the test's namespace.
type kettles struct {
	*env
	group, manifest string
	// through has a client for each apiserver.
	through []*dynamic.DynamicClient
}

func newKettles(e *env) *kettles {
	example, err := os.ReadFile("../../examples/custom-resource.yaml")
	must(e.t, err)
	k := &kettles{env: e, group: e.ns + ".example.com"}
	k.manifest = strings.ReplaceAll(string(example), "example.com", k.group)
	for i := range 3 {
		k.through = append(k.through, dynamic.NewForConfigOrDie(e.ConfigFor(fmt.Sprint("apiserver-", i+1))))
	}
	return k
}

func (k *kettles) name() string { return "kettles." + k.group }

func (k *kettles) definitions(apiserver int) dynamic.ResourceInterface {
	return k.through[apiserver%3].Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
}

func (k *kettles) objects(apiserver int) dynamic.ResourceInterface {
	return k.through[apiserver%3].Resource(schema.GroupVersionResource{Group: k.group, Version: "v1", Resource: "kettles"}).Namespace(k.ns)
}

func (k *kettles) define(apiserver int) {
	k.t.Helper()
	var definition unstructured.Unstructured
	must(k.t, yaml.Unmarshal([]byte(k.manifest), &definition))
	_, err := k.definitions(apiserver).Create(k.ctx, &definition, metav1.CreateOptions{})
	must(k.t, err)
}

func (k *kettles) undefine(apiserver int) {
	k.t.Helper()
	must(k.t, k.definitions(apiserver).Delete(k.ctx, k.name(), metav1.DeleteOptions{}))
	k.awaitGone(k.definitions(apiserver), k.name())
}

func (k *kettles) awaitGone(client dynamic.ResourceInterface, name string) {
	k.t.Helper()
	eventually(k.t, name+" to go", func() error {
		if _, err := client.Get(k.ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("a get gives %v", err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
}

func (k *kettles) create(apiserver int, spec map[string]any, owners ...metav1.OwnerReference) (*unstructured.Unstructured, error) {
	kettle := &unstructured.Unstructured{Object: map[string]any{"apiVersion": k.group + "/v1", "kind": "Kettle", "spec": spec}}
	kettle.SetGenerateName("kettle-")
	kettle.SetOwnerReferences(owners)
	return k.objects(apiserver).Create(k.ctx, kettle, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
}

var oneCup = map[string]any{"cups": int64(1)}

func TestDefinitionHoldsAtOnceOnEveryAPIServer(t *testing.T) {
	k := newKettles(shared(t))
	for round := range 6 {
		k.define(round)
		_, err := k.create(round+1, oneCup)
		must(t, err)
		_, err = clientset(t, k.ConfigFor(fmt.Sprint("apiserver-", (round+2)%3+1))).ServerResourcesForGroupVersion(k.group + "/v1")
		must(t, err)
		const addLid = `[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/lid", "value": {"type": "string"}}]`
		_, err = k.definitions(round).Patch(k.ctx, k.name(), types.JSONPatchType, []byte(addLid), metav1.PatchOptions{})
		must(t, err)
		_, err = k.create(round+2, map[string]any{"cups": int64(1), "lid": "open"})
		must(t, err)
		k.undefine(round)
		if _, err := k.objects(round+1).List(k.ctx, metav1.ListOptions{}); !apierrors.IsNotFound(err) {
			t.Fatalf("after the definition went, a list gave %v", err)
		}
	}
}

func TestNoObjectOutlivesItsDefinition(t *testing.T) {
	k := newKettles(shared(t))
	for round := range 5 {
		k.define(round)
		if list, err := k.objects(round).List(k.ctx, metav1.ListOptions{}); err != nil || len(list.Items) > 0 {
			t.Fatalf("a new definition came with objects: %v, %v", list, err)
		}
		var creators sync.WaitGroup
		var created atomic.Int32
		for i := range 9 {
			creators.Go(func() {
				for _, err := k.create(i, oneCup); err == nil; _, err = k.create(i, oneCup) {
					created.Add(1)
				}
			})
		}
		eventually(t, "creates to be under way", func() error {
			if n := created.Load(); n < 20 {
				return fmt.Errorf("%d so far", n)
			}
			return nil
		})
		k.undefine(round)
		creators.Wait()
	}
}

func TestCustomObjectsAreCollectedLikeAnyOthers(t *testing.T) {
	k := newKettles(shared(t))
	k.define(0)
	defer k.undefine(0)
	owner, err := k.create(1, oneCup)
	must(t, err)
	reference := metav1.NewControllerRef(owner, owner.GroupVersionKind())
	child, err := k.create(1, oneCup, *reference)
	must(t, err)
	bystander, err := k.create(1, oneCup)
	must(t, err)
	k.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: recipe, ownerReferences: [{apiVersion: %s, kind: Kettle, name: %s, uid: %s}]}}",
		child.GetAPIVersion(), child.GetName(), child.GetUID()))
	core := func(resource string) dynamic.NamespaceableResourceInterface {
		return k.through[0].Resource(schema.GroupVersionResource{Version: "v1", Resource: resource})
	}

	must(t, k.objects(2).Delete(k.ctx, owner.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}))
	k.awaitGone(k.objects(0), owner.GetName())
	k.awaitGone(k.objects(0), child.GetName())
	k.awaitGone(core("configmaps").Namespace(k.ns), "recipe")
	_, err = k.objects(0).Get(k.ctx, bystander.GetName(), metav1.GetOptions{})
	must(t, err)

	must(t, core("namespaces").Delete(k.ctx, k.ns, metav1.DeleteOptions{}))
	k.awaitGone(core("namespaces"), k.ns)
	if _, err := k.objects(0).Get(k.ctx, bystander.GetName(), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("after its namespace went, a get gave %v", err)
	}
}

func TestKubectlExplainsValidatesAndAppliesLists(t *testing.T) {
	k := newKettles(shared(t))
	k.apply(k.manifest)
	defer k.undefine(0)
	k.apply(`{apiVersion: v1, kind: List, items: [{apiVersion: ` + k.group + `/v1, kind: Kettle, metadata: {name: office}, spec: {cups: 2}}]}`)
	k.kubectl("scale", k.name(), "office", "--replicas", "4")
	for command, want := range map[string]string{
		"get " + k.name():                    "office 4 black",
		"explain " + k.name() + ".spec.cups": "How many cups to boil.",
		"explain deployment.spec.replicas":   "Number of desired pods",
	} {
		if got := strings.Join(strings.Fields(k.kubectl(strings.Fields(command)...)), " "); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
	_, err := k.tryKubectl(`{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, date: {}}]}`, "apply", "-f", "-")
	if err == nil || !strings.Contains(err.Error(), `unknown field "date"`) {
		t.Errorf("a typo in a List gave %v", err)
	}
}

func TestCustomObjectsSurviveACrashAndOldWatchesAreToldToRelist(t *testing.T) {
	k := newKettles(start(t, skifftest.Options{Without: []string{"scheduler", "controller-manager", "nodelet"}}))
	k.define(0)
	kettle, err := k.create(1, oneCup)
	must(t, err)
	k.KillAll()
	k.Up()
	found, err := k.objects(2).Get(k.ctx, kettle.GetName(), metav1.GetOptions{})
	if must(t, err); found.GetResourceVersion() != kettle.GetResourceVersion() {
		t.Errorf("it was at version %s, and is at %s", kettle.GetResourceVersion(), found.GetResourceVersion())
	}
	stream, err := k.objects(2).Watch(k.ctx, metav1.ListOptions{ResourceVersion: "1"})
	must(t, err)
	defer stream.Stop()
	if event := <-stream.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("a watch from before the history began with %v", event)
	}
}
