// Package lan is the network that a cluster's real nodes are plugged into.
//
//	       host  10.99.C.253 ──┐                 ┌── node-1  10.99.C.1
//	                           ├── switch ───────┤
//	the outside ── slirp4netns ┘   10.99.C.254   └── node-2  10.99.C.2
//
// One process holds it all, in a network namespace of its own. The host gains one link, which
// goes when that process does, and its firewall and settings are never touched. What must
// cross between the two is relayed: nodes' calls to the apiservers, which listen only on the
// host's loopback, and the host's calls to node ports and LoadBalancers.
package lan

import (
	"net/netip"
	"os"
	"strings"

	"github.com/skiff-k8s/skiff/internal/launcher/box"
)

// MaxNode is the highest number that a node on a LAN can have.
const MaxNode = 250

// The way out, as slirp4netns lays out its network.
const (
	uplinkRange = "10.98.0.0/24"
	// Nameserver passes queries on to the host's resolver.
	Nameserver = "10.98.0.3"
)

var uplink = box.Need{Program: "slirp4netns", Package: "slirp4netns"}

// Needs lists what a LAN needs of this machine. One with no way out has none to share.
func Needs() []box.Need {
	routes, _ := os.ReadFile("/proc/net/route")
	for line := range strings.Lines(string(routes)) {
		if fields := strings.Fields(line); len(fields) > 7 && fields[1] == "00000000" && fields[7] == "00000000" {
			return []box.Need{uplink}
		}
	}
	return nil
}

// LAN is one cluster's.
type LAN struct {
	// Number sets its addresses apart from those of other clusters.
	Number byte
	// Link names its link on the host.
	Link string
}

// Node is the address of the node with that number.
func (l LAN) Node(number int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, 99, l.Number, byte(number)})
}

// Gateway is the nodes' way out. It answers on the apiservers' ports too.
func (l LAN) Gateway() netip.Addr { return l.Node(254) }

func (l LAN) host() netip.Addr { return l.Node(253) }
