package chaos

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the built-in workload
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/yaml"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const (
	// beat is how often the workload changes.
	beat = 250 * time.Millisecond
	// Each of the waves is a ReplicaSet that swings between two sizes, out of step with the
	// others, so that at any moment one has just been told to grow. Its pods would all
	// like one node, and only their spread constraint keeps them apart.
	waves, waveLow, waveHigh = 4, 1, 5

	waveManifest = `
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: main, image: wave}]
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]q]}]}}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: %[1]s}}}`
)

//go:embed workload.yaml
var builtInWorkload string

func readManifest(path string) ([]*unstructured.Unstructured, error) {
	content, err := readSmall(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return nil, err
	}
	return parseManifest(content)
}

func parseManifest(content []byte) (objects []*unstructured.Unstructured, err error) {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	add := func(item runtime.Object) error {
		obj := item.(*unstructured.Unstructured)
		if namespace := obj.GetNamespace(); namespace != "" && namespace != metav1.NamespaceDefault {
			return fmt.Errorf("%s %s names the namespace %s: leave that out, since a run has its own", obj.GetKind(), obj.GetName(), namespace)
		}
		obj.SetNamespace("")
		objects = append(objects, obj)
		return nil
	}
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) && len(objects) == 0 {
			return nil, errors.New("it holds no object")
		} else if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err == nil {
			document, err = yaml.YAMLToJSON(document)
		}
		if obj := new(unstructured.Unstructured); err == nil && string(document) != "null" {
			if err = obj.UnmarshalJSON(document); err == nil && obj.IsList() {
				err = obj.EachListItem(add)
			} else if err == nil {
				err = add(obj)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
	}
}

// builtInObjects sizes the built-in workload so that it contends for up to three of the nodes.
func builtInObjects(nodes []*corev1.Node) ([]*unstructured.Unstructured, error) {
	if len(nodes) == 0 {
		return nil, errors.New("the cluster has no node")
	}
	var names []string
	for _, node := range nodes[:min(len(nodes), 3)] {
		names = append(names, node.Name)
	}
	manifest := strings.NewReplacer("$NODES", strings.Join(names, ", "), "$BIG_PODS", fmt.Sprint(2*len(names)+2),
		"$BIG_CPU", fmt.Sprint(nodes[0].Status.Allocatable.Cpu().MilliValue()*2/5, "m")).Replace(builtInWorkload)
	for wave := range waves {
		manifest += fmt.Sprintf(waveManifest, fmt.Sprint("wave-", wave), names[wave%len(names)])
	}
	return parseManifest([]byte(manifest))
}

// create stores objects in the run's namespace. It notes how to remove those that have none.
func (l *lab) create(ctx context.Context, objects []*unstructured.Unstructured) error {
	config := l.clients.doors[0].config
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	mapper, resources := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discoverer)), dynamic.NewForConfigOrDie(config)
	for _, obj := range objects {
		kind, attempts := obj.GroupVersionKind(), 0
		err := retry(ctx, func() error {
			mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
			if attempts++; meta.IsNoMatchError(err) && attempts > 10 {
				return apierrors.NewBadRequest(err.Error())
			} else if err != nil {
				mapper.Reset() // Its definition may have only just been created.
				return err
			}
			var collection dynamic.ResourceInterface = resources.Resource(mapping.Resource)
			clusterWide := mapping.Scope.Name() == meta.RESTScopeNameRoot
			if !clusterWide {
				collection = resources.Resource(mapping.Resource).Namespace(l.clients.namespace)
			}
			_, err = collection.Create(ctx, obj, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
			if err == nil && clusterWide {
				l.leftovers = append(l.leftovers, client.Delete(mapping.Resource.GroupResource().String(), obj, nil))
			} else if apierrors.IsAlreadyExists(err) && attempts > 1 {
				return nil
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("create %s %s: %w", kind.Kind, cmp.Or(obj.GetName(), obj.GetGenerateName()), err)
		}
	}
	return nil
}

// churn keeps the controllers and the scheduler busy until ctx ends. It deletes pods, and
// scales and rolls the built-in workload. What fails is just not done.
func (l *lab) churn(ctx context.Context, workers *sync.WaitGroup) {
	random := rand.New(rand.NewPCG(l.Seed, 2<<32))
	for tick := 0; timings.Sleep(ctx, beat); tick++ {
		var writes []client.Write
		if wave := tick / 2; l.Scenario.objects == nil && tick%2 == 0 {
			// Each wave changes every other second. Even and odd ones go opposite ways.
			size := []int{waveLow, waveHigh}[(wave/waves+wave)%2]
			writes = append(writes, l.patch(api.ReplicaSets.Name, fmt.Sprint("wave-", wave%waves), `{"spec":{"replicas":%d}}`, size))
		} else if l.Scenario.objects == nil && tick%24 == 9 {
			writes = append(writes, l.patch(api.Deployments.Name, "web", `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"web:%d"}]}}}}`, tick))
		}
		doom := random.IntN(1 << 30)
		workers.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			pods, _ := client.List(ctx, l.link, api.Pods, client.Filter{Namespace: l.clients.namespace})
			var replaceable []*corev1.Pod
			for _, pod := range pods {
				if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind != api.Jobs.Kind && pod.Spec.NodeName != "" && podfacts.Ready(pod) {
					replaceable = append(replaceable, pod)
				}
			}
			if len(replaceable) > 0 {
				writes = append(writes, client.Delete(api.Pods.Name, replaceable[doom%len(replaceable)], nil))
			}
			for _, write := range writes {
				l.writer.Submit(write, func(client.Result) {})
			}
		})
	}
}

func (l *lab) patch(resource, name, format string, args ...any) client.Write {
	return client.Patch(resource, &metav1.ObjectMeta{Namespace: l.clients.namespace, Name: name}, types.StrategicMergePatchType, fmt.Appendf(nil, format, args...))
}
