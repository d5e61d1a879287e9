// Package netfault breaks a process's network from the inside, so that a partition needs
// no root, no proxy and no firewall.
//
// It does to a connection what a lossy network does to TCP. Nothing is refused or reset.
// Bytes, and the end of a connection too, just fail to arrive, and if the link heals they
// all arrive late, even when their sender has long given up. With no fault set, a read
// or a write costs one atomic load more, and a write an uncontended lock.
//
// There is one network, so the faults are the whole process's. They end with it.
package netfault

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Faults is what is wrong with one process's network. The zero value is a sound one.
type Faults struct {
	// All cuts every link. Only the administrator still reaches the admin port.
	All bool `json:"all,omitempty"`
	// Raft cuts an apiserver's links to the other members, and leaves it its clients.
	Raft bool `json:"raft,omitempty"`
	// Cut names processes to which the link is cut, and Addresses are where those listen.
	Cut       []string `json:"cut,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	// Delay holds up everything on the connections that the process makes, each way.
	Delay time.Duration `json:"delay,omitempty"`
	// WatchLag holds up a component's watch alone, so that its cache is behind.
	WatchLag time.Duration `json:"watchLag,omitempty"`
}

// Cuts reports whether any link is cut.
func (f Faults) Cuts() bool { return f.All || f.Raft || len(f.Cut) > 0 }

// IsZero reports whether nothing is wrong.
func (f Faults) IsZero() bool { return !f.Cuts() && f.Delay == 0 && f.WatchLag == 0 }

func (f Faults) String() string {
	var parts []string
	switch {
	case f.All:
		parts = append(parts, "all links cut")
	case f.Raft:
		parts = append(parts, "Raft links cut")
	}
	if len(f.Cut) > 0 && !f.All {
		parts = append(parts, "cut from "+strings.Join(f.Cut, ", "))
	}
	if f.Delay > 0 {
		parts = append(parts, "link delayed by "+f.Delay.String())
	}
	if f.WatchLag > 0 {
		parts = append(parts, "watch delayed by "+f.WatchLag.String())
	}
	return strings.Join(parts, "; ")
}

// setting is the faults for a while.
type setting struct {
	Faults
	replaced chan struct{}
}

// present is nil while there is no fault.
var present atomic.Pointer[setting]

// Set replaces the process's faults.
func Set(faults Faults) {
	var next *setting
	if !faults.IsZero() {
		next = &setting{Faults: faults, replaced: make(chan struct{})}
	}
	if last := present.Swap(next); last != nil {
		close(last.replaced)
	}
}

// Present returns the process's faults.
func Present() Faults {
	if s := present.Load(); s != nil {
		return s.Faults
	}
	return Faults{}
}

// Await waits while the link to address is cut. It returns false if done closes first.
// An empty address is that of a caller, which only Faults.All cuts off.
func Await(done <-chan struct{}, address string) bool {
	for {
		s := present.Load()
		if s == nil || !s.All && !slices.Contains(s.Addresses, address) {
			return true
		}
		select {
		case <-s.replaced:
		case <-done:
			return false
		}
	}
}

// Dial makes a connection that is subject to the process's faults.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	if !Await(ctx.Done(), address) {
		return nil, ctx.Err()
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return newConn(socket, address), nil
}

// Listen returns a listener whose connections are subject to the process's faults.
func Listen(address string) (net.Listener, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	l := &listener{Listener: socket}
	l.open, l.markClosed = context.WithCancel(context.Background())
	return l, nil
}

type listener struct {
	net.Listener
	open       context.Context
	markClosed context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if !Await(l.open.Done(), "") {
		_ = socket.Close()
		return nil, net.ErrClosed
	}
	return newConn(socket, ""), nil
}

func (l *listener) Close() error {
	l.markClosed()
	return l.Listener.Close()
}

// Lagged wraps a watch's receive function, so that it is subject to Faults.WatchLag.
// ctx must end when the result is no longer called.
func Lagged[T any](ctx context.Context, receive func() (T, error)) func() (T, error) {
	var late *delayLine[T]
	return func() (T, error) {
		if late != nil {
			return late.next()
		}
		message, err := receive()
		if s := present.Load(); s == nil || s.WatchLag == 0 || err != nil {
			return message, err
		}
		late = startDelayLine(ctx, message, receive, func() time.Duration { return Present().WatchLag })
		return late.next()
	}
}
