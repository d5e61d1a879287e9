package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
	"github.com/skiff-k8s/skiff/skifftest"
)

func TestEachLeaderKilledInMidRollout(t *testing.T) {
	const replicas = 12
	e := start(t, skifftest.Options{})
	e.putWeb(replicas, "web:0", 0)
	e.awaitWebRolledOut()
	for round, role := range []string{"scheduler", "controller-manager", "apiserver"} {
		term, leader := e.termOf(role), e.Leader(role)
		e.putWeb(replicas, fmt.Sprint("web:", round+1), 600*time.Millisecond)
		e.awaitWeb("the rollout to begin", func(s appsv1.DeploymentStatus, _ int32) bool { return s.UpdatedReplicas > 0 })
		e.Kill(leader)
		e.awaitWebRolledOut()
		if after := e.termOf(role); after <= term {
			t.Errorf("the %s's term went from %d to %d", role, term, after)
		}
		if got, want := e.podsEverCreated(), replicas*(round+2); got != want {
			t.Errorf("after losing the %s, %d pods have been created, want %d", role, got, want)
		}
		e.Start(leader)
	}
	e.requireFenced()
}

func TestFrozenLeaderIsFencedWhenItWakes(t *testing.T) {
	e := start(t, skifftest.Options{Replicas: 2})
	// Only the first controller-manager runs at first, and through a relay that can hold its writes.
	e.Stop("controller-manager/all")
	relay := e.relay("controller-manager-1")
	e.Start("controller-manager-1")
	term := e.termOf("controller-manager")
	e.Start("controller-manager-2")

	held := relay.holdPodCreates()
	e.putWeb(5, "web:1", 0)
	queued := <-held
	e.Freeze("controller-manager-1")
	e.awaitWebRolledOut()
	if leader, now := e.Leader("controller-manager"), e.termOf("controller-manager"); leader != "controller-manager-2" || now <= term {
		t.Fatalf("%s leads in term %d, after term %d", leader, now, term)
	}

	e.Thaw("controller-manager-1")
	relay.requireFenced(queued.request)
	queued.fail()
	eventually(t, "an apiserver's status to count the refusals", func() error {
		var counted uint64
		for _, p := range e.Status().Processes {
			counted += p.FencedWrites
		}
		return wantCount("refusals at least", min(int(counted), 1), 1)
	})
	eventually(t, "the old leader to stand by", func() error {
		if !strings.Contains(e.Log("controller-manager-1"), "deposed") {
			return fmt.Errorf("it has not noticed")
		}
		return nil
	})
	if got := e.podsEverCreated(); got != 5 {
		t.Errorf("%d pods were created, want 5", got)
	}
	e.requireFenced()

	// Having been deposed, it can lead again.
	e.Kill("controller-manager-2")
	e.putWeb(6, "web:1", 0)
	e.awaitWebRolledOut()
}

func TestStoppedLeadersHandOver(t *testing.T) {
	// With these timings, nothing but a resignation frees a lease.
	e := start(t, skifftest.Options{Timings: "kubernetes"})
	for _, role := range []string{"scheduler", "controller-manager"} {
		term := e.termOf(role)
		stopped := e.Stop(role + "/leader")
		if log := e.Log(stopped); !strings.Contains(log, "resigned") {
			t.Errorf("%s did not resign:\n%s", stopped, log)
		}
		if after := e.termOf(role); after != term+1 {
			t.Errorf("the %s's term went from %d to %d", role, term, after)
		}
	}
	if stopped := e.Stop("apiserver/leader"); !strings.Contains(e.Log(stopped), "handed over Raft leadership") {
		t.Errorf("%s did not hand over", stopped)
	}
	e.putWeb(3, "web:1", 0)
	e.awaitWebRolledOut()
}

func TestLeadersKeepTheirTermsWhenAnAPIServerGoes(t *testing.T) {
	// The long lease keeps a loaded machine from ending a term, so only a fault in failing over can.
	e := start(t, skifftest.Options{Timings: "kubernetes"})
	terms := map[string]uint64{"scheduler": e.termOf("scheduler"), "controller-manager": e.termOf("controller-manager")}
	for round, apiserver := range []string{"apiserver-1", "apiserver-2", "apiserver-3"} {
		undo := e.Start
		if round == 1 {
			e.Freeze(apiserver)
			undo = e.Thaw
		} else {
			e.Kill(apiserver)
		}
		e.putWeb(int32(round+1), "web:1", 0)
		e.awaitWebRolledOut()
		undo(apiserver)
	}
	for role, term := range terms {
		if after := e.termOf(role); after != term {
			t.Errorf("the %s's term went from %d to %d", role, term, after)
		}
	}
	if got := e.podsEverCreated(); got != 3 {
		t.Errorf("%d pods were created, want 3", got)
	}
}

func TestLeaseShowsTheLeaderAndDeletingItCallsAnElection(t *testing.T) {
	e := start(t, skifftest.Options{Timings: "kubernetes", Members: 1})
	leases := e.client.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Get(e.ctx, "scheduler", metav1.GetOptions{})
	must(t, err)
	if holder := *lease.Spec.HolderIdentity; holder != e.Leader("scheduler") {
		t.Errorf("the Lease names %s, and %s leads", holder, e.Leader("scheduler"))
	}
	term := e.termOf("scheduler")
	must(t, leases.Delete(e.ctx, "scheduler", metav1.DeleteOptions{}))
	eventually(t, "a new term", func() error {
		if now := e.termOf("scheduler"); now <= term {
			return fmt.Errorf("still in term %d", now)
		}
		return nil
	})
	e.putWeb(1, "web:1", 0)
	e.awaitWebRolledOut()
}

func TestStalledWatchCreatesNoExtraPods(t *testing.T) {
	e, relay := startRelayed(t)
	e.putWeb(1, "web:1", 0)
	e.awaitWebRolledOut()
	held := relay.holdPodCreates()
	e.putWeb(10, "web:1", 0)
	first := <-held
	// From here on, the controller's writes succeed but its cache shows none of them.
	relay.watches.Lock()
	first.pass()
	countPods := func() int {
		pods, err := e.client.CoreV1().Pods(e.ns).List(e.ctx, metav1.ListOptions{})
		must(t, err)
		return len(pods.Items)
	}
	eventually(t, "ten pods", func() error { return wantCount("pods", countPods(), 10) })
	throughout(t, time.Second, "there should be ten pods", func() error { return wantCount("pods", countPods(), 10) })
	relay.watches.Unlock()
	e.awaitWebRolledOut()
	must(t, wantCount("pods created", e.podsEverCreated(), 10))
}

func TestLostCreateIsSettled(t *testing.T) {
	e, relay := startRelayed(t)
	term := e.termOf("controller-manager")

	// The request is lost, or rather delayed until its sender has long moved on.
	held := relay.holdPodCreates()
	e.putWeb(3, "web:1", 0)
	lost := <-held
	lost.fail()
	e.awaitWebRolledOut()
	relay.requireFenced(lost.request)
	must(t, wantCount("pods created", e.podsEverCreated(), 3))

	// The request arrives, and only its reply is lost.
	held = relay.holdPodCreates()
	e.putWeb(6, "web:1", 0)
	lost = <-held
	_, err := relay.upstream.Write(e.ctx, lost.request)
	must(t, err)
	lost.fail()
	e.awaitWebRolledOut()
	must(t, wantCount("pods created", e.podsEverCreated(), 6))
	must(t, wantCount("as its term", int(e.termOf("controller-manager")), int(term)))
}

func TestProvenanceNamesWriterTermAndCause(t *testing.T) {
	e := shared(t)
	e.putWeb(1, "web:1", 0)
	e.awaitWebRolledOut()
	byVersion := map[uint64]*skiffv1.Change{}
	var last *skiffv1.Change
	for _, change := range e.recordedChanges() {
		byVersion[change.Version] = change
		var pod corev1.Pod
		if change.Resource == api.Pods.Name && change.Namespace == e.ns && pod.Unmarshal(change.Body) == nil && pod.Status.Phase == corev1.PodRunning {
			last = change
		}
	}
	var chain []string
	for change := last; change != nil; change = byVersion[change.Provenance.Cause] {
		user := strings.TrimRight(change.Provenance.User, "-0123456789")
		chain = append([]string{fmt.Sprint(user, " ", change.Resource, " ", change.Provenance.Term > 0)}, chain...)
	}
	want := "admin deployments.apps false, skiff:controller-manager replicasets.apps true, skiff:controller-manager pods true, " +
		"skiff:scheduler pods true, skiff:nodelet pods false"
	if got := strings.Join(chain, ", "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("%d %s, want %d", got, what, want)
	}
	return nil
}
