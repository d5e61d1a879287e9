package nodelet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// serve answers the apiservers' questions on the admin port.
func (n *Nodelet) serve() {
	handle(n, api.NodeletLog, n.serveLog)
	handle(n, api.NodeletPodUsage, n.servePodUsage)
	handle(n, api.NodeletNodeUsage, n.serveNodeUsage)
	n.config.Process.Handle(api.NodeletStream, http.HandlerFunc(n.serveStream), api.RoleAPIServer)
}

// handle decodes each question for answer, which returns an error only if it has written nothing.
func handle[Q any](n *Nodelet, path string, answer func(context.Context, http.ResponseWriter, Q) error) {
	n.config.Process.Handle("POST "+path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question Q
		err := json.NewDecoder(r.Body).Decode(&question)
		if err == nil {
			err = answer(r.Context(), w, question)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}), api.RoleAPIServer)
}

// inspect calls look on the goroutine that owns the pods, and waits for it.
func inspect[T any](ctx context.Context, n *Nodelet, look func() (T, error)) (T, error) {
	var seen T
	done := make(chan error, 1)
	n.runner.Post(ctx, func() {
		var err error
		seen, err = look()
		done <- err
	})
	select {
	case err := <-done:
		return seen, err
	case <-ctx.Done():
		var nothing T
		return nothing, ctx.Err()
	}
}

// Inspect calls look with a pod and the runtime's hold on it, on the goroutine that owns
// them, and waits for it. look must not block, nor keep the pod.
func Inspect[T any](ctx context.Context, n *Nodelet, uid types.UID, look func(*lifecycle.Pod, lifecycle.Sandbox) (T, error)) (T, error) {
	return inspect(ctx, n, func() (nothing T, _ error) {
		if p := n.pods[uid]; p != nil {
			return look(&p.Pod, p.sandbox)
		}
		return nothing, errors.New("the pod is waiting to start: its node has not heard of it yet")
	})
}

func (n *Nodelet) serveLog(ctx context.Context, w http.ResponseWriter, request api.LogRequest) error {
	options := &request.Options
	log, err := Inspect(ctx, n, request.Pod, func(p *lifecycle.Pod, sandbox lifecycle.Sandbox) (lifecycle.Log, error) {
		i := p.Index(options.Container)
		if i < 0 {
			return nil, fmt.Errorf("container %q is not in pod %q", options.Container, p.Object.Name)
		}
		run, err := p.LoggedRun(i, options.Previous)
		if err != nil {
			return nil, err
		}
		return sandbox.Log(i, run), nil
	})
	if err != nil {
		return err
	}
	flush := http.NewResponseController(w).Flush
	if err := errors.Join(flush(), printLog(ctx, w, flush, log, options, time.Now())); err != nil {
		panic(http.ErrAbortHandler) // a log that was cut short must not look whole
	}
	return nil
}

func resources(usage lifecycle.Usage) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(usage.NanoCores, resource.Nano),
		corev1.ResourceMemory: *resource.NewQuantity(usage.MemoryBytes, resource.BinarySI),
	}
}

func (n *Nodelet) servePodUsage(ctx context.Context, w http.ResponseWriter, keys []api.Key) error {
	return n.serveUsage(ctx, w, func(now metav1.Time, window metav1.Duration) marshaler {
		list := &metricsv1beta1.PodMetricsList{}
		for _, key := range keys {
			if obj := n.table.Get(key); obj != nil && n.pods[obj.UID] != nil {
				if containers := n.pods[obj.UID].containerUsage(); len(containers) > 0 {
					meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, CreationTimestamp: now}
					list.Items = append(list.Items, metricsv1beta1.PodMetrics{ObjectMeta: meta, Timestamp: now, Window: window, Containers: containers})
				}
			}
		}
		return list
	})
}

// containerUsage is that of all the running containers, or nil if one has not been measured yet.
func (p *pod) containerUsage() (all []metricsv1beta1.ContainerMetrics) {
	for i := range p.Containers {
		if p.Containers[i].Run.Running() {
			usage, measured := p.sandbox.Usage(i)
			if !measured {
				return nil
			}
			all = append(all, metricsv1beta1.ContainerMetrics{Name: p.Spec(i).Name, Usage: resources(usage)})
		}
	}
	return all
}

// addUsage adds that of the pod's running containers to total.
func (p *pod) addUsage(total *lifecycle.Usage) {
	for i := range p.Containers {
		if p.Containers[i].Run.Running() {
			usage, _ := p.sandbox.Usage(i)
			total.NanoCores, total.MemoryBytes = total.NanoCores+usage.NanoCores, total.MemoryBytes+usage.MemoryBytes
		}
	}
}

func (n *Nodelet) serveNodeUsage(ctx context.Context, w http.ResponseWriter, keys []api.Key) error {
	return n.serveUsage(ctx, w, func(now metav1.Time, window metav1.Duration) marshaler {
		list := &metricsv1beta1.NodeMetricsList{}
		for _, key := range keys {
			if node := n.nodes[key.Name]; node != nil {
				var total lifecycle.Usage
				for p := range node.pods {
					p.addUsage(&total)
				}
				meta := metav1.ObjectMeta{Name: key.Name, CreationTimestamp: now}
				list.Items = append(list.Items, metricsv1beta1.NodeMetrics{ObjectMeta: meta, Timestamp: now, Window: window, Usage: resources(total)})
			}
		}
		return list
	})
}

func (n *Nodelet) serveUsage(ctx context.Context, w http.ResponseWriter, measure func(now metav1.Time, window metav1.Duration) marshaler) error {
	list, err := inspect(ctx, n, func() (marshaler, error) {
		return measure(metav1.Now(), metav1.Duration{Duration: lifecycle.UsageWindow}), nil
	})
	if err != nil {
		return err
	}
	body, err := list.Marshal()
	if err == nil {
		_, _ = w.Write(body)
	}
	return err
}
