// Package network keeps a real node's network in step with the cluster: its pods' CNI
// configuration, routes to other nodes' pods, the Service rules, and the DNS zone.
//
// The kernel carries all traffic, and nothing here is undone when the nodelet stops or
// hears no more. A nodelet that starts changes no route or rule before it has a snapshot.
// So an outage of the control plane leaves the network as it last was.
// TestNetworkOutlivesTheControlPlane guards this.
package network

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/atomicfile"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/nodelet/dns"
	"github.com/skiff-k8s/skiff/internal/nodelet/proxy"
)

// Config says which node this is.
type Config struct {
	Node string
	// CNIConfigDir is where its containerd looks for the pods' network.
	CNIConfigDir string
	// Host is as in proxy.Reach.
	Host netip.Addr
}

// Agent looks after one node.
type Agent struct {
	config Config
	names  dns.Server
	// problem is why the node has never yet had a whole network, or nil.
	problem atomic.Pointer[string]
	// loaded is the ruleset that the kernel has.
	loaded string
}

// Start serves DNS and follows the cluster, until ctx ends.
func Start(ctx context.Context, cluster *client.Client, config Config) (*Agent, error) {
	a := &Agent{config: config}
	a.names.Upstreams = dns.Upstreams("/etc/resolv.conf")
	a.problem.Store(new("waiting for the cluster"))
	if err := errors.Join(Forward(), acceptLocally(api.ClusterDNS)); err != nil {
		return nil, fmt.Errorf("set up the node's network: %w", err)
	}
	if err := a.names.Listen(ctx, netip.AddrPortFrom(api.ClusterDNS, 53).String()); err != nil {
		return nil, fmt.Errorf("serve DNS: %w", err)
	}
	go Follow(ctx, cluster, func(view View) error {
		err := a.apply(ctx, view)
		if err == nil {
			a.problem.Store(nil)
		} else if a.problem.Load() != nil {
			a.problem.Store(new(err.Error()))
		}
		return err
	})
	return a, nil
}

// Report says whether the network has been set up.
func (a *Agent) Report(status *daemon.Status) {
	if problem := a.problem.Load(); problem != nil && status.NotReady == "" {
		status.NotReady = "setting up its network: " + *problem
	}
}

func (a *Agent) apply(ctx context.Context, view View) error {
	a.names.Set(dns.NewZone(view.Services))
	own, registered := view.Routes[a.config.Node]
	if !registered {
		return errors.New("the node has no pod range yet")
	}
	// The pods here have a route each. The rest of their range must not go to the gateway, which would send it back.
	view.Routes[a.config.Node] = Route{Pods: own.Pods}
	routes := slices.Collect(maps.Values(view.Routes))
	var ranges []netip.Prefix
	for _, route := range routes {
		ranges = append(ranges, route.Pods)
	}
	if err := SetRoutes(routes); err != nil {
		return err
	}
	ports := proxy.Ports(view.Services, proxy.Reach{Fake: view.Fake, Host: a.config.Host})
	if rules := proxy.Rules(ports, own.Pods, ranges); rules != a.loaded {
		if err := errors.Join(LoadRules(ctx, rules), forgetStaleFlows(ports)); err != nil {
			return err
		}
		a.loaded = rules
	}
	// This comes last: it is what lets containerd start pods, and so makes the node Ready.
	path, config := filepath.Join(a.config.CNIConfigDir, "10-skiff.conflist"), fmt.Appendf(nil, cniConfig, own.Pods)
	if present, _ := os.ReadFile(path); bytes.Equal(present, config) {
		return nil
	}
	return atomicfile.Write(path, config, 0o644)
}

// cniConfig gives each pod a link of its own to the node, which routes between them. With
// no bridge, every packet meets the Service rules, whatever kernel modules are loaded.
const cniConfig = `{"cniVersion": "1.0.0", "name": "skiff", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "ranges": [[{"subnet": "%s"}]], "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}
]}
`

// Forward has this network namespace pass packets on.
func Forward() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) }

// LoadRules gives nftables a script, which takes effect whole or not at all.
func LoadRules(ctx context.Context, rules string) error {
	cmd := exec.CommandContext(ctx, "nft", "-f", "-")
	cmd.Stdin = strings.NewReader(rules)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("load the nftables rules: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}
