package integration

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/pki"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
	"github.com/skiff-k8s/skiff/skifftest"
)

// relay stands between one component and an apiserver, and holds up single messages.
type relay struct {
	e        *env
	conn     *grpc.ClientConn
	upstream skiffv1.ObjectsClient
	// watches stalls every watch while it is locked.
	watches sync.RWMutex
	holding atomic.Pointer[chan heldWrite]
}

// heldWrite is a call that waits for the test to pass it on or fail it.
type heldWrite struct {
	request *skiffv1.WriteRequest
	verdict chan error
}

func (h heldWrite) pass() { h.verdict <- nil }
func (h heldWrite) fail() { h.verdict <- status.Error(codes.Unavailable, "lost on the way") }

// startRelayed starts a cluster whose one controller-manager goes through a relay.
func startRelayed(t *testing.T) (*env, *relay) {
	e := start(t, skifftest.Options{Members: 1, Replicas: 1})
	e.Stop("controller-manager-1")
	r := e.relay("controller-manager-1")
	e.Start("controller-manager-1")
	return e, r
}

// relay sends a process through a new relay, from its next start.
func (e *env) relay(process string) *relay {
	e.t.Helper()
	r := &relay{e: e, conn: e.dialAs(e.CredentialsDir(process), "apiserver-1")}
	r.upstream = skiffv1.NewObjectsClient(r.conn)
	own, err := pki.Load(e.CredentialsDir("apiserver-1"))
	must(e.t, err)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(own.ServerTLS(tls.RequireAndVerifyClientCert))), grpc.UnknownServiceHandler(r.forward))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(e.t, err)
	go func() { _ = server.Serve(listener) }()
	e.t.Cleanup(server.Stop)
	e.SetFlag(process, "apiservers", listener.Addr().String())
	return r
}

// holdPodCreates delivers the next call that creates a pod.
func (r *relay) holdPodCreates() <-chan heldWrite {
	held := make(chan heldWrite, 1)
	r.holding.Store(&held)
	return held
}

// hold returns the fate of a call to Write.
func (r *relay) hold(ctx context.Context, message *emptypb.Empty) error {
	held := heldWrite{request: &skiffv1.WriteRequest{}, verdict: make(chan error, 1)}
	if err := proto.Unmarshal(message.ProtoReflect().GetUnknown(), held.request); err != nil {
		return err
	}
	createsPod := slices.ContainsFunc(held.request.Writes, func(w *skiffv1.Write) bool {
		return w.Verb == skiffv1.Write_VERB_CREATE && w.Resource == api.Pods.Name && w.Namespace == r.e.ns
	})
	if !createsPod {
		return nil
	}
	holding := r.holding.Swap(nil)
	if holding == nil {
		return nil
	}
	*holding <- held
	select {
	case err := <-held.verdict:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// forward passes on any call, message by message. An Empty keeps the fields that it does not know.
func (r *relay) forward(_ any, in grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(in)
	ctx, cancel := context.WithCancel(in.Context())
	defer cancel()
	out, err := r.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		for message := new(emptypb.Empty); in.RecvMsg(message) == nil; message = new(emptypb.Empty) {
			if method == skiffv1.Objects_Write_FullMethodName && r.hold(ctx, message) != nil {
				cancel()
				return
			}
			_ = out.SendMsg(message)
		}
		_ = out.CloseSend()
	}()
	for {
		message := new(emptypb.Empty)
		if err := out.RecvMsg(message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if method == skiffv1.Objects_Watch_FullMethodName {
			r.watches.RLock()
			r.watches.RUnlock() //nolint:staticcheck // It only waits for the lock.
		}
		if err := in.SendMsg(message); err != nil {
			return err
		}
	}
}

// requireFenced delivers a call late, and fails unless the fence refuses each pod in it.
func (r *relay) requireFenced(request *skiffv1.WriteRequest) {
	r.e.t.Helper()
	response, err := r.upstream.Write(r.e.ctx, request)
	must(r.e.t, err)
	for i, result := range response.Results {
		var refusal metav1.Status
		must(r.e.t, refusal.Unmarshal(result.GetError().GetStatus()))
		if write := request.Writes[i]; write.Verb == skiffv1.Write_VERB_CREATE && write.Resource == api.Pods.Name && refusal.Reason != api.ReasonFenced {
			r.e.t.Errorf("the late create of %s got %q, not Fenced", write.Name, refusal.Reason)
		}
	}
}
