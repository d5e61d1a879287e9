package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	etcdutl "go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/pkg/v3/traceutil"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/skiff-k8s/skiff/internal/snapshot"
)

// Save writes a snapshot of what this member has applied. After a Barrier, that is every
// acknowledged write. It needs no quorum.
func (s *Store) Save(w io.Writer, cluster string) error {
	file := s.member.Backend().Snapshot()
	defer file.Close()
	return snapshot.Write(w, snapshot.Header{Cluster: cluster, Taken: time.Now(), Revision: s.member.KV().Rev(), Bytes: file.Size()}, file)
}

// Restore makes a new data folder from the snapshot at path. Every member does so with the
// same revision and a new ClusterID, and together they found a new Raft group.
//
// Processes that run on remember a future that is now undone. Two things make that safe:
//
//  1. The revision skips past all of it, and is marked as compacted. So versions never
//     fall, and every watch from before gets 410 Gone and lists again.
//  2. Every fence is replaced by one of a higher term. So no leader from before can write,
//     and the next acts only once its cache has reached its takeover, and so has relisted.
//
// TestRestoreUnderConnectedClients guards both.
func Restore(config Config, path string, revision int64) error {
	if entries, _ := os.ReadDir(config.DataDir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty", config.DataDir)
	}
	if err := checkFormat(config.DataDir); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(config.DataDir, "restoring"), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = snapshot.Read(path, file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	last, err := replaceFences(file.Name(), snapshot.FirstTerm(revision))
	if err != nil {
		return err
	}
	if revision <= last {
		return fmt.Errorf("revision %d is not beyond the snapshot's, %d", revision, last)
	}
	return etcdutl.NewV3(etcdLogger()).Restore(etcdutl.RestoreConfig{
		SnapshotPath: file.Name(), SkipHashCheck: true, // snapshot.Read has checked it
		Name: config.Name, OutputDataDir: config.etcdDir(), PeerURLs: []string{"https://" + config.Members[config.Name]},
		InitialCluster: config.memberURLs(), InitialClusterToken: config.ClusterID,
		RevisionBump: uint64(revision - last), MarkCompacted: true,
	})
}

// replaceFences raises each fence in an etcd file to at least a term, and returns the file's last revision.
func replaceFences(file string, least uint64) (revision int64, err error) {
	be := backend.NewDefaultBackend(etcdLogger(), file)
	kv := mvcc.NewStore(etcdLogger(), be, &lease.FakeLessor{}, mvcc.StoreConfig{})
	defer func() { err = errors.Join(err, kv.Close(), be.Close()) }()
	fences, err := kv.Range(context.Background(), []byte(fencePrefix), []byte(fencePrefix+"\xff"), mvcc.RangeOptions{})
	if err != nil {
		return 0, err
	}
	txn := kv.Write(traceutil.TODO())
	defer txn.End()
	// With this the last revision is surely in the file, which is where the skip counts from.
	revision = txn.Put([]byte(restoredKey), nil, lease.NoLease)
	txn.DeleteRange([]byte(turnKey), nil)
	for _, fence := range fences.KVs {
		term, err := strconv.ParseUint(string(fence.Value), 10, 64)
		if err != nil {
			return 0, fmt.Errorf("read %s: %w", fence.Key, err)
		}
		txn.Put(fence.Key, strconv.AppendUint(nil, max(term+1, least), 10), lease.NoLease)
	}
	return revision, nil
}
