package store

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	upkeepInterval = 2 * time.Second
	// A member defragments once more than half of its file, and at least minWaste, has
	// been unused for wastePatience. Until then the space may well be wanted again.
	minWaste      = 32 << 20
	wastePatience = time.Minute
	// maxTurn is how long others wait for a member that took its turn and went silent.
	maxTurn = 5 * time.Minute
	// maxLogFiles is how many files of 64 MB the Raft log may fill before it is cut short.
	// etcd would wait for a number of entries, and here an entry is a whole batch.
	maxLogFiles = 4
)

// upkeep keeps one member's use of its disk in proportion to what it stores.
type upkeep struct {
	*Store
	// wasteful is since when the file has been worth defragmenting, or zero.
	wasteful time.Time
	// turn is the revision of the other member's turn that was last seen, and since when.
	turn      int64
	turnSince time.Time
	// lastRevision is the store's at the last round, and lastLive the size of its objects then.
	lastRevision, lastLive int64
}

func (s *Store) keepUp(ctx context.Context) {
	u := &upkeep{Store: s}
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			u.round(ctx, now)
		case <-ctx.Done():
			return
		}
	}
}

func (u *upkeep) round(ctx context.Context, now time.Time) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	free := u.checkDisk()
	if files, _ := filepath.Glob(filepath.Join(u.member.Cfg.WALDir(), "*.wal")); len(files) > maxLogFiles {
		u.member.ForceSnapshot()
	}
	backend := u.member.Backend()
	size, inUse, low := backend.Size(), backend.SizeInUse(), u.diskLacks.Load() > 0
	u.mu.RLock()
	revision, live := u.revision, int64(u.bytes)
	u.mu.RUnlock()
	// With the disk nearly full, old revisions go at once; watches have the history in memory.
	// A compaction copies the pages in which something stays, so there must be room for that.
	if low && inUse > u.lastLive+minWaste && free > u.lastLive && u.lastRevision > max(u.member.KV().FirstRev(), 0) {
		_, _ = u.client.Compact(ctx, u.lastRevision) // the next round tries again
	}
	u.lastRevision, u.lastLive = revision, live

	switch {
	case size-inUse < max(minWaste, inUse):
		u.wasteful = time.Time{}
	case u.wasteful.IsZero():
		u.wasteful = now
	case (low || now.Sub(u.wasteful) >= wastePatience) && free > inUse && u.takeTurn(ctx, now):
		u.defragment()
		u.endTurn()
		u.wasteful = time.Time{}
	}
}

// checkDisk notes whether the disk is down to its reserve, and returns this member's
// share of what is free: all members may be on the one disk.
//
// etcd cannot go on after a write to its log has failed, so it must never get that far.
func (s *Store) checkDisk() (free int64) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(s.config.DataDir, &disk); err != nil {
		return 0
	}
	members := int64(max(len(s.member.Cluster().Members()), len(s.config.Members)))
	free = int64(disk.Bavail * uint64(disk.Bsize))
	// Compacting or defragmenting may take a second copy of what is in use.
	reserve := members * (cmp.Or(s.config.DiskReserve, DefaultDiskReserve) + s.member.Backend().SizeInUse())
	if low := free < reserve; low != (s.diskLacks.Swap(reserve-free) > 0) {
		slog.Warn("the disk has crossed its reserve", "full", low, "freeBytes", free, "reserveBytes", reserve)
	}
	return free / members
}

// takeTurn reports whether this member, and no other, may now defragment.
// TestMembersDefragmentInTurnWithoutAnElection guards this.
func (u *upkeep) takeTurn(ctx context.Context, now time.Time) bool {
	held, err := u.client.Get(ctx, turnKey)
	if err != nil {
		return false
	}
	var revision int64
	for _, kv := range held.Kvs {
		if revision = kv.ModRevision; revision != u.turn {
			u.turn, u.turnSince = revision, now
		}
		if string(kv.Value) != u.config.Name && now.Sub(u.turnSince) < maxTurn {
			return false
		}
	}
	taken, err := u.client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(turnKey), "=", revision)).Then(clientv3.OpPut(turnKey, u.config.Name)).Commit()
	return err == nil && taken.Succeeded
}

func (u *upkeep) endTurn() {
	ctx, cancel := context.WithTimeout(u.ctx, 5*time.Second)
	defer cancel()
	// If this fails, the turn runs out.
	_, _ = u.client.Txn(ctx).If(clientv3.Compare(clientv3.Value(turnKey), "=", u.config.Name)).Then(clientv3.OpDelete(turnKey)).Commit()
}

// defragment rewrites the member's file without its unused pages. Meanwhile the member
// applies nothing, but Raft needs only the log: it goes on voting, and even leading.
func (s *Store) defragment() {
	began, before := time.Now(), s.member.Backend().Size()
	s.defragmenting.Store(true)
	defer s.defragmenting.Store(false)
	if err := s.member.Defragment(); err != nil {
		slog.Warn("cannot defragment", "error", err)
		return
	}
	slog.Info("defragmented", "bytesBefore", before, "bytes", s.member.Backend().Size(), "took", time.Since(began))
}

// Defragmenting reports whether requests to this member have to wait for that to end.
func (s *Store) Defragmenting() bool { return s.defragmenting.Load() }
