// Package rpc is the gRPC door onto the request pipeline. It only translates.
package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver"
	"github.com/skiff-k8s/skiff/internal/daemon"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

const (
	maxRequestBytes = 8 << 20
	// window is the flow-control window. Fixing it spares the pings that would tune it.
	window = 4 << 20
	// workers are goroutines kept for calls, whose stacks then need not grow each time.
	workers = 16
)

// door implements the services.
type door struct {
	skiffv1.UnimplementedObjectsServer
	skiffv1.UnimplementedElectionServer
	server *apiserver.Server
}

// New returns a gRPC server that admits only holders of the cluster's certificates.
func New(server *apiserver.Server, process *daemon.Process) *grpc.Server {
	g := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(process.Credentials.ServerTLS(tls.RequireAndVerifyClientCert))),
		grpc.MaxRecvMsgSize(maxRequestBytes), grpc.NumStreamWorkers(workers),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(4*window),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: time.Minute}))
	d := &door{server: server}
	skiffv1.RegisterObjectsServer(g, d)
	skiffv1.RegisterElectionServer(g, d)
	grpc_health_v1.RegisterHealthServer(g, health{process: process})
	reflection.Register(g)
	return g
}

// caller authenticates a call. Its metadata stands for HTTP headers, as for impersonation.
func (d *door) caller(ctx context.Context) (apiserver.Caller, error) {
	from, _ := peer.FromContext(ctx)
	header := http.Header{}
	sent, _ := metadata.FromIncomingContext(ctx)
	for name, values := range sent {
		header[http.CanonicalHeaderKey(name)] = values
	}
	user, err := d.server.Authenticate(ctx, from.AuthInfo.(credentials.TLSInfo).State.VerifiedChains, header)
	return apiserver.Caller{User: user}, err
}

func (d *door) Pulse(_ *skiffv1.PulseRequest, stream skiffv1.Objects_PulseServer) error {
	return callError(d.server.Pulse(stream.Context(), stream.Send))
}

func (d *door) Campaign(stream skiffv1.Election_CampaignServer) error {
	caller, err := d.caller(stream.Context())
	if err == nil {
		err = d.server.Campaign(stream.Context(), caller, stream)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return callError(err)
}

// health answers the standard health check with the process's readiness.
type health struct {
	grpc_health_v1.UnimplementedHealthServer
	process *daemon.Process
}

func (h health) Check(context.Context, *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	if h.process.Status().NotReady != "" {
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
}

var codeOfStatus = map[int32]codes.Code{
	http.StatusBadRequest: codes.InvalidArgument, http.StatusUnprocessableEntity: codes.InvalidArgument,
	http.StatusUnauthorized: codes.Unauthenticated, http.StatusForbidden: codes.PermissionDenied,
	http.StatusNotFound: codes.NotFound, http.StatusMethodNotAllowed: codes.Unimplemented,
	http.StatusConflict: codes.Aborted, http.StatusGone: codes.OutOfRange,
	http.StatusRequestEntityTooLarge: codes.ResourceExhausted, http.StatusTooManyRequests: codes.ResourceExhausted,
	http.StatusServiceUnavailable: codes.Unavailable, http.StatusGatewayTimeout: codes.DeadlineExceeded,
}

// callError ends a call with the nearest gRPC code, and with the whole Status as a detail.
func callError(err error) error {
	if refusal := (*apierrors.StatusError)(nil); !errors.As(err, &refusal) {
		return err
	}
	code, known := codeOfStatus[api.StatusOf(err).Code]
	if !known {
		code = codes.Internal
	}
	detailed, _ := status.New(code, err.Error()).WithDetails(encodeError(err))
	return detailed.Err()
}

func encodeError(err error) *skiffv1.Error {
	if err == nil {
		return nil
	}
	refusal := api.StatusOf(err)
	encoded, _ := refusal.Marshal() // the API types' encoders do not fail
	return &skiffv1.Error{Status: encoded}
}
