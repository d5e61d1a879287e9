package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skiff-k8s/skiff/internal/provenance"
	"github.com/skiff-k8s/skiff/skifftest"
)

// why returns an object's chain, and who acted in it, each run of steps once.
func (e *env) why(object string) (chain provenance.Chain, actors string) {
	e.t.Helper()
	out, err := skifftest.Output(e.Command("why", "-n", e.ns, object, "-o", "json"))
	must(e.t, err)
	must(e.t, json.Unmarshal([]byte(out), &chain))
	var names []string
	for _, step := range chain.Steps {
		name := strings.TrimRight(step.Writer, "-0123456789")
		if name == "controller-manager" {
			name = step.Actor
		}
		names = append(names, name)
	}
	return chain, strings.Join(slices.Compact(names), " ")
}

func TestWhyNamesEachStepAcrossTakeovers(t *testing.T) {
	const want = "admin deployment-controller replicaset-controller scheduler nodelet"
	e := start(t, skifftest.Options{})
	var known []string
	newPod := func() (name string) {
		eventually(t, "a new pod to run", func() error {
			for _, name = range strings.Fields(e.kubectl("get", "pods", "-o", "name", "--field-selector", "status.phase=Running")) {
				if !slices.Contains(known, name) {
					known = append(known, name)
					return nil
				}
			}
			return fmt.Errorf("only %v run", known)
		})
		e.awaitWebRolledOut()
		return name
	}
	e.putWeb(1, "web:1", 0)
	first := newPod()
	if chain, got := e.why(first); got != want || chain.Compacted {
		t.Errorf("got %s, want %s: %+v", got, want, chain)
	}

	// The request finds no leader. Those that are elected next find only its result.
	stopped := e.Kill("controller-manager/all", "scheduler/all")
	e.putWeb(2, "web:1", 0)
	e.Start(stopped)
	second := newPod()
	chain, got := e.why(second)
	if got != want || chain.Steps[0].What != "replicas 1 → 2" || !strings.Contains(chain.Steps[1].Note, "took over in term") {
		t.Errorf("after a takeover: got %s: %+v", got, chain)
	}
	text, err := skifftest.Output(e.Command("why", "-n", e.ns, strings.Replace(second, "pod/", "po/", 1)))
	if t.Log("\n" + text); err != nil || !strings.Contains(text, "bound to node-") || strings.Contains(text, "\x1b") {
		t.Errorf("as text in a pipe: %v", err)
	}

	// A pod goes while the leader is frozen, and its successor replaces it.
	e.Freeze("controller-manager/leader")
	e.kubectl("delete", first, "--force")
	if chain, got := e.why(newPod()); got != "admin replicaset-controller scheduler nodelet" || chain.Steps[0].Object != first {
		t.Errorf("for a replacement: got %s: %+v", got, chain)
	}
	if chain, _ := e.why(first); chain.Steps[len(chain.Steps)-1].What != "removed" {
		t.Errorf("for a pod that is gone: %+v", chain)
	}
	for object, want := range map[string]string{"pod/never": "not found", "gadget/x": `no kind "gadget"`, "pod": "KIND/NAME"} {
		if _, err := skifftest.Output(e.Command("why", object)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("why %s: got %v, want %q", object, err, want)
		}
	}
}

func TestTraceGoesOnThroughAnotherAPIServer(t *testing.T) {
	e := start(t, skifftest.Options{Replicas: 1})
	trace := e.Command("trace", "-n", e.ns)
	out, err := trace.StdoutPipe()
	must(t, err)
	must(t, trace.Start())
	defer func() { _ = trace.Process.Kill(); _ = trace.Wait() }()
	defer time.AfterFunc(patience, func() { _ = trace.Process.Kill() }).Stop()
	lines := bufio.NewScanner(out)
	expect := func(want string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), want) {
				return
			}
		}
		t.Fatalf("the trace ended without %q", want)
	}
	expect("WRITER")
	e.Kill("apiserver-1")
	e.putWeb(1, "web:1", 0)
	for _, want := range []string{"deployment/web", "(deployment-controller)", "(replicaset-controller)", "bound to node-", "Running, Ready"} {
		expect(want)
	}
}
