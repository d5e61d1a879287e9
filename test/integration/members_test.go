package integration

import (
	"fmt"
	"os"
	"testing"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/skifftest"
)

func (e *env) awaitQuorum(members, tolerates int) {
	e.t.Helper()
	eventually(e.t, "the quorum", func() error {
		if q := e.Status().Quorum; !q.Held || q.Members != members || q.Tolerates != tolerates {
			return fmt.Errorf("got %+v, want %d members that tolerate %d", q, members, tolerates)
		}
		return nil
	})
}

func TestEverythingFollowsTheMembersFromOneToOthers(t *testing.T) {
	e := start(t, skifftest.Options{Members: 1, Nodes: 1, Replicas: 1})
	e.kubectl("create", "deployment", "web", "--image=nginx")
	e.refusedSkiff("only member", "member", "remove", "apiserver-1")
	e.refusedSkiff("not one of the cluster's apiservers", "member", "remove", "scheduler-1")
	e.mustSkiff("member", "add")
	e.mustSkiff("member", "add")
	e.awaitQuorum(3, 1)
	e.kubectl("--context=skiff-skiff.apiserver-3", "get", "deployment", "web")

	// This is the only apiserver that the other processes were started with.
	e.mustSkiff("member", "remove", "apiserver-1")
	e.mark("after")
	e.scaleWeb(3)
	_, err := e.tryKubectl("", "config", "get-contexts", "skiff-skiff.apiserver-1")
	wantRefusal(t, err, "not found")

	e.mustSkiff("member", "remove", "apiserver/leader")
	e.awaitQuorum(1, 0)
	e.KillAll()
	e.Up()
	e.scaleWeb(4)
}

func TestWipedMemberOfFiveIsReplaced(t *testing.T) {
	e := start(t, skifftest.Options{Members: 5, Without: []string{string(api.RoleScheduler), string(api.RoleControllerManager), string(api.RoleNodelet)}})
	e.awaitQuorum(5, 2)
	e.mark("kept")
	e.Kill("apiserver-1 apiserver-2")
	e.awaitQuorum(5, 0)
	must(t, os.RemoveAll(e.DataDir("apiserver-1")))
	e.refusedSkiff("skiff member replace apiserver-1", "start", "apiserver-1")
	e.refusedSkiff("no quorum", "member", "remove", "apiserver-3")

	e.mustSkiff("member", "replace", "apiserver-1")
	e.awaitQuorum(5, 1)
	// Now the new member's vote is needed.
	e.Kill("apiserver-3")
	e.mark("after")
	e.kubectl("--context=skiff-skiff.apiserver-1", "get", "configmap", "kept")
}
