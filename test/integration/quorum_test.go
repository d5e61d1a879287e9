package integration

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
	"github.com/skiff-k8s/skiff/skifftest"
)

var (
	threeAPIServers = []string{"apiserver-1", "apiserver-2", "apiserver-3"}
	apiserversOnly  = skifftest.Options{Without: []string{"scheduler", "controller-manager", "nodelet"}}
)

func (e *env) configMapsOn(apiserver string) typedcorev1.ConfigMapInterface {
	return clientset(e.t, e.ConfigFor(apiserver)).CoreV1().ConfigMaps(e.ns)
}

func namedConfigMap(name ...any) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name...)}}
}

// keepDoing calls step again and again on each of n goroutines, until the function that it returns is called.
func keepDoing(ctx context.Context, n int, step func(ctx context.Context, worker, round int)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	for worker := range n {
		workers.Go(func() {
			for round := 0; timings.Sleep(ctx, time.Millisecond); round++ {
				step(ctx, worker, round)
			}
		})
	}
	return func() { cancel(); workers.Wait() }
}

// awaitMore waits until a counter has risen by n.
func awaitMore(t *testing.T, what string, counter *atomic.Int64, n int64) {
	t.Helper()
	target := counter.Load() + n
	eventually(t, "more "+what, func() error { return wantCount(what, int(min(counter.Load(), target)), int(target)) })
}

func TestOneAPIServerIsLostWithNoHarm(t *testing.T) {
	e := start(t, skifftest.Options{})
	e.putWeb(3, "web:1", 0)
	e.awaitWebRolledOut()
	e.Kill("apiserver/leader")
	e.putWeb(6, "web:1", 0)
	e.awaitWebRolledOut()
	must(t, wantCount("pods created", e.podsEverCreated(), 6))
	if nodes := e.kubectl("get", "nodes", "--no-headers"); strings.Contains(nodes, "NotReady") {
		t.Error(nodes)
	}
}

func TestRequestsFailClearlyWithoutAQuorum(t *testing.T) {
	for _, survivorLeads := range []bool{true, false} {
		t.Run(fmt.Sprint("survivorLeads=", survivorLeads), func(t *testing.T) {
			e := start(t, skifftest.Options{})
			e.putWeb(3, "web:1", 0)
			e.awaitWebRolledOut()
			leader := e.Leader("apiserver")
			survivor := slices.IndexFunc(threeAPIServers, func(name string) bool { return (name == leader) == survivorLeads })
			configMaps := e.configMapsOn(threeAPIServers[survivor])
			lost := e.Kill(slices.Delete(slices.Clone(threeAPIServers), survivor, survivor+1)...)

			ctx, cancel := context.WithTimeout(e.ctx, 5*time.Second)
			defer cancel()
			_, createErr := configMaps.Create(ctx, namedConfigMap("refused"), metav1.CreateOptions{})
			_, listErr := configMaps.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
			_, getErr := configMaps.Get(ctx, "missing", metav1.GetOptions{})
			for _, err := range []error{createErr, listErr, getErr} {
				if err == nil || !strings.Contains(err.Error(), "no quorum") {
					t.Errorf("got %v, want to hear of the quorum within 5 s", err)
				}
			}
			eventually(t, "kubectl to say why, through the gateway", func() error {
				if _, err := e.tryKubectl("", "get", "pods"); err == nil || !strings.Contains(err.Error(), "no quorum") {
					return fmt.Errorf("got %w", err)
				}
				return nil
			})

			e.Start(lost)
			e.putWeb(4, "web:1", 0)
			e.awaitWebRolledOut()
			must(t, wantCount("pods created", e.podsEverCreated(), 4))
		})
	}
}

func TestKillingEverythingLosesNoAcknowledgedWrite(t *testing.T) {
	e := start(t, skifftest.Options{})
	e.putWeb(5, "web:1", 0)
	e.awaitWebRolledOut()
	var acknowledged sync.Map
	var count atomic.Int64
	clients := []typedcorev1.ConfigMapInterface{e.configMapsOn("apiserver-1"), e.configMapsOn("apiserver-2"), e.configMapsOn("apiserver-3")}
	for cut := range 2 {
		stop := keepDoing(e.ctx, 12, func(ctx context.Context, worker, round int) {
			if created, err := clients[worker%3].Create(ctx, namedConfigMap("m-", cut, "-", worker, "-", round), metav1.CreateOptions{}); err == nil {
				acknowledged.Store(created.Name, created.ResourceVersion)
				count.Add(1)
			}
		})
		awaitMore(t, "writes", &count, 500)
		e.KillAll()
		stop()
		e.Up()
	}
	for _, configMaps := range clients {
		list, err := configMaps.List(e.ctx, metav1.ListOptions{})
		must(t, err)
		stored := map[string]string{}
		for _, item := range list.Items {
			stored[item.Name] = item.ResourceVersion
		}
		for name, version := range acknowledged.Range {
			if stored[name.(string)] != version {
				t.Fatalf("%s was acknowledged at version %s, and is now at %q", name, version, stored[name.(string)])
			}
		}
	}
	e.putWeb(6, "web:1", 0)
	e.awaitWebRolledOut()
}

// receiveNames reads the names and last version of a watch's next events.
func receiveNames(t *testing.T, w watch.Interface, count int) (names []string, version string) {
	t.Helper()
	for timeout := time.After(patience); len(names) < count; {
		select {
		case event := <-w.ResultChan():
			configMap, ok := event.Object.(*corev1.ConfigMap)
			if !ok {
				t.Fatalf("after %v, the watch gave %+v", names, event)
			}
			names, version = append(names, configMap.Name), configMap.ResourceVersion
		case <-timeout:
			t.Fatalf("got only %v", names)
		}
	}
	return names, version
}

func TestWatchResumesOnAnotherAPIServerFromTheMiddleOfABatch(t *testing.T) {
	e := start(t, apiserversOnly)
	first, err := e.configMapsOn("apiserver-1").Watch(e.ctx, metav1.ListOptions{})
	must(t, err)
	defer first.Stop()
	batch, want := &skiffv1.WriteRequest{}, []string(nil)
	for i := range 20 {
		want = append(want, fmt.Sprint("m-", i))
		batch.Writes = append(batch.Writes, &skiffv1.Write{Verb: skiffv1.Write_VERB_CREATE, Resource: api.ConfigMaps.Name, Namespace: e.ns, Name: want[i]})
	}
	written, err := e.objectsOn("apiserver-2").Write(e.ctx, batch)
	must(t, err)
	if from, to := written.Results[0].Version, written.Results[19].Version; to != from+19 {
		t.Fatalf("versions %d to %d are not one transaction's", from, to)
	}
	got, version := receiveNames(t, first, 7)
	e.Kill("apiserver-1")

	resume := func(apiserver string) {
		resumed, err := e.configMapsOn(apiserver).Watch(e.ctx, metav1.ListOptions{ResourceVersion: version})
		must(t, err)
		defer resumed.Stop()
		if rest, _ := receiveNames(t, resumed, 13); !slices.Equal(slices.Concat(got, rest), want) {
			t.Errorf("through %s, got %v then %v", apiserver, got, rest)
		}
	}
	e.Leader("apiserver")
	resume("apiserver-3")
	e.Start("apiserver-1")
	resume("apiserver-1")
}

func TestWatchOnACutOffAPIServerEndsAndResumesElsewhere(t *testing.T) {
	e := start(t, apiserversOnly)
	cutOff, other := e.configMapsOn("apiserver-1"), e.configMapsOn("apiserver-2")
	w, err := cutOff.Watch(e.ctx, metav1.ListOptions{})
	must(t, err)
	defer w.Stop()
	_, err = other.Create(e.ctx, namedConfigMap("before"), metav1.CreateOptions{})
	must(t, err)
	_, version := receiveNames(t, w, 1)

	e.IsolateRaft("apiserver-1")
	e.CutLink("apiserver-2 apiserver-3", "apiserver-1")
	for _, name := range []string{"a", "b", "c"} {
		eventually(t, "a write to the majority", func() error {
			if _, err := other.Create(e.ctx, namedConfigMap(name), metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
				return err
			}
			return nil
		})
	}
	select {
	case event, open := <-w.ResultChan():
		if open && event.Type != watch.Error {
			t.Fatalf("the cut-off apiserver sent %+v", event)
		}
	case <-time.After(patience):
		t.Fatal("the watch stayed open and silent")
	}
	if _, err := cutOff.List(e.ctx, metav1.ListOptions{ResourceVersion: "0"}); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("a list from the cut-off apiserver gave %v", err)
	}
	resumed, err := other.Watch(e.ctx, metav1.ListOptions{ResourceVersion: version})
	must(t, err)
	defer resumed.Stop()
	if names, _ := receiveNames(t, resumed, 3); !slices.Equal(names, []string{"a", "b", "c"}) {
		t.Errorf("got %v", names)
	}
}

func TestPausingTheRaftLeaderGivesNoStaleRead(t *testing.T) {
	e := start(t, apiserversOnly)
	clients := []typedcorev1.ConfigMapInterface{e.configMapsOn("apiserver-1"), e.configMapsOn("apiserver-2"), e.configMapsOn("apiserver-3")}
	_, err := clients[0].Create(e.ctx, namedConfigMap("counter"), metav1.CreateOptions{})
	must(t, err)
	// newest is the highest version that anyone has been told of. No later read may be older.
	var newest, writes, reads atomic.Int64
	note := func(configMap *corev1.ConfigMap) int64 {
		version, _ := strconv.ParseInt(configMap.ResourceVersion, 10, 64)
		for known := newest.Load(); version > known && !newest.CompareAndSwap(known, version); known = newest.Load() {
		}
		return version
	}
	defer keepDoing(e.ctx, 9, func(ctx context.Context, worker, round int) {
		configMaps, floor := clients[worker%3], newest.Load()
		if worker < 3 {
			next := namedConfigMap("counter")
			next.Data = map[string]string{"value": fmt.Sprint(worker, round)}
			if updated, err := configMaps.Update(ctx, next, metav1.UpdateOptions{}); err == nil {
				note(updated)
				writes.Add(1)
			}
		} else if read, err := configMaps.Get(ctx, "counter", metav1.GetOptions{ResourceVersion: "0"}); err == nil {
			if reads.Add(1); note(read) < floor {
				t.Errorf("apiserver-%d answered with version %s after %d was known", worker%3+1, read.ResourceVersion, floor)
			}
		}
	})()
	for range 6 {
		frozen := e.Freeze("apiserver/leader")
		awaitMore(t, "writes", &writes, 20)
		e.Thaw(frozen)
		awaitMore(t, "reads", &reads, 100)
	}
}
