package nodelet

import (
	"errors"
	"hash/crc32"
	"log/slog"
	"net/netip"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/config"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// A node's pod range follows from its slot, and node-N has slot N, so nodelets need not
// agree on anything. Nodes of other names take a free slot among the spare ones. The
// apiserver gives no range twice, and a node that is refused its range takes a spare one.
// TestNodeWhoseRangeIsTakenGetsAnother guards this.
const (
	// slots is how many /24 ranges 10.0.0.0/8 has outside 10.96.0.0/12, which is left to Services and nodes.
	slots      = 240 << 8
	firstSpare = config.MaxNodes + 1
	// podsInSmallRange is how many pods a /24 has addresses for.
	podsInSmallRange = 253
)

// podRange starts at 10.244.0.0/24 and counts on, wrapping within 10.0.0.0/8. A node
// with room for more pods than that holds gets a /20 of the reserved 240.0.0.0/4.
func podRange(slot int, pods int64) netip.Prefix {
	if pods > podsInSmallRange {
		return netip.PrefixFrom(netip.AddrFrom4([4]byte{byte(240 + slot>>12), byte(slot >> 4), byte(slot << 4), 0}), 20)
	}
	second := 112 + (244-112+slot>>8)%(slots>>8)
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(second), byte(slot), 0}), 24)
}

func numberedSlot(name string) (int, bool) {
	slot, err := strconv.Atoi(strings.TrimPrefix(name, "node-"))
	return slot, err == nil && slot >= 0 && slot < firstSpare && name == "node-"+strconv.Itoa(slot)
}

// spareRange returns the first range not taken, from a slot that the name picks.
func spareRange(name string, pods int64, taken map[string]bool) (netip.Prefix, error) {
	const spares = slots - firstSpare
	start := int(crc32.ChecksumIEEE([]byte(name)) % spares)
	for i := range spares {
		if prefix := podRange(firstSpare+(start+i)%spares, pods); !taken[prefix.String()] {
			taken[prefix.String()] = true
			return prefix, nil
		}
	}
	return netip.Prefix{}, errors.New("no pod range is left for node " + name + ": name nodes node-1, node-2 and so on")
}

// chooseRanges settles the range with which each node would be registered.
func (n *Nodelet) chooseRanges() (err error) {
	var taken map[string]bool
	for _, name := range n.config.Nodes {
		pods := n.runtime.Machine(name).Capacity[corev1.ResourcePods]
		if slot, ok := numberedSlot(name); ok {
			n.nodes[name].podRange = podRange(slot, pods.Value())
			continue
		}
		if taken == nil {
			taken = n.rangesInUse()
		}
		if n.nodes[name].podRange, err = spareRange(name, pods.Value(), taken); err != nil {
			return err
		}
	}
	return nil
}

// register makes a write that may ask for the node's range. A conflict may mean that another Node has that.
func (n *Nodelet) register(pass *controller.Pass, node *node, write client.Write) {
	step := pass.Write(write)
	step.Actor = source
	step.Done = func(result client.Result) {
		if apierrors.IsConflict(result.Err) && !node.hasRange() {
			go func() {
				taken := n.rangesInUse()
				n.runner.Post(n.ctx, func() { n.chooseAgain(node, taken) })
			}()
		}
	}
}

func (n *node) hasRange() bool { return n.exists && n.object.Spec.PodCIDR != "" }

func (n *Nodelet) chooseAgain(node *node, taken map[string]bool) {
	if node.hasRange() || !taken[node.podRange.String()] {
		return
	}
	pods := n.runtime.Machine(node.name).Capacity[corev1.ResourcePods]
	spare, err := spareRange(node.name, pods.Value(), taken)
	if err != nil {
		slog.Error("cannot register a node", "error", err)
		return
	}
	node.podRange = spare
	n.nodeQueue.Add(api.Key{Name: node.name})
}

func (n *Nodelet) rangesInUse() map[string]bool {
	nodes, err := client.List(n.ctx, n.config.Client, api.Nodes, client.Filter{})
	for err != nil && timings.Sleep(n.ctx, time.Second) {
		slog.Warn("cannot list the nodes", "error", err)
		nodes, err = client.List(n.ctx, n.config.Client, api.Nodes, client.Filter{})
	}
	taken := map[string]bool{}
	for _, node := range nodes {
		taken[node.Spec.PodCIDR] = true
	}
	return taken
}
