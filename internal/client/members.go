package client

import (
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// follow takes in the apiservers that a pulse has listed.
func (c *Client) follow(listed []string) {
	if !c.config.FollowMembers || len(listed) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// One that was given is never dropped: it may be just about to be listed.
	next := slices.Clone(c.config.APIServers)
	for _, address := range listed {
		if address = seenFrom(next[0], address); !slices.Contains(next, address) {
			next = append(next, address)
		}
	}
	if !slices.Equal(next, c.known) {
		slog.Info("the apiservers have changed", "addresses", listed)
		c.known = next
	}
}

// seenFrom corrects a listed address on loopback, which is that of the apiservers' machine.
// A real node reaches that machine by another address: the one that it was given.
func seenFrom(given, listed string) string {
	host, _, _ := net.SplitHostPort(given)
	if address, err := netip.ParseAddrPort(listed); err == nil && address.Addr().IsLoopback() {
		return net.JoinHostPort(host, strconv.Itoa(int(address.Port())))
	}
	return listed
}

// apiservers returns the addresses to try, the preferred one first.
func (c *Client) apiservers() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known
}
