package network

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/skiff-k8s/skiff/internal/nodelet/proxy"
)

// routeProtocol marks skiff's routes among others: `ip route show proto 83` lists them.
const routeProtocol = 83

// IPNet is a prefix as netlink takes it.
func IPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

// SetRoutes makes skiff's routes be these. One with no Via refuses its traffic.
func SetRoutes(routes []Route) error {
	present, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	if err != nil {
		return fmt.Errorf("list the routes: %w", err)
	}
	for _, route := range routes {
		wanted := netlink.Route{Dst: IPNet(route.Pods), Gw: route.Via.AsSlice(), Protocol: routeProtocol}
		if !route.Via.IsValid() {
			wanted.Type = unix.RTN_UNREACHABLE
		}
		present = slices.DeleteFunc(present, func(r netlink.Route) bool { return r.Dst.String() == wanted.Dst.String() })
		// One Node with an address on some other network must not cost the rest their Services.
		if err := netlink.RouteReplace(&wanted); err != nil {
			slog.Warn("cannot route to a node's pods", "pods", route.Pods, "via", route.Via, "error", err)
		}
	}
	for _, unwanted := range present {
		err = errors.Join(err, netlink.RouteDel(&unwanted))
	}
	return err
}

// acceptLocally makes traffic for ip end at this node. It is a route and not an address,
// so that nothing takes it for the node's own.
func acceptLocally(ip netip.Addr) error {
	const loopback = 1
	return netlink.RouteReplace(&netlink.Route{
		Dst: IPNet(netip.PrefixFrom(ip, 32)), Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST, LinkIndex: loopback,
	})
}

// staleFlows is a netlink.CustomConntrackFilter.
type staleFlows struct {
	ports []proxy.Port
	local []netlink.Addr
}

func (s staleFlows) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	at := func(ip net.IP, port uint16) netip.AddrPort {
		address, _ := netip.AddrFromSlice(ip)
		return netip.AddrPortFrom(address.Unmap(), port)
	}
	isLocal := func(ip netip.Addr) bool {
		return slices.ContainsFunc(s.local, func(a netlink.Addr) bool { return a.IP.Equal(ip.AsSlice()) })
	}
	return flow.Forward.Protocol == unix.IPPROTO_UDP &&
		proxy.Stale(s.ports, at(flow.Forward.DstIP, flow.Forward.DstPort), at(flow.Reverse.SrcIP, flow.Reverse.SrcPort), isLocal)
}

func forgetStaleFlows(ports []proxy.Port) error {
	local, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err == nil {
		_, err = netlink.ConntrackDeleteFilters(netlink.ConntrackTable, unix.AF_INET, staleFlows{ports, local})
	}
	if err != nil {
		return fmt.Errorf("forget stale UDP flows: %w", err)
	}
	return nil
}
