package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// etcd keeps this many revisions, from which a restarted member rebuilds its history.
	keptRevisions = 1000
	// A compaction reads every key, so it waits for this many changes, or for a quarter
	// as many as there are objects.
	changesPerCompaction = 2000
	compactionCheck      = 5 * time.Second
)

// follow keeps the cache at the local member's revision. It starts at the oldest
// revision that etcd still has and replays the rest, so that watches can resume across
// a restart. It starts again if the member skips ahead by installing a snapshot.
func (s *Store) follow(ctx context.Context) {
	for ctx.Err() == nil {
		base := max(s.member.KV().FirstRev(), 1)
		err := s.load(ctx, base)
		if err == nil {
			err = s.replay(ctx, base+1)
		}
		if !errors.Is(err, mvcc.ErrCompacted) {
			s.stop(fmt.Errorf("follow etcd: %w", err))
			return
		}
		slog.Info("reloading the cache: this member was too far behind to replay what it missed")
	}
}

// everyKey is the range of all keys: an empty end means that there is none.
var everyKey = struct{ from, end []byte }{[]byte{0}, []byte{}}

func (s *Store) load(ctx context.Context, revision int64) error {
	all, err := s.member.KV().Range(ctx, everyKey.from, everyKey.end, mvcc.RangeOptions{Rev: revision})
	if err != nil {
		return err
	}
	loaded := newContents(revision)
	for _, kv := range all.KVs {
		// A tombstone that is found lying tells of a deletion long applied.
		if !strings.HasPrefix(string(kv.Key), tombstonePrefix) {
			if _, _, err := loaded.apply(mvccpb.PUT, kv); err != nil {
				return err
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contents, s.history, s.historyBytes, s.floor = loaded, nil, 0, versionAfter(revision)
	s.watchers.each(func(w *Watcher) { w.cutOff(apierrors.NewResourceExpired("this apiserver skipped ahead to a snapshot")) })
	s.advanceTo(revision)
	return nil
}

func (s *Store) replay(ctx context.Context, from int64) error {
	stream := s.member.Watchable().NewWatchStream()
	defer stream.Close()
	if _, err := stream.Watch(ctx, clientv3.AutoWatchID, everyKey.from, everyKey.end, from); err != nil {
		return err
	}
	for {
		select {
		case response := <-stream.Chan():
			if response.CompactRevision != 0 {
				return mvcc.ErrCompacted
			}
			if err := s.applyRevisions(response.Events); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// applyRevisions takes in the events of one or more whole revisions.
func (c *cache) applyRevisions(events []*mvccpb.Event) error {
	if len(events) == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, event := range events {
		change, fenceMoved, err := c.apply(event.Type, event.Kv)
		switch {
		case err != nil:
			return err
		case fenceMoved:
			// A new leader waits for its cache to reach this point, whatever it watches.
			c.watchers.each((*Watcher).nudge)
		case change != nil:
			c.remember(change)
			c.watchers.dispatch(change, c.historyLimit())
		}
	}
	c.trimHistory()
	c.advanceTo(events[len(events)-1].Kv.ModRevision)
	return nil
}

// apply takes in what happened to one etcd key.
func (c *contents) apply(what mvccpb.Event_EventType, kv *mvccpb.KeyValue) (change *Change, fenceMoved bool, err error) {
	key := string(kv.Key)
	prefix := key[:strings.IndexByte(key, '/')+1]
	switch name := key[len(prefix):]; {
	case prefix == claimPrefix && what == mvccpb.DELETE:
		delete(c.claims, name)
	case what == mvccpb.DELETE:
		// The object's tombstone follows in the same revision.
	case prefix == claimPrefix:
		c.claims[name] = struct{}{}
	case prefix == fencePrefix:
		term, err := strconv.ParseUint(string(kv.Value), 10, 64)
		c.fences[name] = Fence{Lease: name, Term: term, Epoch: versionAt(kv.ModRevision, 0)}
		return nil, true, err
	case prefix == objectPrefix, prefix == tombstonePrefix:
		entry, err := decodeRecord(key, kv.Value, kv.ModRevision)
		if err != nil {
			return nil, false, err
		}
		return c.put(entry, prefix == tombstonePrefix), false, nil
	}
	return nil, false, nil
}

// compact has the Raft leader discard old revisions, which etcd never does by itself.
func (s *Store) compact(ctx context.Context) {
	ticker := time.NewTicker(compactionCheck)
	defer ticker.Stop()
	for appliedThen := 0; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		applied := s.Applied("")
		s.mu.RLock()
		objects, upTo := s.count, max(s.revision-keptRevisions, revisionOf(s.floor))
		s.mu.RUnlock()
		if applied-appliedThen < max(changesPerCompaction, objects/4) || upTo <= max(s.member.KV().FirstRev(), 1) || !s.Raft().IsLeader {
			continue
		}
		if _, err := s.client.Compact(ctx, upTo); err != nil {
			slog.Warn("cannot compact etcd", "revision", upTo, "error", err)
			continue
		}
		appliedThen = applied
	}
}
