package network

import (
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/nodelet/proxy"
)

// retryInterval is how soon a View that could not be applied is tried again.
const retryInterval = time.Second

// View is the cluster's network at one moment.
type View struct {
	// Routes has the way to each real node's pods, by the node's name.
	Routes map[string]Route
	// Fake names the nodes whose pods have no network.
	Fake     map[string]bool
	Services []proxy.Service
}

// Route says that the pods in a range are behind an address.
type Route struct {
	Pods netip.Prefix
	Via  netip.Addr
}

// NewView gathers what the objects say.
func NewView(nodes []*corev1.Node, services []*corev1.Service, endpoints []*discoveryv1.EndpointSlice) View {
	view := View{Routes: map[string]Route{}, Fake: map[string]bool{}}
	for _, node := range nodes {
		pods, _ := netip.ParsePrefix(node.Spec.PodCIDR)
		i := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
		if i < 0 || !pods.Addr().Is4() {
			continue
		}
		// A fake node has no machine, and so takes its address from its own range.
		if via, _ := netip.ParseAddr(node.Status.Addresses[i].Address); pods.Contains(via) {
			view.Fake[node.Name] = true
		} else if via.Is4() {
			view.Routes[node.Name] = Route{pods.Masked(), via}
		}
	}
	byService := map[api.Key][]*discoveryv1.EndpointSlice{}
	for _, slice := range endpoints {
		key := api.Key{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
		byService[key] = append(byService[key], slice)
	}
	for _, svc := range services {
		view.Services = append(view.Services, proxy.Service{Service: svc, Slices: byService[api.KeyOf(svc)]})
	}
	return view
}

// Follow calls apply with the latest View whenever there is a new one, until ctx ends.
// Changes that arrive while apply runs make one View.
func Follow(ctx context.Context, cluster *client.Client, apply func(View) error) {
	cache := client.NewCache(cluster)
	nodes, services, endpoints := client.Watch(cache, api.Nodes), client.Watch(cache, api.Services), client.Watch(cache, api.EndpointSlices)
	due := true
	nodes.OnChange(func(_, _ *corev1.Node, _ api.Version) { due = true })
	services.OnChange(func(_, _ *corev1.Service, _ api.Version) { due = true })
	endpoints.OnChange(func(_, _ *discoveryv1.EndpointSlice, _ api.Version) { due = true })
	cache.Start(ctx)
	var retry <-chan time.Time
	for complaint := ""; ctx.Err() == nil && cache.Reach(ctx, 0) == nil; {
		if due {
			err := apply(NewView(slices.Collect(nodes.All()), slices.Collect(services.All()), slices.Collect(endpoints.All())))
			if due = err != nil; !due {
				complaint = ""
			} else if retry = time.After(retryInterval); err.Error() != complaint {
				complaint = err.Error()
				slog.Warn("the network is not as it should be yet", "error", err)
			}
		}
		select {
		case <-cache.Changed():
		case <-retry:
		case <-ctx.Done():
		}
	}
}
