// Package apiserver is the one pipeline that every request goes through, whichever door
// it came in by (rest/ or rpc/).
//
// A read is authorized, takes a barrier, and is answered from the store's cache. A
// write is authorized, planned against the cache by its kind's rules, and committed on
// the condition that what the plan saw still holds (write.go).
package apiserver

import (
	"context"
	"crypto/ecdsa"
	"log/slog"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/kinds"
	"github.com/skiff-k8s/skiff/internal/store"
	"github.com/skiff-k8s/skiff/internal/timings"
)

var errStopping = apierrors.NewServiceUnavailable("this apiserver is stopping")

// Server is the pipeline. It is safe for concurrent use.
type Server struct {
	process *daemon.Process
	store   *store.Store
	catalog atomic.Pointer[Catalog]
	custom  customKinds
	// self is the caller of the apiserver's own writes.
	self Caller

	knownPolicy atomic.Pointer[knownPolicy]
	tokenKey    func() (*ecdsa.PrivateKey, error)
	// witnesses maps a use to the key of a pod that had it.
	witnesses         *lru.Cache
	requests, watches *limit
	// transports maps the name of a nodelet to the connections that are kept to it.
	transports sync.Map

	// founding are the objects that every cluster has before it is ready.
	founding []*Write
	// tasks run, once it is, until the server stops.
	tasks   []func(context.Context)
	founded chan struct{}

	// streams ends every watch and campaign when the server stops.
	streams     context.Context
	stopStreams context.CancelCauseFunc
}

// extensions add to the pipeline what is more than storing objects.
var extensions []func(*Server, *Catalog)

// extend has install called as each Server is made. It may add to the catalog, to the
// founding objects and to the tasks. A file that adds a feature calls it once.
func extend(install func(*Server, *Catalog)) bool {
	extensions = append(extensions, install)
	return true
}

// New returns the pipeline over a store. It is ready some time after Run is called.
func New(process *daemon.Process, st *store.Store) *Server {
	s := &Server{process: process, store: st, founded: make(chan struct{})}
	s.witnesses, s.requests, s.watches = lru.New(16384), newRequestLimit(), newWatchLimit()
	s.self = Caller{User: &User{Name: api.ProcessUser(process.Name), Groups: []string{api.GroupMasters}}}
	s.streams, s.stopStreams = context.WithCancelCause(context.Background())
	catalog := newCatalog(append(kinds.BuiltIn(), kinds.Aliases()...))
	s.catalog.Store(catalog)
	for _, install := range extensions {
		install(s, catalog)
	}
	return s
}

// Kinds returns what is served now.
func (s *Server) Kinds() *Catalog { return s.catalog.Load() }

// Run does the server's own work until ctx ends, and then ends all streams.
func (s *Server) Run(ctx context.Context) {
	defer s.stopStreams(errStopping)
	for !s.found(ctx) {
		if !timings.Sleep(ctx, s.process.Timings.RaftHeartbeat) {
			return
		}
	}
	close(s.founded)
	slog.Info("serving", "version", s.store.Version())
	var tasks sync.WaitGroup
	for _, task := range s.tasks {
		tasks.Go(func() { task(ctx) })
	}
	<-ctx.Done()
	s.stopStreams(errStopping)
	tasks.Wait()
}

// Report tells this member's view of Raft, and whether it can serve.
func (s *Server) Report(status *daemon.Status) {
	raft := s.store.Raft()
	status.Leader, status.Term, status.Follows, status.RaftIndex = raft.IsLeader, raft.Term, raft.Leader, raft.AppliedIndex
	status.FencedWrites = s.store.FencedWrites()
	select {
	case <-s.founded:
	default:
		status.NotReady = "catching up with the store"
	}
	if s.store.Learning() {
		status.NotReady = "catching up as a learner"
	}
	for _, ctx := range []context.Context{s.store.Quorum(), s.streams} {
		if ctx.Err() != nil {
			status.NotReady = context.Cause(ctx).Error()
		}
	}
}

// stream returns a context for a long-lived request. It ends, with a cause fit for the
// client, when the server stops or loses its quorum: a client must not sit listening to
// an apiserver that will hear of no more changes.
func (s *Server) stream(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	quorum := s.store.Quorum()
	forgetQuorum := context.AfterFunc(quorum, func() { cancel(context.Cause(quorum)) })
	forgetStop := context.AfterFunc(s.streams, func() { cancel(errStopping) })
	return ctx, func() {
		forgetQuorum()
		forgetStop()
		cancel(context.Canceled)
	}
}
