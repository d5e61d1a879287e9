package api

import "net/netip"

var (
	// ServiceRange holds the cluster IPs.
	ServiceRange = netip.MustParsePrefix("10.96.0.0/16")
	// ClusterDNS is where each real node answers its pods' DNS queries.
	ClusterDNS = netip.MustParseAddr("10.96.0.10")
)

// ClusterDomain ends the DNS name of every Service and pod.
const ClusterDomain = "cluster.local"
