package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
)

func TestOneConflictFailsOneWrite(t *testing.T) {
	m := startMembers(t, 1)
	s := m.stores[0]
	m.commit(s, thing("taken", 0, "first"))
	first, second := thing("a", 0, ""), thing("b", 0, "")
	first.Claim, second.Claim = []string{"ip/1"}, []string{"ip/1"}
	got := s.Commit(m.ctx, thing("x", 0, "1"), thing("taken", 0, "again"), thing("x", 0, "2"), first, second, thing("y", 0, "1"))
	for i, want := range []error{nil, ErrStale, ErrStale, nil, ErrStale, nil} {
		if !errors.Is(got[i].Err, want) {
			t.Errorf("write %d: got %v, want %v", i, got[i].Err, want)
		}
	}
	if revisionOf(got[0].Version) != revisionOf(got[5].Version) || got[0].Version >= got[5].Version {
		t.Errorf("versions %d and %d should share a transaction, in order", got[0].Version, got[5].Version)
	}
	release := deletion("a", got[3].Version)
	release.Release = first.Claim
	m.commit(s, release)
	m.commit(s, second)
}

func TestWatchResumesFromEveryVersion(t *testing.T) {
	m := startMembers(t, 3)
	start := m.stores[0].Version()
	random := rand.New(rand.NewPCG(1, 2))
	versions, bodies := map[string]api.Version{}, map[string]string{}
	var want []string
	var all []api.Version
	for round := range 20 {
		var batch []*Write
		for _, n := range random.Perm(12)[:1+random.IntN(8)] {
			name := fmt.Sprint("thing-", n)
			if versions[name] != 0 && random.IntN(3) == 0 {
				batch = append(batch, deletion(name, versions[name]))
			} else {
				bodies[name] = fmt.Sprint(round)
				batch = append(batch, thing(name, versions[name], bodies[name]))
			}
		}
		for i, version := range m.commit(m.stores[round%3], batch...) {
			name := batch[i].Key.Name
			want, all = append(want, fmt.Sprintf("%d %s=%s deleted=%t by tester", version, name, bodies[name], batch[i].Delete)), append(all, version)
			if versions[name] = version; batch[i].Delete {
				delete(versions, name)
			}
		}
	}
	m.stop(2)
	m.start(2)
	for member, s := range m.stores {
		for i, from := range append([]api.Version{start}, all...) {
			if got := describe(m.changesAfter(s, from)); !slices.Equal(got, want[i:]) {
				t.Fatalf("member %d after %d:\n got %v\nwant %v", member, from, got, want[i:])
			}
		}
	}
}

func TestWatchAcrossACompactedDeleteGetsTheDeleteOrGone(t *testing.T) {
	m := startMembers(t, 1)
	created := m.commit(m.stores[0], thing("doomed", 0, "x"))[0]
	deleted := m.commit(m.stores[0], deletion("doomed", created))[0]
	_, err := m.stores[0].client.Compact(m.ctx, revisionOf(deleted))
	must(t, err)
	if got := m.changesAfter(m.stores[0], created); len(got) != 1 || !got[0].Deleted || got[0].Version != deleted {
		t.Errorf("before a restart, got %v, want the delete at %d", describe(got), deleted)
	}
	m.stop(0)
	s := m.start(0)
	m.awaitCurrent(s)
	if _, err := s.Watch(created, everything); !apierrors.IsResourceExpired(err) {
		t.Errorf("after a restart, got %v, want 410 Gone", err)
	}
	if s.Get(things, api.Key{Namespace: "default", Name: "doomed"}) != nil {
		t.Error("the deleted object is back")
	}
}

// A standby that wins an election resumes its watch, and must not wait for the next change.
func TestResumedWatchTellsAtOnceHowFarTheStoreIs(t *testing.T) {
	m := startMembers(t, 1)
	s := m.stores[0]
	before := s.Version()
	unwatched := m.commit(s, thing("a", 0, "x"))[0]
	m.awaitCurrent(s)
	w, err := s.Watch(before, Interest{Resource: "others"})
	must(t, err)
	defer w.Close()
	if _, upTo, _ := w.Take(); len(w.Ready()) == 0 || upTo < unwatched {
		t.Errorf("ready %d times, at %d; want it ready at %d", len(w.Ready()), upTo, unwatched)
	}
}

func TestOldRevisionsAreCompacted(t *testing.T) {
	m := startMembers(t, 1)
	s := m.stores[0]
	var a, b api.Version
	for range keptRevisions + 50 {
		versions := m.commit(s, thing("a", a, "x"), thing("b", b, "x"))
		a, b = versions[0], versions[1]
	}
	for s.member.KV().FirstRev() <= 1 {
		must(t, m.ctx.Err())
		m.awaitCurrent(s)
	}
	if kept := s.member.KV().Rev() - s.member.KV().FirstRev(); kept < keptRevisions {
		t.Errorf("only %d revisions are kept", kept)
	}
}

func TestSlowWatcherIsCutOffAndHoldsUpNobody(t *testing.T) {
	m := startMembers(t, 1)
	s := m.stores[0]
	start := s.Version()
	slow, _ := s.WatchFromNow(everything)
	brisk, _ := s.WatchFromNow(everything)
	var version api.Version
	for range minHistoryBytes>>20 + 2 {
		version = m.commit(s, thing("big", version, strings.Repeat("x", 1<<20)))[0]
		must(t, s.Reach(m.ctx, version))
		if changes, _, err := brisk.Take(); err != nil || len(changes) != 1 {
			t.Fatalf("the brisk watcher got %d changes, %v", len(changes), err)
		}
	}
	if _, _, err := slow.Take(); !apierrors.IsResourceExpired(err) {
		t.Errorf("the slow watcher got %v, want 410 Gone", err)
	}
	if _, err := s.SnapshotAt(things, start); !apierrors.IsResourceExpired(err) {
		t.Errorf("a list from before the history got %v, want 410 Gone", err)
	}
}

func TestFencedWriteNeverFollowsATakeover(t *testing.T) {
	m := startMembers(t, 3)
	start := m.stores[0].Version()
	fence, lease := Fence{Lease: "role"}, api.Version(0)
	var writers sync.WaitGroup
	for term := uint64(1); term <= 10; term++ {
		takeover := thing("lease", lease, "")
		takeover.Fence, takeover.NextTerm, takeover.Provenance.Term = fence, term, term
		lease = m.commit(m.stores[term%3], takeover)[0]
		fence = Fence{Lease: "role", Term: term, Epoch: lease}
		// Each leader writes through every member until it is refused. The last one never is.
		for member, s := range m.stores {
			held, started := fence, make(chan struct{})
			writers.Go(func() {
				for i := 0; term < 10 || i == 0; i++ {
					write := thing(fmt.Sprint(term, "-", member, "-", i), 0, "")
					write.Fence, write.Provenance.Term = held, term
					err := s.Commit(m.ctx, write)[0].Err
					if i == 0 {
						close(started)
					}
					if err != nil {
						if !api.IsFenced(err) || i == 0 {
							t.Errorf("term %d, write %d: %v", term, i, err)
						}
						return
					}
				}
			})
			<-started
		}
	}
	writers.Wait()
	var current uint64
	for _, change := range m.changesAfter(m.stores[0], start) {
		if change.Key.Name == "lease" {
			current = change.Provenance().Term
		} else if change.Provenance().Term != current {
			t.Fatalf("a write of term %d committed at %d, in term %d", change.Provenance().Term, change.Version, current)
		}
	}
}

func (m *members) isolate(victim *Store, cut bool) {
	for _, s := range m.stores {
		s.CutLinks(func(member string) bool { return cut && (s == victim || member == victim.config.Name) })
	}
}

func TestWritesSurviveRaftElectionsExactlyOnce(t *testing.T) {
	m := startMembers(t, 3)
	start := m.stores[0].Version()
	var writers sync.WaitGroup
	var done atomic.Bool
	var acknowledged sync.Map
	for member, s := range m.stores {
		writers.Go(func() {
			for i := 0; !done.Load(); i++ {
				name := fmt.Sprint(member, "-", i)
				outcome := s.Commit(m.ctx, thing(name, 0, ""))[0]
				// A create that was proposed twice would find its own first copy in the way.
				if errors.Is(outcome.Err, ErrStale) {
					t.Errorf("%s conflicted with itself", name)
				}
				if !api.IsOutcomeUnknown(outcome.Err) {
					acknowledged.Store(name, outcome.Version)
				}
				if outcome.Err != nil && s.AwaitQuorum(m.ctx) != nil {
					return
				}
			}
		})
	}
	for round := range 6 {
		m.awaitCurrent(m.stores[0])
		i := max(slices.IndexFunc(m.stores, func(s *Store) bool { return s.Raft().IsLeader }), 0)
		if round%2 == 0 {
			m.stores[i].HandOver()
			continue
		}
		m.isolate(m.stores[i], true)
		m.awaitCurrent(m.stores[(i+1)%3])
		m.isolate(m.stores[i], false)
	}
	done.Store(true)
	writers.Wait()
	committed := map[string]api.Version{}
	for _, change := range m.changesAfter(m.stores[0], start) {
		committed[change.Key.Name] = change.Version
	}
	for name, version := range acknowledged.Range {
		if committed[name.(string)] != version {
			t.Errorf("%s was reported at version %d, and committed at %d", name, version, committed[name.(string)])
		}
	}
}

func TestCutOffMemberRefusesAndCatchesUp(t *testing.T) {
	m := startMembers(t, 3)
	alone, other := m.stores[0], m.stores[1]
	quorum := alone.Quorum()
	m.isolate(alone, true)
	m.awaitCurrent(other)
	version := m.commit(other, thing("missed", 0, "x"))[0]
	if err := alone.Barrier(m.ctx); !apierrors.IsServiceUnavailable(err) {
		t.Fatalf("a barrier on a cut-off member gave %v", err)
	}
	<-quorum.Done()
	if err := alone.Commit(m.ctx, thing("refused", 0, ""))[0].Err; !apierrors.IsServiceUnavailable(err) {
		t.Fatalf("a write to a cut-off member gave %v", err)
	}
	m.isolate(alone, false)
	m.awaitCurrent(alone)
	if got := alone.Get(things, api.Key{Namespace: "default", Name: "missed"}); got == nil || got.Version != version {
		t.Errorf("after healing, got %+v, want version %d", got, version)
	}
}

func TestUnknownFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "format"), []byte("7\n"), 0o600))
	if _, err := Open(Config{DataDir: dir}); err == nil || !strings.Contains(err.Error(), `format "7"`) {
		t.Errorf("got %v", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder now holds %v", entries)
	}
}

func TestWriteFailsOnceItsParentHasChanged(t *testing.T) {
	m := startMembers(t, 1)
	s := m.stores[0]
	version := m.commit(s, thing("parent", 0, "open"))[0]
	must(t, s.Reach(m.ctx, version))
	early, late := thing("early", 0, ""), thing("late", 0, "")
	early.Parents = []*Entry{s.Get(things, api.Key{Namespace: "default", Name: "parent"})}
	late.Parents = early.Parents
	got := s.Commit(m.ctx, early, thing("parent", version, "closed"), late)
	if got[0].Err != nil || got[1].Err != nil || !errors.Is(got[2].Err, ErrStale) {
		t.Errorf("got %v, want only the last to be stale", got)
	}
}

func TestLongNamesDoNotWedgeALane(t *testing.T) {
	m := startMembers(t, 1)
	var deletions []*Write
	for i := range 40 {
		deletions = append(deletions, deletion(fmt.Sprint(i, strings.Repeat("x", 100_000)), 0))
	}
	m.commit(m.stores[0], deletions...)
	if err := m.stores[0].Commit(m.ctx, thing(strings.Repeat("x", 6<<20), 0, ""))[0].Err; !apierrors.IsRequestEntityTooLargeError(err) {
		t.Errorf("a write that fits in no transaction gave %v", err)
	}
	m.commit(m.stores[0], thing("next", 0, ""))
}
