package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// clients is how many requests the steps here keep in flight.
const clients = 16

// apiLoad is the figures that hardly involve pods.
func apiLoad(t *trial) error {
	if err := t.defineWidgets(); err != nil {
		return err
	}
	helm, err := t.installingChart(10 * t.size)
	if err != nil {
		return err
	}
	return t.measure(t.watching(100*t.size), helm, t.applying(100*t.size), t.usingWidgets(300*t.size))
}

func (r *run) getJSON(path string, into any) error {
	body, err := r.api.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(r.ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func (r *run) postJSON(path, body string) error {
	return r.api.RESTClient().Post().AbsPath(path).SetHeader("Content-Type", "application/json").
		SetHeader("Accept", "application/json").Body([]byte(body)).Do(r.ctx).Error()
}

// watching opens count watches, makes a hundred ConfigMaps one after another, and waits
// until every watch has shown them all, in order.
func (t *trial) watching(count int) step {
	const changes = 100
	return step{figure: "watchers", count: count, work: func(r *run) error {
		client := r.api.CoreV1().ConfigMaps(r.namespace)
		list, err := client.List(r.ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(r.ctx)
		err = inParallel(count, clients, func(int) error {
			w, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
			if err == nil {
				group.Go(func() error { return expectInOrder(w, changes) })
			}
			return err
		})
		if err != nil {
			return err
		}
		for i := range changes {
			if _, err := client.Create(ctx, configMap(strconv.Itoa(i)), metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		return group.Wait()
	}}
}

func expectInOrder(w watch.Interface, changes int) error {
	defer w.Stop()
	for i := range changes {
		event := <-w.ResultChan()
		if got, ok := event.Object.(*corev1.ConfigMap); !ok || got.Name != strconv.Itoa(i) {
			return fmt.Errorf("a watch ended or skipped at change %d: %v", i, event)
		}
	}
	return nil
}

// applying applies count Deployments of no replicas four times: to create them, to change
// nothing, to change a field, and as a second manager that adds one.
func (t *trial) applying(count int) step {
	const (
		head = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":%q,"labels":{%s}}%s}`
		spec = `,"spec":{"replicas":0,"selector":{"matchLabels":{"app":%[1]q}},"template":{"metadata":{"labels":{"app":%[1]q}},
			"spec":{"containers":[{"name":"web","image":%[2]q,"ports":[{"containerPort":80}],"env":[{"name":"MODE","value":"live"}]}]}}}`
	)
	work := func(r *run) error {
		return inParallel(count, clients, func(i int) error {
			name := fmt.Sprint("applied-", i)
			full := func(stage string) string {
				return fmt.Sprintf(head, name, `"stage":"`+stage+`"`, fmt.Sprintf(spec, name, image))
			}
			for _, apply := range [][2]string{{"one", full("test")}, {"one", full("test")}, {"one", full("live")}, {"two", fmt.Sprintf(head, name, `"team":"a"`, "")}} {
				options := metav1.PatchOptions{FieldManager: apply[0]}
				if _, err := r.api.AppsV1().Deployments(r.namespace).Patch(r.ctx, name, types.ApplyPatchType, []byte(apply[1]), options); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return step{figure: "server_side_apply", count: count, work: work, check: func() error {
		list, err := t.api.AppsV1().Deployments(t.namespace).List(t.ctx, metav1.ListOptions{LabelSelector: "stage=live,team=a"})
		if err == nil && len(list.Items) != count {
			err = fmt.Errorf("%d Deployments have both managers' labels, want %d", len(list.Items), count)
		}
		return err
	}}
}

const widgets = "/apis/example.com/v1/namespaces/default/widgets"

func (t *trial) defineWidgets() error {
	err := t.postJSON("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{
		"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"widgets.example.com"},
		"spec":{"group":"example.com","scope":"Namespaced","names":{"plural":"widgets","kind":"Widget"},"versions":[{
			"name":"v1","served":true,"storage":true,"subresources":{"status":{}},"schema":{"openAPIV3Schema":{"type":"object","properties":{
				"spec":{"type":"object","x-kubernetes-validations":[{"rule":"self.least <= self.most"}],"properties":{
					"least":{"type":"integer","minimum":0},"most":{"type":"integer"},"colour":{"type":"string","default":"red"}}},
				"status":{"type":"object","properties":{"ready":{"type":"boolean"}}}}}}}]}}`)
	if err != nil {
		return err
	}
	return t.poll(time.Minute, "widgets to be served", func() bool { return t.getJSON(widgets, &struct{}{}) == nil })
}

// usingWidgets creates count custom resources, patches each one's status, and lists them.
func (t *trial) usingWidgets(count int) step {
	return step{figure: "custom_resources", count: count, work: func(r *run) error {
		err := inParallel(count, clients, func(i int) error {
			err := r.postJSON(widgets, fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w%d"},"spec":{"least":1,"most":2}}`, i))
			if err != nil {
				return err
			}
			return r.api.RESTClient().Patch(types.MergePatchType).AbsPath(widgets, fmt.Sprint("w", i), "status").
				SetHeader("Accept", "application/json").Body([]byte(`{"status":{"ready":true}}`)).Do(r.ctx).Error()
		})
		if err != nil {
			return err
		}
		var list struct {
			Items []struct {
				Spec   struct{ Colour string }
				Status struct{ Ready bool }
			}
		}
		if err := r.getJSON(widgets, &list); err != nil {
			return err
		}
		whole := 0
		for _, w := range list.Items {
			if w.Spec.Colour == "red" && w.Status.Ready {
				whole++
			}
		}
		if whole != count {
			return fmt.Errorf("%d widgets have their default and their status, want %d", whole, count)
		}
		return nil
	}}
}
