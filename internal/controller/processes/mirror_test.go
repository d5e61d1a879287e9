package processes

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/config/inventory"
)

func TestMirrorFollowsItsProcess(t *testing.T) {
	pod, now := newMirror(inventory.Process{Name: "scheduler-1", Role: "scheduler"}), time.Unix(1000, 0)
	for i, step := range []struct {
		seen sighting
		want string
	}{
		{sighting{state: stopped, problem: "off"}, "Stopped false 0"},
		{sighting{state: running, run: "a", problem: "filling its cache"}, "Running false 0"},
		{sighting{state: running, run: "a"}, "Running true 0"},
		{sighting{state: frozen, problem: "mute"}, "Frozen false 0"},
		{sighting{state: running, run: "a"}, "Running true 0"},
		{sighting{state: stopped, problem: "off"}, "Stopped false 0"},
		{sighting{state: running, run: "b"}, "Running true 1"},
		{sighting{state: running, run: "c"}, "Running true 2"},
	} {
		pod.Status = mirrorStatus(pod, step.seen, now)
		cs, shown := pod.Status.ContainerStatuses[0], string(pod.Status.Phase)
		if cs.State.Waiting != nil {
			shown = cs.State.Waiting.Reason
		} else if cs.State.Terminated != nil {
			shown = cs.State.Terminated.Reason
		}
		if got := fmt.Sprint(shown, " ", podfacts.Ready(pod), cs.RestartCount); got != step.want {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
		if now = now.Add(time.Minute); !equality.Semantic.DeepEqual(mirrorStatus(pod, step.seen, now), pod.Status) {
			t.Errorf("step %d: the same sighting changed the status again", i)
		}
	}
}
