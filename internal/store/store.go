// Package store keeps a cluster's objects in an embedded etcd member, and serves them
// from a cache. It knows keys, versions and bytes, and no kind by name.
//
// Writes go one way and come back another. Commit gathers concurrent writes into one
// etcd transaction (commit.go, txn.go). Every apiserver, the writer's included, then
// learns of them from its one watch on etcd (follow.go), which feeds the cache, a
// bounded history (cache.go) and the watchers (watch.go). A read is linearizable if it
// follows a Barrier (quorum.go). format.go says what is on disk.
//
// The rest looks after it: room.go and upkeep.go its size, founding.go and membership.go
// its members, and restore.go its snapshots.
package store

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/skiff-k8s/skiff/internal/timings"
)

// Config describes one member of the store.
type Config struct {
	Name    string
	DataDir string
	// PeerAddress is where to listen for the other members.
	PeerAddress string
	// Members maps each founding member's name, this one's included, to its peer address.
	Members map[string]string
	// ClusterID keeps the members of different clusters apart.
	ClusterID string
	// PKIDir holds the peer credentials.
	PKIDir  string
	Timings timings.Profile
	// ClientAddress is where components reach this member's apiserver.
	ClientAddress string
	// Join is set for a member that was added to a running cluster. Members then lists all that there are.
	Join bool
	// HasRun says that the member has been started before, so that its data must be there.
	HasRun bool
	// Quota and DiskReserve are in bytes. Zero means the default. See noRoom.
	Quota, DiskReserve int64
}

// Store is one member, with its cache. It is safe for concurrent use.
type Store struct {
	*cache
	config Config
	etcd   *embed.Etcd
	// member is called directly where a client's copying would cost; client does the rest.
	member *etcdserver.EtcdServer
	client *clientv3.Client
	// founding is set if the member started with no Raft log.
	founding bool

	quorum   quorum
	barriers barriers
	// urgent has its own transactions, so that a renewal never waits for a full batch.
	urgent, ordinary *lane

	// diskLacks is by how many bytes the disk is short of its reserve.
	diskLacks     atomic.Int64
	defragmenting atomic.Bool
	fenced        atomic.Uint64

	stop    context.CancelCauseFunc
	ctx     context.Context
	workers sync.WaitGroup
}

// Open starts the member. It does not wait for a quorum: see AwaitQuorum.
func Open(config Config) (*Store, error) {
	if err := checkFormat(config.DataDir); err != nil {
		return nil, err
	}
	if err := prepareFolder(config); err != nil {
		return nil, err
	}
	founding := config.founding()
	etcd, err := startMember(config)
	if err != nil && config.founding() {
		// It never got as far as voting, so the next start may be a first one again.
		_ = os.Remove(datadir.ToBackendFileName(config.etcdDir()))
	}
	if err != nil && strings.Contains(err.Error(), "has already been bootstrapped") {
		return nil, errLostData(config)
	}
	if err != nil {
		return nil, fmt.Errorf("start the etcd member: %w", err)
	}
	s := &Store{cache: newCache(), config: config, etcd: etcd, member: etcd.Server, client: v3client.New(etcd.Server), founding: founding}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.quorum.init()
	s.checkDisk()
	s.barriers.wake = make(chan struct{}, 1)
	s.urgent, s.ordinary = newLane(s, "urgent"), newLane(s, "ordinary")
	for _, work := range []func(context.Context){
		s.follow, s.trackQuorum, s.runBarriers, s.urgent.run, s.ordinary.run, s.compact, s.keepUp, s.earnVote, s.hastenElections, s.awaitFailure,
	} {
		s.workers.Go(func() { work(s.ctx) })
	}
	return s, nil
}

// Failed is closed if the store cannot go on. Err then says why.
func (s *Store) Failed() <-chan struct{} { return s.ctx.Done() }

// Err returns why the store has stopped, or nil.
func (s *Store) Err() error { return context.Cause(s.ctx) }

// Close stops the member, handing over Raft leadership first if it has it.
func (s *Store) Close() {
	s.HandOver()
	s.stop(errStopping)
	s.workers.Wait()
	_ = s.client.Close()
	s.member.HardStop()
	s.etcd.Close()
}

func (s *Store) awaitFailure(ctx context.Context) {
	select {
	case err := <-s.etcd.Err():
		s.stop(fmt.Errorf("the etcd member failed: %w", err))
	case <-s.member.StopNotify():
		s.stop(fmt.Errorf("the etcd member of %s has stopped", s.config.Name))
	case <-ctx.Done():
	}
}
