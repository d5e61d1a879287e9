package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/skiff-k8s/skiff/internal/daemon/netfault"
)

// helloTimeout is how long a client may stay connected without beginning TLS.
const helloTimeout = 10 * time.Second

// pass carries one client's connection until either side ends it, or it is cut.
func (g *Gateway) pass(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	hello, err := readHello(client)
	if err != nil {
		return
	}
	b, server, reply := g.connect(ctx, hello)
	if b == nil {
		return
	}
	defer server.Close()
	defer g.track(b, server)()
	if _, err := client.Write(reply); err != nil {
		return
	}
	// TLS says goodbye by itself, so the end of either direction ends both.
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// readHello reads a client's first TLS record.
func readHello(client net.Conn) ([]byte, error) {
	const headerSize, handshakeRecord = 5, 22
	_ = client.SetReadDeadline(time.Now().Add(helloTimeout))
	defer func() { _ = client.SetReadDeadline(time.Time{}) }()
	hello := make([]byte, headerSize)
	if _, err := io.ReadFull(client, hello); err != nil {
		return nil, err
	}
	if hello[0] != handshakeRecord {
		_, _ = io.WriteString(client, "HTTP/1.0 400 Bad Request\r\n\r\nThis port takes HTTPS.\n")
		_, _ = client.Read(make([]byte, 4096)) // Closing with input unread would discard the answer.
		return nil, errors.New("not TLS")
	}
	hello = append(hello, make([]byte, binary.BigEndian.Uint16(hello[3:]))...)
	_, err := io.ReadFull(client, hello[headerSize:])
	return hello, err
}

// connect finds an apiserver that answers a client's hello, or returns nil.
//
// That a dial succeeds shows nothing: the kernel accepts connections for a frozen process.
// But a hello carries no request, so it is safe to offer it to one apiserver after another,
// and the client never notices one that hung before the health checks found out.
func (g *Gateway) connect(ctx context.Context, hello []byte) (b *backend, server net.Conn, reply []byte) {
	var err error
	// If all are too slow for the first round, the machine may just be busy.
	for _, patience := range []time.Duration{g.patience, outdoneLimit * g.patience} {
		g.mu.Lock()
		candidates := ranked(g.backends)
		g.mu.Unlock()
		for _, b := range candidates {
			if server, reply, err = offer(ctx, b.Address, hello, patience); err == nil {
				return b, server, reply
			}
			b.askAgain()
		}
	}
	slog.Debug("no apiserver took a connection", "error", err)
	return nil, nil, nil
}

func offer(ctx context.Context, address string, hello []byte, patience time.Duration) (server net.Conn, reply []byte, err error) {
	deadline := time.Now().Add(patience)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if server, err = netfault.Dial(ctx, address); err != nil {
		return nil, nil, err
	}
	_ = server.SetDeadline(deadline)
	reply = make([]byte, 1)
	if _, err = server.Write(hello); err == nil {
		_, err = io.ReadFull(server, reply)
	}
	if err != nil {
		_ = server.Close()
		return nil, nil, err
	}
	_ = server.SetDeadline(time.Time{})
	return server, reply, nil
}

// track lets a connection be cut, until the returned function is called.
func (g *Gateway) track(b *backend, server net.Conn) (untrack func()) {
	open := openConnections.WithLabelValues(b.Name)
	open.Inc()
	g.mu.Lock()
	defer g.mu.Unlock()
	b.conns[server] = struct{}{}
	return func() {
		open.Dec()
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(b.conns, server)
	}
}
