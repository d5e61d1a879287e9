package store

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Each fixture was written by a cluster of one member. It is never made again: a later
// format adds a fixture of its own, and must still open these.
func TestFoldersOfEveryFormatOpen(t *testing.T) {
	for format := 1; format <= Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) { openFixture(t, fmt.Sprintf("testdata/format-%d.tar.gz", format)) })
	}
}

func openFixture(t *testing.T, archive string) {
	m := startMembers(t, 1)
	m.stop(0)
	m.configs[0].DataDir = t.TempDir()
	must(t, exec.Command("tar", "-xzf", archive, "-C", m.configs[0].DataDir).Run())
	s := m.start(0)
	m.awaitCurrent(s)
	w, _ := s.WatchAll(Interest{Resource: "configmaps", Key: api.Key{Namespace: "kept", Name: "doomed"}})
	defer w.Close()
	changes, _, err := w.Take()
	must(t, err)
	if len(changes) != 2 || !changes[1].Deleted || changes[1].Provenance().User != "admin" || changes[1].Version <= changes[0].Version {
		t.Errorf("got %q, want a creation and the administrator's deletion", describe(changes))
	}
	if fence := s.Fence("scheduler"); fence.Term != 1 || fence.Epoch == 0 {
		t.Errorf("the scheduler's fence is %+v, want one of term 1", fence)
	}
}

func TestFullDiskRefusesOnlyGrowth(t *testing.T) {
	m := startMembers(t, 1)
	versions := m.commit(m.stores[0], thing("a", 0, "x"), thing("b", 0, "x"), thing("c", 0, "x"), thing("filler", 0, strings.Repeat("x", foundingBytes)))
	m.stop(0)
	m.configs[0].DiskReserve = 1 << 50
	s := m.start(0)
	m.awaitCurrent(s)
	lease := thing("lease", 0, "x")
	lease.Urgency = api.Urgent
	m.commit(s, lease, deletion("a", versions[0]), thing("b", versions[1], "a little more"))
	for _, outcome := range s.Commit(m.ctx, thing("new", 0, ""), thing("c", versions[2], strings.Repeat("x", 2*leeway))) {
		if outcome.Err == nil || !strings.Contains(outcome.Err.Error(), "the disk of apiserver-1") {
			t.Errorf("got %v, want a refusal that names the disk", outcome.Err)
		}
	}
}

func TestMembersDefragmentInTurnWithoutAnElection(t *testing.T) {
	m := startMembers(t, 3)
	first := m.stores[0]
	kept := m.commit(first, thing("kept", 0, "x"))[0]
	var version api.Version
	for range minWaste>>20 + 4 {
		version = m.commit(first, thing("big", version, strings.Repeat("x", 1<<20)))[0]
	}
	m.commit(first, deletion("big", version))
	_, err := first.client.Compact(m.ctx, revisionOf(m.commit(first, thing("last", 0, ""))[0]), clientv3.WithCompactPhysical())
	must(t, err)

	now, holder, waiter := time.Now(), &upkeep{Store: first}, &upkeep{Store: m.stores[1]}
	if !holder.takeTurn(m.ctx, now) || waiter.takeTurn(m.ctx, now) || waiter.takeTurn(m.ctx, now.Add(maxTurn/2)) {
		t.Fatal("exactly the first member to ask should get the turn")
	}
	if !waiter.takeTurn(m.ctx, now.Add(maxTurn)) {
		t.Fatal("the turn of a silent member should run out")
	}
	waiter.endTurn()

	term := first.Raft().Term
	for i, s := range m.stores {
		for u := (&upkeep{Store: s}); s.member.Backend().Size() > minWaste/4; now = now.Add(wastePatience) {
			// etcd counts pages as unused only after further commits.
			m.commit(m.stores[(i+1)%3], thing(fmt.Sprint(now.UnixNano()), 0, ""))
			s.member.Backend().ForceCommit()
			u.round(m.ctx, now)
		}
		m.awaitCurrent(s)
		if got := s.Get(things, api.Key{Namespace: "default", Name: "kept"}); got == nil || got.Version != kept || s.Raft().Term != term {
			t.Errorf("member %d has %v in Raft term %d, want version %d in term %d", i, got, s.Raft().Term, kept, term)
		}
	}
}

func TestWipedMemberRefusesAndNamesTheRemedy(t *testing.T) {
	m := startMembers(t, 3)
	for _, s := range m.stores {
		for !slices.Contains(s.ClientAddresses(), m.configs[2].ClientAddress) {
			must(t, s.Barrier(m.ctx))
		}
	}
	m.stop(2)
	refused := func(why string) {
		t.Helper()
		must(t, os.RemoveAll(m.configs[2].DataDir))
		var err error
		if m.stores[2], err = Open(m.configs[2]); err == nil || !strings.Contains(err.Error(), "skiff member replace apiserver-3") {
			t.Fatalf("%s: got %v, want a refusal", why, err)
		}
	}
	refused("the others know it")
	m.stop(0)
	m.stop(1)
	m.configs[2].HasRun = true
	refused("it is said to have run")
}

func TestNewMemberKnowsItsStorageVersionFromTheStart(t *testing.T) {
	m := startMembers(t, 3)
	for i := range m.stores {
		m.stop(i)
	}
	// Alone, it has no leader, and so no term to work the version out from.
	m.configs[0].DataDir = t.TempDir()
	if m.start(0).member.StorageVersion() == nil {
		t.Error("the new file has no storage version")
	}
}
