package lan

import (
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/nodelet/network"
	"github.com/skiff-k8s/skiff/internal/nodelet/proxy"
)

// door is a place on the host's loopback that leads to a Service.
type door struct {
	network string
	address netip.AddrPort
}

// doors gives the backends of each node port and LoadBalancer port. Anyone who may write
// a Service's status chooses its addresses, so none beyond loopback is opened.
func doors(ports []proxy.Port) map[door][]netip.AddrPort {
	all := map[door][]netip.AddrPort{}
	for _, port := range ports {
		nodePort := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port.NodePort)
		for _, address := range append([]netip.AddrPort{nodePort}, port.Balancers...) {
			if address.Port() != 0 && address.Addr().Is4() && address.Addr().IsLoopback() && port.Protocol != corev1.ProtocolSCTP {
				all[door{strings.ToLower(string(port.Protocol)) + "4", address}] = port.Backends
			}
		}
	}
	return all
}

// opening is a door that is being served.
type opening struct {
	io.Closer
	door
	backends atomic.Pointer[[]netip.AddrPort]
}

// dial tries the backends in a random order: one may be on a node that has just been lost.
func (o *opening) dial() (conn net.Conn, err error) {
	backends := *o.backends.Load()
	err = errors.New("the Service has no ready endpoint")
	for _, i := range rand.Perm(len(backends)) {
		if conn, err = net.DialTimeout(o.network, backends[i].String(), dialPatience); err == nil {
			break
		}
	}
	return conn, err
}

func (o *opening) listen() error {
	if o.network == "tcp4" {
		listener, err := net.Listen(o.network, o.address.String())
		if o.Closer = listener; err == nil {
			go relayTCP(listener, o.dial)
		}
		return err
	}
	front, err := net.ListenUDP(o.network, net.UDPAddrFromAddrPort(o.address))
	if o.Closer = front; err == nil {
		go relayUDP(front, o.dial, func(backend netip.AddrPort) bool { return slices.Contains(*o.backends.Load(), backend) })
	}
	return err
}

// Balance serves the cluster's node ports and LoadBalancers on the host, until ctx ends.
// It dials pods itself, and goes on with those that it last heard of if the cluster falls silent.
func (l LAN) Balance(ctx context.Context, host Host, cluster *client.Client) {
	open := map[door]*opening{}
	network.Follow(ctx, cluster, func(view network.View) error {
		err := network.SetRoutes(slices.Collect(maps.Values(view.Routes)))
		wanted := doors(proxy.Ports(view.Services, proxy.Reach{Fake: view.Fake, Host: l.Gateway()}))
		for d, o := range open {
			if _, kept := wanted[d]; !kept {
				_ = o.Close()
				delete(open, d)
			}
		}
		for d, backends := range wanted {
			if o := open[d]; o != nil {
				o.backends.Store(&backends)
				continue
			}
			o := &opening{door: d}
			o.backends.Store(&backends)
			if refused := host.do(o.listen); refused != nil {
				err = errors.Join(err, refused)
			} else {
				open[d] = o
			}
		}
		return err
	})
}
