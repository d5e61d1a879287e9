package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/skifftest"
)

// mustSkiff runs a skiff command that has to succeed.
func (e *env) mustSkiff(args ...string) {
	e.t.Helper()
	_, err := skifftest.Output(e.Command(args...))
	must(e.t, err)
}

// refusedSkiff runs a skiff command that has to fail, and say why.
func (e *env) refusedSkiff(why string, args ...string) {
	e.t.Helper()
	_, err := skifftest.Output(e.Command(args...))
	wantRefusal(e.t, err, why)
}

// mark creates a ConfigMap once the cluster takes it, and returns its version.
func (e *env) mark(name string) uint64 {
	e.t.Helper()
	var made *corev1.ConfigMap
	eventually(e.t, "a write", func() (err error) {
		if made, err = e.putConfigMap(name, 1); apierrors.IsAlreadyExists(err) {
			made, err = e.client.CoreV1().ConfigMaps(e.ns).Get(e.ctx, name, metav1.GetOptions{})
		}
		return err
	})
	version, err := strconv.ParseUint(made.ResourceVersion, 10, 64)
	must(e.t, err)
	return version
}

func (e *env) scaleWeb(replicas int) {
	e.t.Helper()
	e.kubectl("scale", "deployment/web", fmt.Sprint("--replicas=", replicas))
	e.kubectl("wait", "deployment/web", fmt.Sprint("--for=jsonpath={.status.readyReplicas}=", replicas), "--timeout=60s")
}

func TestRestoreUnderConnectedClients(t *testing.T) {
	e := start(t, skifftest.Options{Nodes: 1, Replicas: 2})
	file := filepath.Join(t.TempDir(), "a snapshot")
	e.kubectl("create", "deployment", "web", "--image=nginx")
	e.scaleWeb(2)
	e.mark("kept")
	e.mustSkiff("snapshot", "save", file)
	e.Start(e.Kill("controller-manager/leader"))

	for round := range 2 { // The same file twice must not give the same versions twice.
		e.scaleWeb(5)
		before, _ := e.Status().Leader(api.RoleControllerManager)
		lost := e.mark("lost")
		e.mustSkiff("snapshot", "restore", file)

		if version := e.mark("after"); version <= lost {
			t.Fatalf("round %d: version %d follows %d", round, version, lost)
		}
		e.kubectl("get", "configmap", "kept")
		_, err := e.tryKubectl("", "get", "configmap", "lost")
		wantRefusal(t, err, "not found")
		if err := e.resumeWatch(lost); !apierrors.IsResourceExpired(err) {
			t.Fatalf("round %d: a watch from before the restore got %v, want 410", round, err)
		}
		// Controllers that remembered the five pods would create none.
		e.scaleWeb(3)
		pods, err := e.client.CoreV1().Pods(e.ns).List(e.ctx, metav1.ListOptions{})
		must(t, err)
		after, _ := e.Status().Leader(api.RoleControllerManager)
		if len(pods.Items) != 3 || after.Term <= before.Term {
			t.Fatalf("round %d: %d pods in term %d, want 3 in a term after %d", round, len(pods.Items), after.Term, before.Term)
		}
	}
	// A member that joins now must get the restored objects, which are in no Raft log.
	e.mustSkiff("member", "replace", "apiserver-3")
	_, err := clientset(t, e.ConfigFor("apiserver-3")).CoreV1().ConfigMaps(e.ns).Get(e.ctx, "kept", metav1.GetOptions{})
	must(t, err)
}

// resumeWatch returns the error with which a watch from a version begins.
func (e *env) resumeWatch(version uint64) error {
	ctx, cancel := context.WithTimeout(e.ctx, patience)
	defer cancel()
	w, err := e.client.CoreV1().ConfigMaps(e.ns).Watch(ctx, metav1.ListOptions{ResourceVersion: fmt.Sprint(version)})
	if err != nil {
		return err
	}
	defer w.Stop()
	if event := <-w.ResultChan(); event.Type == watch.Error {
		return apierrors.FromObject(event.Object)
	}
	return nil
}

func TestRestoreAfterTheQuorumIsLostForGood(t *testing.T) {
	e := start(t, skifftest.Options{Nodes: 1, Replicas: 1})
	file := filepath.Join(t.TempDir(), "snapshot")
	e.mark("kept")
	_, err := clientset(t, e.ConfigFor("apiserver-1")).CoreV1().ConfigMaps(e.ns).Get(e.ctx, "kept", metav1.GetOptions{})
	must(t, err)
	e.Kill("apiserver-2 apiserver-3")
	must(t, os.RemoveAll(e.DataDir("apiserver-2")))
	must(t, os.RemoveAll(e.DataDir("apiserver-3")))

	e.refusedSkiff("snapshot restore", "member", "replace", "apiserver-2")
	e.refusedSkiff("--from apiserver-1", "snapshot", "save", file)
	e.mustSkiff("snapshot", "save", "--from=apiserver-1", file)
	e.mustSkiff("snapshot", "restore", file)
	e.Kill("apiserver-1")
	e.mark("after")
	e.kubectl("get", "configmap", "kept")
}

func TestBadSnapshotsTouchNothing(t *testing.T) {
	alone := skifftest.Options{Members: 1, Without: []string{"scheduler", "controller-manager", "nodelet", "gateway"}}
	e, other := start(t, alone), start(t, alone)
	dir := t.TempDir()
	own, foreign, cut, notes := filepath.Join(dir, "own"), filepath.Join(dir, "foreign"), filepath.Join(dir, "cut"), filepath.Join(dir, "notes")
	other.mark("theirs")
	other.mustSkiff("snapshot", "save", foreign)
	e.mustSkiff("snapshot", "save", own)
	content, err := os.ReadFile(own)
	must(t, err)
	must(t, os.WriteFile(cut, content[:len(content)-1], 0o600))
	must(t, os.WriteFile(notes, []byte("something else entirely"), 0o600))

	pid := e.Status().Processes[0].PID
	e.refusedSkiff("another cluster", "snapshot", "restore", foreign)
	e.refusedSkiff("damaged", "snapshot", "restore", cut)
	e.refusedSkiff("not a skiff snapshot", "snapshot", "restore", notes)
	e.refusedSkiff("choose another name", "snapshot", "save", notes)
	if now := e.Status().Processes[0]; now.PID != pid || !now.Ready {
		t.Fatalf("the apiserver was disturbed: %+v", now)
	}
	e.mustSkiff("snapshot", "restore", "--foreign", foreign)
	e.ns = other.ns
	e.kubectl("get", "configmap", "theirs")
}
