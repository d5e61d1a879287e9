package main

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// collection is a typed client whose lists are of type L.
type collection[L metav1.ListInterface] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// await does act, and follows the collection until done is content with a changed object.
func await[T runtime.Object, L metav1.ListInterface](r *run, objects collection[L], act func() error, done func(T) bool) error {
	list, err := objects.List(r.ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(r.ctx)
	group.Go(act)
	group.Go(func() error {
		return until(ctx, list.GetResourceVersion(), objects.Watch, func(o runtime.Object) bool { return done(o.(T)) })
	})
	return group.Wait()
}

// create returns the act of creating obj.
func create[T runtime.Object](r *run, post func(context.Context, T, metav1.CreateOptions) (T, error), obj T) func() error {
	return func() error { return failure(post(r.ctx, obj, metav1.CreateOptions{})) }
}

func failure[T any](_ T, err error) error { return err }

// deploying is the step that creates Deployments, whose pods are the namespace's first.
func (t *trial) deploying(figure string, all ...*appsv1.Deployment) step {
	count := len(all) * int(*all[0].Spec.Replicas)
	return step{figure: figure, count: count, fills: true,
		work:  func(r *run) error { return failure(r.deploy(all...)) },
		check: t.expectReady(count, image)}
}

func (t *trial) expectReady(count int, image string, apps ...string) func() error {
	return func() error { return failure(t.readyPods(count, image, apps...)) }
}

// largeDeployment fills a cluster from one Deployment, looks at it, and drains a tenth of its nodes.
func largeDeployment(t *trial) error {
	count := 1000 * t.size
	steps := []step{t.deploying("one_deployment", deployment("web", count)), t.gettingPods(count)}
	if _, ours := t.cluster.(*skiff); ours {
		steps = append(steps, t.askingStatus(count))
	}
	if err := t.measure(steps...); err != nil {
		return err
	}
	pods, err := t.readyPods(count, image)
	if err != nil {
		return err
	}
	return t.measure(t.draining(pods))
}

// draining does what kubectl drain does, without its once-a-second polling, and waits
// until the evicted pods are gone and their replacements are Ready.
func (t *trial) draining(pods []corev1.Pod) step {
	var nodes []string
	for i := range t.nodes / 10 {
		nodes = append(nodes, fmt.Sprint("node-", i+1))
	}
	onDrained := func(p corev1.Pod) bool { return slices.Contains(nodes, p.Spec.NodeName) }
	var victims []string
	old := map[string]bool{}
	for _, p := range pods {
		if old[p.Name] = true; onDrained(p) {
			victims = append(victims, p.Name)
		}
	}
	work := func(r *run) error {
		for _, node := range nodes {
			cordon := []byte(`{"spec":{"unschedulable":true}}`)
			if _, err := r.api.CoreV1().Nodes().Patch(r.ctx, node, types.MergePatchType, cordon, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		client, replaced := r.api.CoreV1().Pods(r.namespace), map[string]bool{}
		err := await(r, client, func() error {
			return inParallel(len(victims), 32, func(i int) error {
				return client.EvictV1(r.ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: victims[i]}})
			})
		}, func(p *corev1.Pod) bool {
			if isReady(p) && !old[p.Name] {
				replaced[p.Name] = true
			}
			return len(replaced) == len(victims)
		})
		if err != nil {
			return err
		}
		return r.poll(*limit, "the drained nodes to be empty", func() bool {
			for len(nodes) > 0 {
				left, err := client.List(r.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + nodes[0]})
				if err != nil || len(left.Items) > 0 {
					return false
				}
				nodes = nodes[1:]
			}
			return true
		})
	}
	return step{figure: "drain", count: len(victims), work: work, check: t.expectReady(len(pods), image)}
}

// manyDeployments fills a namespace with Deployments of one pod, puts a Service before
// them all, and deletes it.
func manyDeployments(t *trial) error {
	count := 500 * t.size
	t.namespace = "full"
	if err := create(t.run, t.api.CoreV1().Namespaces().Create, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}})(); err != nil {
		return err
	}
	all, tier := fleet(count, 1), map[string]string{"tier": "web"}
	for _, d := range all {
		d.Spec.Template.Labels = map[string]string{"app": d.Name, "tier": "web"}
	}
	return t.measure(t.deploying("many_deployments", all...), t.exposing(tier, count), t.deletingNamespace(count))
}

func service(name string, selector map[string]string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Selector: selector, Ports: []corev1.ServicePort{{Port: 80}}},
	}
}

func (t *trial) exposing(selector map[string]string, count int) step {
	listed := map[string]bool{}
	work := func(r *run) error {
		return await(r, r.api.DiscoveryV1().EndpointSlices(r.namespace),
			create(r, r.api.CoreV1().Services(r.namespace).Create, service("web", selector)),
			func(slice *discoveryv1.EndpointSlice) bool {
				for _, e := range slice.Endpoints {
					if *e.Conditions.Ready {
						listed[e.TargetRef.Name+" "+e.Addresses[0]] = true
					}
				}
				return len(listed) >= count
			})
	}
	return step{figure: "service_endpoints", count: count, work: work, check: func() error {
		pods, err := t.readyPods(count, image)
		for _, p := range pods {
			if !listed[p.Name+" "+p.Status.PodIP] {
				return fmt.Errorf("no endpoint for %s at %s", p.Name, p.Status.PodIP)
			}
		}
		return err
	}}
}

func (t *trial) deletingNamespace(count int) step {
	work := func(r *run) error {
		client := r.api.CoreV1().Namespaces()
		if err := client.Delete(r.ctx, r.namespace, metav1.DeleteOptions{}); err != nil {
			return err
		}
		return r.poll(*limit, "the namespace to go", func() bool {
			list, err := client.List(r.ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + r.namespace})
			return err == nil && len(list.Items) == 0
		})
	}
	return step{figure: "delete_namespace", count: count, work: work, check: func() error {
		for _, kind := range [][2]string{{"/api/v1", "pods"}, {"/api/v1", "services"}, {"/apis/apps/v1", "deployments"}, {"/apis/apps/v1", "replicasets"}} {
			var list struct {
				Items []metav1.PartialObjectMetadata
			}
			if err := t.getJSON(kind[0]+"/namespaces/"+t.namespace+"/"+kind[1], &list); err != nil {
				return err
			}
			if len(list.Items) > 0 {
				return fmt.Errorf("%d %s outlived their namespace", len(list.Items), kind[1])
			}
		}
		return nil
	}}
}

// largeJob runs a tenth of a Job's pods at a time.
func largeJob(t *trial) error {
	count := 300 * t.size
	d := deployment("batch", count)
	d.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	job := &batchv1.Job{ObjectMeta: d.ObjectMeta, Spec: batchv1.JobSpec{
		Completions: d.Spec.Replicas, Parallelism: new(int32(count / 10)), Template: d.Spec.Template,
	}}
	work := func(r *run) error {
		client := r.api.BatchV1().Jobs(r.namespace)
		return await(r, client, create(r, client.Create, job), func(j *batchv1.Job) bool { return j.Status.CompletionTime != nil })
	}
	return t.measure(step{figure: "job", count: count, work: work, check: func() error {
		list, err := t.api.CoreV1().Pods(t.namespace).List(t.ctx, metav1.ListOptions{FieldSelector: "status.phase=Succeeded"})
		if err == nil && len(list.Items) != count {
			err = fmt.Errorf("%d pods succeeded, want %d", len(list.Items), count)
		}
		return err
	}})
}

// largeStatefulSet starts one set's pods all at once, and then another's in order.
func largeStatefulSet(t *trial) error {
	count := 100 * t.size
	starting := func(name string, policy appsv1.PodManagementPolicyType) step {
		d := deployment(name, count)
		set := &appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{
			Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template, PodManagementPolicy: policy,
		}}
		return step{figure: "statefulset_" + name, count: count, check: t.expectReady(count, image, name), work: func(r *run) error {
			client := r.api.AppsV1().StatefulSets(r.namespace)
			return await(r, client, create(r, client.Create, set), func(s *appsv1.StatefulSet) bool {
				return s.Name == name && int(s.Status.ReadyReplicas) == count
			})
		}}
	}
	return t.measure(starting("parallel", appsv1.ParallelPodManagement), starting("ordered", appsv1.OrderedReadyPodManagement))
}

func largeDaemonSet(t *trial) error {
	work := func(r *run) error { return r.runEverywhere(deployment("agent", t.nodes)) }
	return t.measure(step{figure: "daemonset", count: t.nodes, work: work, check: func() error {
		pods, err := t.readyPods(t.nodes, image)
		served := map[string]bool{}
		for _, p := range pods {
			served[p.Spec.NodeName] = true
		}
		if err == nil && len(served) != t.nodes {
			err = fmt.Errorf("pods on %d nodes, want %d", len(served), t.nodes)
		}
		return err
	}})
}

// runEverywhere makes a DaemonSet like d, and waits until it has as many Ready pods as d has replicas.
func (r *run) runEverywhere(d *appsv1.Deployment) error {
	client := r.api.AppsV1().DaemonSets(r.namespace)
	set := &appsv1.DaemonSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template}}
	return await(r, client, create(r, client.Create, set), func(s *appsv1.DaemonSet) bool { return s.Status.NumberReady == *d.Spec.Replicas })
}
