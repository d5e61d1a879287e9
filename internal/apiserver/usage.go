package apiserver

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds"
	"github.com/skiff-k8s/skiff/internal/store"
)

// usagePatience is how long one nodelet may hold up the usage of all the others.
const usagePatience = 2 * time.Second

// metrics.k8s.io is answered by asking the nodelets concerned, all at once. As with
// Kubernetes' metrics server, what could not be measured is left out.
var _ = extend(func(s *Server, catalog *Catalog) {
	pods := usage[*metricsv1beta1.PodMetrics]{s, api.Pods.Resource, api.NodeletPodUsage, func(body []byte) ([]*metricsv1beta1.PodMetrics, error) {
		var list metricsv1beta1.PodMetricsList
		err := list.Unmarshal(body)
		return pointersTo(list.Items), err
	}}
	catalog.addComputed(kinds.New(api.PodMetrics, kinds.Rules[*metricsv1beta1.PodMetrics]{
		Columns: usageColumns(func(pod *metricsv1beta1.PodMetrics) (corev1.ResourceList, metav1.Duration) {
			total := corev1.ResourceList{}
			for _, container := range pod.Containers {
				for name, amount := range container.Usage {
					amount.Add(total[name])
					total[name] = amount
				}
			}
			return total, pod.Window
		}),
	}), computed{list: pods.list})

	nodes := usage[*metricsv1beta1.NodeMetrics]{s, api.Nodes.Resource, api.NodeletNodeUsage, func(body []byte) ([]*metricsv1beta1.NodeMetrics, error) {
		var list metricsv1beta1.NodeMetricsList
		err := list.Unmarshal(body)
		return pointersTo(list.Items), err
	}}
	catalog.addComputed(kinds.New(api.NodeMetrics, kinds.Rules[*metricsv1beta1.NodeMetrics]{
		Columns: usageColumns(func(node *metricsv1beta1.NodeMetrics) (corev1.ResourceList, metav1.Duration) {
			return node.Usage, node.Window
		}),
	}), computed{list: nodes.list})
})

// usage gathers the metrics, of type T, of one resource's objects.
type usage[T api.Object] struct {
	server *Server
	of     *api.Resource
	path   string
	decode func([]byte) ([]T, error)
}

func (u usage[T]) list(ctx context.Context, selector *Selector) ([]*store.Entry, error) {
	byNodelet, hosts := map[nodeletAddress]map[api.Key]*store.Entry{}, map[string]nodeletAddress{}
	for _, entry := range pageOf(u.server.store.Snapshot(u.of.Name), u.ofMeasured(selector), selector.Key, 0).Entries {
		host, known := hosts[entry.Node]
		if !known {
			host = u.server.liveNodeletOf(entry.Node)
			hosts[entry.Node] = host
		}
		if byNodelet[host] == nil {
			byNodelet[host] = map[api.Key]*store.Entry{}
		}
		byNodelet[host][entry.Key] = entry
	}
	delete(byNodelet, nodeletAddress{})

	ctx, cancel := context.WithTimeout(ctx, usagePatience)
	defer cancel()
	var asking sync.WaitGroup
	answers := make([][]*store.Entry, len(byNodelet))
	for i, host := range slices.Collect(maps.Keys(byNodelet)) {
		asking.Go(func() {
			var err error
			if answers[i], err = u.ask(ctx, host, selector.Kind.Resource, byNodelet[host]); err != nil {
				slog.Debug("no usage from a nodelet", "nodelet", host.name, "error", err)
			}
		})
	}
	asking.Wait()
	return slices.Concat(answers...), nil
}

// ofMeasured turns a selector of metrics into one of the objects that they measure.
func (u usage[T]) ofMeasured(selector *Selector) *Selector {
	measured := *selector
	measured.Kind = u.server.Kinds().ByName(u.of.Name)
	return &measured
}

// ask believes a nodelet only about the objects that it was asked about.
func (u usage[T]) ask(ctx context.Context, host nodeletAddress, kind *api.Resource, about map[api.Key]*store.Entry) ([]*store.Entry, error) {
	answer, err := u.server.askNodelet(ctx, host, u.path, slices.Collect(maps.Keys(about)))
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	body, err := io.ReadAll(answer)
	if err != nil {
		return nil, err
	}
	samples, err := u.decode(body)
	if err != nil {
		return nil, err
	}
	entries := make([]*store.Entry, 0, len(samples))
	for _, sample := range samples {
		if measured := about[api.KeyOf(sample)]; measured != nil {
			sample.SetLabels(measured.Labels())
			entry, err := newEntry(kind, sample, 0)
			if err != nil {
				return nil, err
			}
			entry.Node, entries = measured.Node, append(entries, entry)
		}
	}
	return entries, nil
}

// liveNodeletOf is nodeletOf, or nothing if that is known to be silent.
func (s *Server) liveNodeletOf(name string) nodeletAddress {
	node, _ := cachedCluster{s}.Get(api.Nodes.Resource, api.Key{Name: name}).(*corev1.Node)
	host, err := s.nodeletOf(name)
	if node == nil || err != nil || slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	}) {
		return nodeletAddress{}
	}
	return host
}

func usageColumns[T api.Object](read func(T) (corev1.ResourceList, metav1.Duration)) []kinds.Column[T] {
	column := func(name, format string, cell func(T) string) kinds.Column[T] {
		return kinds.Column[T]{
			TableColumnDefinition: metav1.TableColumnDefinition{Name: name, Type: "string", Format: format},
			Cell:                  func(obj T, _ time.Time) any { return cell(obj) },
		}
	}
	return []kinds.Column[T]{
		column("Name", "name", func(obj T) string { return obj.GetName() }),
		column("cpu", "quantity", func(obj T) string { used, _ := read(obj); return used.Cpu().String() }),
		column("memory", "quantity", func(obj T) string { used, _ := read(obj); return used.Memory().String() }),
		column("Window", "duration", func(obj T) string { _, window := read(obj); return window.Duration.String() }),
	}
}

func pointersTo[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}
