package lan

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"
)

const (
	dialPatience = 2 * time.Second
	// flowLifetime is how long a UDP client that has gone quiet keeps its backend.
	flowLifetime = 30 * time.Second
	maxDatagram  = 1 << 16
)

// relayTCP joins each connection to one from dial, until the listener is closed.
func relayTCP(listener net.Listener, dial func() (net.Conn, error)) {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of files, until some connection ends
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go func() {
			defer client.Close()
			server, err := dial()
			if err != nil {
				_ = client.(*net.TCPConn).SetLinger(0) // a reset is the nearest thing to a refusal
				return
			}
			defer server.Close()
			var wg sync.WaitGroup
			wg.Go(func() { pass(server, client) })
			pass(client, server)
			wg.Wait()
		}()
	}
}

// pass copies one direction. A clean end leaves the other direction open, and an error does not.
func pass(to, from net.Conn) {
	if _, err := io.Copy(to, from); err == nil {
		_ = to.(*net.TCPConn).CloseWrite()
		return
	}
	_, _ = to.Close(), from.Close()
}

// relayUDP gives each client a socket from dial, for as long as it is in use and its backend is current.
func relayUDP(front *net.UDPConn, dial func() (net.Conn, error), current func(netip.AddrPort) bool) {
	var flows sync.Map
	datagram := make([]byte, maxDatagram)
	for {
		n, client, err := front.ReadFromUDPAddrPort(datagram)
		if err != nil {
			return
		}
		known, _ := flows.Load(client)
		flow, _ := known.(net.Conn)
		if flow == nil || !current(flow.RemoteAddr().(*net.UDPAddr).AddrPort()) {
			if flow, err = dial(); err != nil {
				continue
			}
			flows.Store(client, flow)
			go func() {
				defer flow.Close()
				defer flows.CompareAndDelete(client, flow)
				answer := make([]byte, maxDatagram)
				for n, err := flow.Read(answer); err == nil; n, err = flow.Read(answer) {
					_, _ = front.WriteToUDPAddrPort(answer[:n], client)
				}
			}()
		}
		_ = flow.SetReadDeadline(time.Now().Add(flowLifetime))
		_, _ = flow.Write(datagram[:n])
	}
}

// Bring makes a port of the host's loopback answer on the same port of the gateway.
func (l LAN) Bring(host Host, address string) error {
	listener, err := net.Listen("tcp4", l.Brought(address))
	if err != nil {
		return err
	}
	go relayTCP(listener, func() (conn net.Conn, err error) {
		err = host.do(func() (err error) {
			conn, err = net.DialTimeout("tcp4", address, dialPatience)
			return err
		})
		return conn, err
	})
	return nil
}

// Brought rewrites addresses on the host's loopback to where nodes find them.
func (l LAN) Brought(addresses string) string {
	return strings.ReplaceAll(addresses, "127.0.0.1:", l.Gateway().String()+":")
}
