// Package autoscaler sizes the target of each HorizontalPodAutoscaler to its pods' use
// of CPU and memory.
//
// Usage is not in the cache: a goroutine polls metrics.k8s.io while any autoscaler
// exists, and each sample prompts one pass. propose.go turns a sample into a size,
// behavior.go limits how fast sizes change, and decide.go puts the two together.
package autoscaler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
	"github.com/skiff-k8s/skiff/internal/controller/scalable"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const (
	pollsAtOnce = 8
	pollTimeout = 10 * time.Second
)

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

// sample is the usage of one autoscaler's pods, by name, or why it could not be read.
type sample struct {
	usage map[string]*metricsv1beta1.PodMetrics
	err   error
}

// target is what an autoscaler scales.
type target struct {
	kind string
	key  api.Key
}

func targetOf(hpa *autoscaler) target {
	return target{hpa.Spec.ScaleTargetRef.Kind, api.Key{Namespace: hpa.Namespace, Name: hpa.Spec.ScaleTargetRef.Name}}
}

type reconciler struct {
	runner  *controller.Runner
	cluster *client.Client
	timings timings.Profile
	queue   *controller.Queue

	autoscalers client.Table[*autoscaler]
	byTarget    client.Index[target, *autoscaler]
	workloads   scalable.Workloads

	// polling is whether a round of polls is under way or due, and tenure bounds it.
	polling   bool
	tenure    context.Context
	samples   map[api.Key]sample
	histories map[api.Key]*history
}

// Register adds the HorizontalPodAutoscaler controller, which reads usage through cluster.
func Register(r *controller.Runner, cluster *client.Client, profile timings.Profile) {
	c := &reconciler{
		runner: r, cluster: cluster, timings: profile,
		autoscalers: client.Watch(r.Cache, api.HorizontalPodAutoscalers), workloads: scalable.Watch(r),
		samples: owned.Notes[sample](r), histories: owned.Notes[*history](r),
	}
	c.byTarget = client.IndexBy(c.autoscalers, targetOf)
	c.queue = r.Add("horizontal-pod-autoscaler", c.reconcile)
	r.OnStart(func(ctx context.Context) { c.tenure, c.polling = ctx, false })
	controller.On(c.queue, c.autoscalers, func(old, hpa *autoscaler) {
		if old == nil || hpa == nil || targetOf(old) != targetOf(hpa) {
			delete(c.samples, api.KeyOf(cmp.Or(hpa, old)))
			delete(c.histories, api.KeyOf(cmp.Or(hpa, old)))
		}
		if !c.polling {
			c.poll()
		}
	})
}

func (c *reconciler) workloadOf(hpa *autoscaler) (scalable.Workload, error) {
	t := targetOf(hpa)
	return c.workloads.Find(hpa.Spec.ScaleTargetRef.APIVersion, t.kind, t.key)
}

// poll starts a round of reads, which asks for the next. The rounds end with the last autoscaler.
func (c *reconciler) poll() {
	filters := map[api.Key]client.Filter{}
	c.polling = false
	for hpa := range c.autoscalers.All() {
		c.polling = true
		if workload, err := c.workloadOf(hpa); err != nil {
			c.queue.Add(api.KeyOf(hpa))
		} else {
			filters[api.KeyOf(hpa)] = client.Filter{Namespace: hpa.Namespace, Labels: metav1.FormatLabelSelector(workload.Selector)}
		}
	}
	if c.polling {
		go c.readAll(c.tenure, filters)
	}
}

func (c *reconciler) readAll(ctx context.Context, filters map[api.Key]client.Filter) {
	next := time.Now().Add(c.timings.AutoscalePeriod)
	var group errgroup.Group
	group.SetLimit(pollsAtOnce)
	for key, filter := range filters {
		group.Go(func() error {
			read := c.read(ctx, filter)
			c.runner.Post(ctx, func() {
				c.samples[key] = read
				c.queue.Add(key)
			})
			return nil
		})
	}
	_ = group.Wait() // Each sample carries its own error.
	if timings.Sleep(ctx, time.Until(next)) {
		c.runner.Post(ctx, c.poll)
	}
}

func (c *reconciler) read(ctx context.Context, filter client.Filter) sample {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	list, err := client.List(ctx, c.cluster, api.PodMetrics, filter)
	if err != nil {
		return sample{err: fmt.Errorf("read pod metrics: %w", err)}
	}
	usage := make(map[string]*metricsv1beta1.PodMetrics, len(list))
	for _, pod := range list {
		usage[pod.Name] = pod
	}
	return sample{usage: usage}
}

func (c *reconciler) reconcile(pass *controller.Pass) {
	hpa := c.autoscalers.Get(pass.Key)
	read, sampled := c.samples[pass.Key]
	delete(c.samples, pass.Key)
	if hpa == nil {
		return
	}
	d := newDecision(hpa, pass.Now)
	switch workload, err := c.workloadOf(hpa); {
	case err != nil:
		d.fail(autoscalingv2.AbleToScale, "FailedGetScale", err)
	case c.byTarget.Len(targetOf(hpa)) > 1:
		d.fail(autoscalingv2.ScalingActive, "AmbiguousSelector", fmt.Errorf("%s %s has more than one autoscaler", workload.Resource.Kind, workload.GetName()))
	case !sampled:
		return
	default:
		past := c.histories[pass.Key]
		if past == nil {
			past = &history{proposals: []moment{{pass.Now, workload.Replicas}}}
			c.histories[pass.Key] = past
		}
		pods := slices.SortedFunc(c.workloads.PodsOf(workload), func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
		if d.decide(workload.Replicas, pods, read, behaviorOf(hpa.Spec.Behavior, c.timings.AutoscaleCalm), past) && d.status.DesiredReplicas != workload.Replicas {
			rescale(pass, d, workload, past)
		}
	}
	pass.Events = d.warnings
	if !equality.Semantic.DeepEqual(d.status, hpa.Status) {
		pass.Write(client.UpdateStatus(api.HorizontalPodAutoscalers, &autoscaler{ObjectMeta: owned.AnyVersion(hpa), Status: d.status}))
	}
}

// rescale is conditional on the workload's version. If someone else has just changed
// that, the next sample decides again.
func rescale(pass *controller.Pass, d *decision, workload scalable.Workload, past *history) {
	size, resource := d.status.DesiredReplicas, api.HorizontalPodAutoscalers.Resource
	message := fmt.Sprintf("New size: %d; reason: %s", size, d.why)
	scale := &autoscalingv1.Scale{ObjectMeta: client.Identity(workload), Spec: autoscalingv1.ScaleSpec{Replicas: size}}
	step := pass.Write(client.Scale(workload.Resource.Name, scale), client.Normal(resource, d.hpa, "SuccessfulRescale", message))
	step.Failure = func(err error) client.Event {
		return client.Warning(resource, d.hpa, "FailedRescale", fmt.Sprintf("%s; error: %v", message, err))
	}
	step.Done = func(result client.Result) {
		if result.Err == nil {
			past.changed(size-workload.Replicas, pass.Now)
		}
	}
	d.status.LastScaleTime = new(metav1.NewTime(pass.Now))
	d.set(autoscalingv2.AbleToScale, true, "SucceededRescale", fmt.Sprintf("the target's scale is being set to %d", size))
}
