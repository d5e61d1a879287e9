package client

import (
	"log/slog"
	"slices"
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
		if !slices.Contains(next, address) {
			next = append(next, address)
		}
	}
	if !slices.Equal(next, c.known) {
		slog.Info("the apiservers have changed", "addresses", listed)
		c.known = next
	}
}

// apiservers returns the addresses to try, the preferred one first.
func (c *Client) apiservers() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known
}
