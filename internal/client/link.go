package client

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"

	"github.com/skiff-k8s/skiff/internal/daemon/netfault"
	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

const (
	// maxMessage is the largest reply accepted, such as an unpaged list.
	maxMessage = 1 << 30
	// window is the flow-control window. Fixing it spares the pings that would tune it.
	window = 4 << 20
	// dialTimeout bounds one attempt, so that a stale address is soon looked up again.
	dialTimeout = 2 * time.Second
)

// gRPC would give any message of over 32 KiB a whole megabyte, and clear all of it for each.
func init() {
	pool, _ := mem.NewBinaryTieredBufferPool(8, 10, 12, 14, 15, 16, 17, 18, 19, 20) // the exponents are valid
	experimental.SetDefaultBufferPool(pool)
}

var errLinkRetired = errors.New("moved to another apiserver")

// Link is one connection to one apiserver.
type Link struct {
	Address string
	Conn    *grpc.ClientConn
	Objects skiffv1.ObjectsClient

	ctx   context.Context
	end   context.CancelCauseFunc
	beats chan struct{}
}

// Done is closed when the link has broken or been given up.
func (l *Link) Done() <-chan struct{} { return l.ctx.Done() }

// Bind returns a context that ends with ctx or with the link, for calls on the link.
func (l *Link) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.ctx, func() { cancel(context.Cause(l.ctx)) })
	return ctx, func() { stop(); cancel(context.Canceled) }
}

// retire ends the calls bound to the link now, and closes its socket after linger.
// Closing it at once would tell the apiserver that a leader had died, before that
// leader could carry its term over to the next link.
func (l *Link) retire(linger time.Duration) {
	l.end(errLinkRetired)
	time.AfterFunc(linger, func() { _ = l.Conn.Close() })
}

// connect returns a link to address once its first beat has arrived.
func (c *Client) connect(ctx context.Context, address string) (*Link, error) {
	// A new connection for each attempt has no backoff and no remembered address.
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(c.transport), grpc.WithContextDialer(netfault.Dial), grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(4*window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))
	if err != nil {
		return nil, err
	}
	link := &Link{Address: address, Conn: conn, Objects: skiffv1.NewObjectsClient(conn), beats: make(chan struct{}, 1)}
	link.ctx, link.end = context.WithCancelCause(context.Background())
	go func() { link.end(link.followPulse(c.follow)) }()

	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	select {
	case <-link.beats:
		return link, nil
	case <-link.ctx.Done():
		err = context.Cause(link.ctx)
	case <-ctx.Done():
		err = ctx.Err()
	}
	link.retire(0)
	return nil, err
}

func (l *Link) followPulse(follow func(apiservers []string)) error {
	pulse, err := l.Objects.Pulse(l.ctx, &skiffv1.PulseRequest{})
	for err == nil {
		var beat *skiffv1.Beat
		if beat, err = pulse.Recv(); err == nil {
			follow(beat.Apiservers)
			timings.Signal(l.beats)
		}
	}
	return ErrorFrom(err)
}
