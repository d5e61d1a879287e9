package proxy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/skiff-k8s/skiff/internal/api"
)

// table is a node's whole ruleset. `nft -f` swaps it in as one transaction, and
// connections that are open keep their backends. Only addresses, numbers and protocols go
// into it, never a name that a user chose.
//
// Traffic is masqueraded where the answer would not otherwise come back through this node:
// when it came in by a node port, when a pod has reached itself, and when it leaves the
// pods' network. A Service with no backend refuses. Any other Service address drops, so
// that a client who is quicker than this node's news gets through on its next try.
const table = `table ip skiff
delete table ip skiff
table ip skiff {
%[1]s	map cluster-ips { type ipv4_addr . inet_proto . inet_service : verdict;%[2]s }
	map node-ports { type inet_proto . inet_service : verdict;%[3]s }
	set no-backends { type ipv4_addr . inet_proto . inet_service;%[4]s }
	set hairpins { type ipv4_addr . ipv4_addr;%[5]s }
	set pod-ranges { type ipv4_addr; flags interval; auto-merge;%[6]s }
	chain services {
		ip daddr . meta l4proto . th dport vmap @cluster-ips
		fib daddr type local ip daddr != 127.0.0.0/8 meta l4proto . th dport vmap @node-ports
	}
	chain unserved {
		ip daddr . meta l4proto . th dport @no-backends goto refuse
		ip daddr %[8]s fib daddr type != local drop
	}
	chain refuse {
		meta l4proto tcp reject with tcp reset
		reject
	}
	chain nat-prerouting { type nat hook prerouting priority -100; jump services; }
	chain nat-output { type nat hook output priority -100; jump services; }
	chain filter-forward { type filter hook forward priority 0; ct state invalid drop; jump unserved; }
	chain filter-output { type filter hook output priority 0; jump unserved; }
	chain nat-postrouting {
		type nat hook postrouting priority 100;
		ct mark & 0x4000 != 0 masquerade fully-random
		ct status dnat ip saddr . ip daddr @hairpins masquerade
		ip saddr %[7]s ip daddr != @pod-ranges masquerade
	}
}
`

// Rules returns the ruleset of the node whose pods are in own. podRanges are those of all nodes.
func Rules(ports []Port, own netip.Prefix, podRanges []netip.Prefix) string {
	var chains strings.Builder
	var clusterIPs, nodePorts, noBackends, hairpins []string
	for _, port := range ports {
		protocol := strings.ToLower(string(port.Protocol))
		key := fmt.Sprintf("%s . %s . %d", port.Cluster.Addr(), protocol, port.Cluster.Port())
		if len(port.Backends) == 0 {
			noBackends = append(noBackends, key)
			continue
		}
		var choices []string
		for i, backend := range port.Backends {
			choices = append(choices, fmt.Sprintf("%d : %s . %d", i, backend.Addr(), backend.Port()))
			if own.Contains(backend.Addr()) {
				hairpins = append(hairpins, fmt.Sprintf("%[1]s . %[1]s", backend.Addr()))
			}
		}
		chain := fmt.Sprintf("%s-%s-%d", protocol, port.Cluster.Addr(), port.Cluster.Port())
		fmt.Fprintf(&chains, "\tchain %s { meta l4proto %s dnat ip to numgen random mod %d map { %s }; }\n", chain, protocol, len(choices), strings.Join(choices, ", "))
		clusterIPs = append(clusterIPs, key+" : goto "+chain)
		if port.NodePort != 0 {
			fmt.Fprintf(&chains, "\tchain outside-%[1]s { ct mark set ct mark | 0x4000 goto %[1]s; }\n", chain)
			nodePorts = append(nodePorts, fmt.Sprintf("%s . %d : goto outside-%s", protocol, port.NodePort, chain))
		}
	}
	ranges := []string{own.String()}
	for _, prefix := range podRanges {
		ranges = append(ranges, prefix.String())
	}
	return fmt.Sprintf(table, &chains, elements(clusterIPs), elements(nodePorts), elements(noBackends), elements(hairpins), elements(ranges), own, api.ServiceRange)
}

func elements(items []string) string {
	if len(items) == 0 {
		return ""
	}
	slices.Sort(items)
	return " elements = { " + strings.Join(slices.Compact(items), ", ") + " };"
}
