package netfault

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// inFlight is how many pieces may be on their way before their sender has to wait.
const inFlight = 1024

// conn is a socket behind the process's faults.
type conn struct {
	net.Conn
	// address is what was dialled. It is empty for a connection that was accepted.
	address    string
	open       context.Context
	markClosed context.CancelFunc

	// incoming replaces reading the socket from the first delay on. unread is the rest of its last piece.
	incoming *delayLine[[]byte]
	unread   []byte

	mu sync.Mutex
	// outgoing replaces writing to the socket from the first fault on, so that order is kept.
	outgoing chan piece[[]byte]
}

func newConn(socket net.Conn, address string) *conn {
	c := &conn{Conn: socket, address: address}
	c.open, c.markClosed = context.WithCancel(context.Background())
	return c
}

func (c *conn) delay() time.Duration {
	if c.address == "" {
		return 0
	}
	return Present().Delay
}

func (c *conn) Read(into []byte) (n int, err error) {
	if c.incoming == nil {
		if n, err = c.Conn.Read(into); present.Load() == nil {
			return n, err
		}
		if err == nil && c.delay() > 0 {
			c.incoming = startDelayLine(c.open, bytes.Clone(into[:n]), c.readPiece, c.delay)
		}
	}
	if c.incoming != nil {
		if len(c.unread) == 0 {
			c.unread, err = c.incoming.next()
		}
		n = copy(into, c.unread)
		c.unread = c.unread[n:]
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) && !Await(c.open.Done(), c.address) {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *conn) readPiece() ([]byte, error) {
	buffer := make([]byte, 16<<10)
	n, err := c.Conn.Read(buffer)
	return buffer[:n], err
}

// detour returns the queue that is to be used in place of the socket, if there is one.
func (c *conn) detour() chan<- piece[[]byte] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outgoing == nil && present.Load() != nil {
		c.outgoing = make(chan piece[[]byte], inFlight)
		go c.deliver()
	}
	return c.outgoing
}

func (c *conn) Write(data []byte) (int, error) {
	outgoing := c.detour()
	if outgoing == nil {
		return c.Conn.Write(data)
	}
	if c.open.Err() == nil {
		select {
		case outgoing <- piece[[]byte]{content: bytes.Clone(data), due: time.Now().Add(c.delay())}:
			return len(data), nil
		case <-c.open.Done():
		}
	}
	return 0, net.ErrClosed
}

// Close tells the other end only once all that was written before has reached it.
func (c *conn) Close() error {
	c.markClosed()
	if c.detour() == nil {
		return c.Conn.Close()
	}
	return c.SetReadDeadline(time.Now())
}

// deliver sends each outgoing piece when it is due and the link is whole.
func (c *conn) deliver() {
	for c.open.Err() == nil || len(c.outgoing) > 0 {
		select {
		case p := <-c.outgoing:
			time.Sleep(time.Until(p.due))
			Await(nil, c.address)
			_ = c.SetWriteDeadline(time.Now().Add(time.Minute))
			_, _ = c.Conn.Write(p.content) // The reader learns of a broken connection.
		case <-c.open.Done():
		}
	}
	Await(nil, c.address)
	_ = c.Conn.Close()
}

// piece is something on its way.
type piece[T any] struct {
	content T
	err     error
	due     time.Time
}

// delayLine receives as fast as it can and hands over late, which adds latency without
// taking throughput.
type delayLine[T any] struct {
	ctx    context.Context
	pieces chan piece[T]
	last   piece[T]
}

func startDelayLine[T any](ctx context.Context, first T, receive func() (T, error), delay func() time.Duration) *delayLine[T] {
	line := &delayLine[T]{ctx: ctx, pieces: make(chan piece[T], inFlight)}
	go func() {
		for p := (piece[T]{content: first}); ; p.content, p.err = receive() {
			p.due = time.Now().Add(delay())
			select {
			case line.pieces <- p:
			case <-ctx.Done():
				return
			}
			if p.err != nil {
				return
			}
		}
	}()
	return line
}

func (l *delayLine[T]) next() (none T, _ error) {
	if l.last.err != nil {
		return none, l.last.err
	}
	select {
	case l.last = <-l.pieces:
	case <-l.ctx.Done():
		return none, l.ctx.Err()
	}
	select {
	case <-time.After(time.Until(l.last.due)):
		return l.last.content, l.last.err
	case <-l.ctx.Done():
		return none, l.ctx.Err()
	}
}
