//go:build hosts

package hosts

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// spread returns three hosts, each with a member and a node.
func spread(t *testing.T) (first, second, third *host) {
	hosts := newHosts(t, 3)
	first = hosts[0]
	first.skiff("up", "--members=1", "--nodes=1", "--listen", first.ip)
	for _, role := range []string{"apiserver", "nodelet"} {
		first.admit(hosts[1], role)
		first.admit(hosts[2], role)
	}
	first.await("It survives 1 failure", "status")
	return first, hosts[1], hosts[2]
}

func TestClusterSurvivesPartitionsBetweenHosts(t *testing.T) {
	first, second, third := spread(t)
	first.skiff("kubectl", "create", "deployment", "web", "--image=nginx", "--replicas=6")
	first.skiff("kubectl", "rollout", "status", "deployment/web", "--timeout=60s")
	first.await("node-3", "kubectl", "get", "pods", "-o", "wide")
	first.skiff("kubectl", "logs", "-l", "app=web") // which apiservers fetch from other hosts

	t.Log("a minority is cut off: its node's pods move")
	mend := third.cut()
	first.await("NotReady", "kubectl", "get", "node", "node-3")
	first.await("condition met", "kubectl", "wait", "pods", "--field-selector=spec.nodeName=node-3", "--for=jsonpath={.metadata.deletionTimestamp}", "--timeout=1s")
	first.skiff("kubectl", "rollout", "status", "deployment/web", "--timeout=60s")
	third.await("NO QUORUM", "status")
	mend()
	first.await("condition met", "kubectl", "wait", "node/node-3", "--for=condition=Ready", "--timeout=1s")
	first.await("It survives 1 failure", "status")

	t.Log("the first host is cut off: it refuses, and the other two take writes")
	admin := "--kubeconfig=" + filepath.Join(first.home, "kubeconfig")
	kubectl := filepath.Join(t.TempDir(), "kubectl")
	must(t, os.Symlink(second.program, kubectl))
	outside := *second
	outside.program = kubectl
	mend = first.cut()
	first.await("not ready: no quorum", "status")
	first.refuses("no quorum", "kubectl", "get", "--raw=/api/v1/nodes?resourceVersion=0")
	second.await("Quorum held", "status")
	outside.await("created", admin, "--context=skiff-skiff.apiserver-2", "create", "configmap", "during")
	mend()
	first.await("during", "kubectl", "--context=skiff-skiff.apiserver-1", "get", "configmap", "during")
	first.skiff("kubectl", "scale", "deployment/web", "--replicas=9")
	first.await("9/9", "kubectl", "get", "deployment", "web")
}

func TestEachHostLooksAfterItsOwn(t *testing.T) {
	first, second, third := spread(t)
	first.refuses("runs on the host "+second.ip, "kill", "apiserver-2")
	first.refuses("stop it there first", "node", "remove", "node-2")
	for _, command := range [][]string{{"member", "add"}, {"node", "add"}, {"token"}, {"kubeconfig"}} {
		second.refuses("only joined", command...)
	}
	second.skiff("down")
	first.await("no further failure", "status")
	second.skiff("up")

	t.Log("a supervisor runs a process")
	second.skiff("stop", "apiserver-2")
	unit := second.command(second.program, "run", "apiserver-2")
	must(t, unit.Start())
	first.await("It survives 1 failure", "status")
	if p := second.status().Processes[1]; p.PID != unit.Process.Pid {
		t.Errorf("status shows %+v, want pid %d", p, unit.Process.Pid)
	}
	must(t, unit.Process.Signal(syscall.SIGTERM))
	must(t, unit.Wait())
	second.skiff("start", "apiserver-2")

	t.Log("a member is removed, and its host joins again")
	first.await("It survives 1 failure", "status")
	first.skiff("member", "remove", "apiserver-3")
	first.admit(third, "apiserver")
	first.await("It survives 1 failure", "status")

	t.Log("both other hosts are lost for good")
	file := filepath.Join(t.TempDir(), "snapshot")
	first.skiff("snapshot", "save", file)
	first.refuses("stop it there first", "snapshot", "restore", file)
	second.skiff("delete")
	third.skiff("delete")
	first.skiff("snapshot", "restore", file)
	first.skiff("node", "remove", "node-2", "node-3")
	first.await("1 of 1 member ready", "status")
}
