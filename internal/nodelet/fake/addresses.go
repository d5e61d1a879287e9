package fake

import (
	"fmt"
	"net/netip"
)

// addresses hands out those of a node's pod range in turn, so that a freed one is the
// last to be used again.
type addresses struct {
	taken map[netip.Addr]bool
	last  netip.Addr
}

// keep marks the address that a recalled pod has as taken.
func (a *addresses) keep(text string) netip.Addr {
	address, err := netip.ParseAddr(text)
	if err == nil {
		a.mark(address)
		if a.last.Less(address) {
			a.last = address
		}
	}
	return address
}

// take returns a free address. The range's first two and its last are not for pods.
func (a *addresses) take(cidr string) (netip.Addr, error) {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("the node has no usable podCIDR: %w", err)
	}
	first := prefix.Masked().Addr().Next().Next()
	for range len(a.taken) + 1 {
		if a.last = a.last.Next(); a.last.Less(first) || !prefix.Contains(a.last.Next()) {
			a.last = first
		}
		if !a.taken[a.last] {
			a.mark(a.last)
			return a.last, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("no address is free in the node's range %s", cidr)
}

func (a *addresses) mark(address netip.Addr) {
	if a.taken == nil {
		a.taken = map[netip.Addr]bool{}
	}
	a.taken[address] = true
}

func (a *addresses) free(address netip.Addr) { delete(a.taken, address) }
