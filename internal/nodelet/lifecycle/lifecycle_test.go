package lifecycle_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/config"
	"github.com/skiff-k8s/skiff/internal/nodelet/fake"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

var (
	epoch   = time.Unix(1_000_000_000, 0)
	backoff = lifecycle.Backoff{First: time.Second, Longest: 4 * time.Second}
	node    = &corev1.Node{Spec: corev1.NodeSpec{PodCIDR: "10.244.1.0/24"}}
)

// bench is one pod on the fake runtime, with a clock that the test moves.
type bench struct {
	t       *testing.T
	pod     lifecycle.Pod
	sandbox lifecycle.Sandbox
	now     time.Time
	revisit time.Time
}

// newBench takes YAML flow entries.
func newBench(t *testing.T, annotations, spec string) *bench {
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{metadata: {name: p, uid: u, annotations: {%s}}, spec: {%s}}", annotations, spec), pod); err != nil {
		t.Fatal(err)
	}
	if pod.Spec.RestartPolicy == "" {
		pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
	}
	b := &bench{t: t, now: epoch}
	b.open(pod)
	b.pod.StartedAt = epoch
	return b
}

// open is what a nodelet does at its start.
func (b *bench) open(pod *corev1.Pod) {
	b.pod = lifecycle.Recall(pod)
	b.pod.Node = node
	b.sandbox = fake.New(b.t.Context(), &config.Cluster{FailingImages: []string{"broken"}}, nil).Open(&b.pod, b.now)
}

// step advances the pod, and stores its status as the cluster would.
func (b *bench) step() {
	b.revisit = b.pod.Advance(b.sandbox, b.now, backoff)
	status := lifecycle.Status(&b.pod, b.now)
	b.change(func(pod *corev1.Pod) {
		pod.Status = corev1.PodStatus{}
		if err := pod.Status.Unmarshal(encode(&status)); err != nil {
			b.t.Fatal(err)
		}
	})
}

func (b *bench) change(edit func(*corev1.Pod)) {
	pod := b.pod.Object.DeepCopy()
	edit(pod)
	b.pod.Update(pod)
}

func encode(status *corev1.PodStatus) []byte {
	encoded, _ := status.Marshal()
	return encoded
}

func (b *bench) summary() string {
	status := b.pod.Object.Status
	words := []string{string(status.Phase) + status.Reason}
	if podfacts.Ready(b.pod.Object) {
		words[0] = "Ready"
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		word := "up"
		if c.State.Waiting != nil {
			word = c.State.Waiting.Reason
		} else if c.State.Terminated != nil {
			word = fmt.Sprint("exit", c.State.Terminated.ExitCode)
		}
		words = append(words, word+strings.Repeat("*", int(c.RestartCount)))
	}
	return strings.Join(words, " ")
}

// story runs the clock on to until, stopping only where the pod asks to, and tells each change.
func (b *bench) story(until time.Duration) (lines []string) {
	for last := b.summary(); ; b.now = b.revisit {
		if b.step(); b.summary() != last {
			last = b.summary()
			lines = append(lines, fmt.Sprint(b.now.Sub(epoch), " ", last))
		}
		if b.revisit.IsZero() || b.revisit.After(epoch.Add(until)) {
			b.now = epoch.Add(until)
			return lines
		}
	}
}

func deleteWithin(grace int64) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: epoch}, &grace
	}
}

func TestStories(t *testing.T) {
	const (
		one      = "containers: [{name: main, image: app}], "
		sidecars = "initContainers: [{name: a, restartPolicy: Always}, {name: b, restartPolicy: Always}], "
	)
	for name, c := range map[string]struct {
		annotations, spec string
		// then is done after 10 s. The story ends after 20. Each star in it is a restart.
		then func(*corev1.Pod)
		want string
	}{
		"a server is Ready in one step": {"", one, nil, "0s Ready up"},
		"a task succeeds":               {"", one + "restartPolicy: OnFailure", nil, "0s Ready up; 10ms Succeeded exit0"},
		"a task fails":                  {"skiff.dev/exit-code: '3', skiff.dev/run-time: 1s", one + "restartPolicy: Never", nil, "0s Ready up; 1s Failed exit3"},
		"pauses double up to the longest": {"skiff.dev/crashes: '5', skiff.dev/run-time: 0s", one, nil,
			"0s Running CrashLoopBackOff*; 1s Running CrashLoopBackOff**; 3s Running CrashLoopBackOff***; 7s Running CrashLoopBackOff****; 11s Ready up*****"},
		"a long run is forgiven": {"skiff.dev/run-time: 9s", one, nil, "0s Ready up; 9s Ready up*; 18s Ready up**"},
		"init containers take turns": {"a.skiff.dev/run-time: 1s, b.skiff.dev/run-time: 1s, b.skiff.dev/crashes: '1'", one + "initContainers: [{name: a}, {name: b}]", nil,
			"0s Pending up PodInitializing PodInitializing; 1s Pending exit0 up PodInitializing; 2s Pending exit0 up* PodInitializing; 3s Ready exit0 exit0* up"},
		"sidecars stop last, in reverse": {"skiff.dev/stop-time: 1s, a.skiff.dev/stop-time: 1s, b.skiff.dev/stop-time: 1s", one + sidecars, deleteWithin(30),
			"0s Ready up up up; 11s Running up up exit0; 12s Running up exit0 exit0; 13s Succeeded exit0 exit0 exit0"},
		"the grace period ends in a kill": {"skiff.dev/stop-time: never", one, deleteWithin(2), "0s Ready up; 12s Failed exit137"},
		"a start is cut short":            {"skiff.dev/start-time: never", one, deleteWithin(30), "0s Pending ContainerCreating; 10s Failed ContainerCreating"},
		"a deadline passes":               {"skiff.dev/run-time: forever", one + "restartPolicy: OnFailure, activeDeadlineSeconds: 5", nil, "0s Ready up; 5s FailedDeadlineExceeded exit143"},
		"a new image restarts even a task": {"skiff.dev/run-time: forever", one + "restartPolicy: Never",
			func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "other" }, "0s Ready up; 10s Ready up*"},
		"a mended image is pulled at once": {"", "containers: [{name: main, image: broken}]", func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "app" },
			"0s Pending ErrImagePull; 500ms Pending ImagePullBackOff; 1s Pending ErrImagePull; 1.5s Pending ImagePullBackOff; 3s Pending ErrImagePull; " +
				"3.5s Pending ImagePullBackOff; 7s Pending ErrImagePull; 7.5s Pending ImagePullBackOff; 10s Ready up"},
		"a readiness gate opens": {"", one + "readinessGates: [{conditionType: open}]", func(pod *corev1.Pod) {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: "open", Status: corev1.ConditionTrue})
		}, "0s Running up; 10s Ready up"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, c.annotations, c.spec)
			lines := b.story(10 * time.Second)
			if c.then != nil {
				b.change(c.then)
			}
			if got := strings.Join(append(lines, b.story(20*time.Second)...), "; "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

// randomBench is a pod of up to four containers, each with a script in whole seconds.
func randomBench(t *testing.T, random *rand.Rand) *bench {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var annotations []string
	containers := func(names []string, more ...string) string {
		var all []string
		for _, name := range names {
			all = append(all, "{name: "+name+", image: app, "+pick(more...)+"}")
			annotations = append(annotations, name+".skiff.dev/run-time: "+pick("0s", "1s", "3s", "forever"), name+".skiff.dev/stop-time: "+pick("0s", "1s", "never"),
				name+".skiff.dev/"+pick("exit-code: '1'", "crashes: '2'", "ready-after: 1s", "cpu: '1'"))
		}
		return "[" + strings.Join(all, ", ") + "]"
	}
	spec := "terminationGracePeriodSeconds: 3, restartPolicy: " + pick("Always", "OnFailure", "Never") +
		", initContainers: " + containers([]string{"a", "b"}[:random.IntN(3)], "", "restartPolicy: Always") +
		", containers: " + containers([]string{"d", "c"}[:1+random.IntN(2)], "")
	return newBench(t, strings.Join(annotations, ", "), spec)
}

func TestRandomHistoriesKeepTheRules(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		b, deleteAt := randomBench(t, random), 1+random.IntN(20)
		for second := range deleteAt + 4 {
			before := b.pod.Object
			if second == deleteAt {
				b.change(deleteWithin(3))
			} else if random.IntN(10) == 0 {
				b.pod.SandboxBroke()
			}
			b.story(time.Duration(second+1) * time.Second)
			after, p := b.pod.Object, &b.pod
			if podfacts.Finished(before) && after.Status.Phase != before.Status.Phase {
				t.Fatalf("seed %d: a %s pod turned %s", seed, before.Status.Phase, b.summary())
			}
			running := func(i int) bool { return p.Containers[i].Run.Running() }
			for i := range p.Containers {
				if running(i) && (podfacts.Finished(after) || p.Sandbox.Phase == lifecycle.SandboxAbsent) {
					t.Fatalf("seed %d: a container has outlived its pod or sandbox: %s", seed, b.summary())
				}
				for later := i + 1; later < len(p.Containers) && p.IsInit(i) && !p.IsSidecar(i); later++ {
					if running(later) && (running(i) || p.Containers[i].Run.ExitCode != 0) {
						t.Fatalf("seed %d: a container runs before an init container has succeeded: %s", seed, b.summary())
					}
				}
			}
		}
		if !podfacts.Finished(b.pod.Object) {
			t.Fatalf("seed %d: the pod has outlived its grace period: %s", seed, b.summary())
		}
	}
}

func TestRecallInvertsStatus(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		b := randomBench(t, random)
		b.story(time.Duration(random.IntN(12)) * time.Second)
		if b.pod.Ending != nil && !b.pod.Stopped() {
			continue // a new nodelet begins the stop again
		}
		before, told := b.pod.Object, b.summary()
		b.open(before)
		if b.step(); !bytes.Equal(encode(&before.Status), encode(&b.pod.Object.Status)) {
			t.Fatalf("seed %d: a restart turned %q into %q:\n%v\n%v", seed, told, b.summary(), before.Status, b.pod.Object.Status)
		}
	}
}
