package integration

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/pki"
	"github.com/skiff-k8s/skiff/skifftest"
)

func TestClientGoCarriesOnWhileAPIServersAreKilled(t *testing.T) {
	e := start(t, apiserversOnly)
	var mu sync.Mutex
	var seen []string
	note := func(obj any) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, obj.(*corev1.ConfigMap).ResourceVersion)
	}
	informer := cache.NewSharedInformer(cache.NewListWatchFromClient(e.client.CoreV1().RESTClient(), "configmaps", e.ns, fields.Everything()), &corev1.ConfigMap{}, 0)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, obj any) { note(obj) }})
	must(t, err)
	go informer.RunWithContext(e.ctx)
	cache.WaitForCacheSync(e.ctx.Done(), informer.HasSynced)

	var leaders, tenures atomic.Int64
	for _, candidate := range []string{"a", "b"} {
		go leaderelection.RunOrDie(e.ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: e.ns, Name: "operator"}, Client: e.client.CoordinationV1(),
				LockConfig: resourcelock.ResourceLockConfig{Identity: candidate},
			},
			LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 200 * time.Millisecond,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(context.Context) { leaders.Add(1); tenures.Add(1) }, OnStoppedLeading: func() { leaders.Add(-1) },
			},
		})
	}
	eventually(t, "a leader", func() error { return wantCount("leaders", int(leaders.Load()), 1) })

	configMaps := e.client.CoreV1().ConfigMaps(e.ns)
	_, err = configMaps.Create(e.ctx, namedConfigMap("counter"), metav1.CreateOptions{})
	must(t, err)
	var writes atomic.Int64
	stop := keepDoing(e.ctx, 1, func(_ context.Context, _, round int) {
		next := namedConfigMap("counter")
		next.Data = map[string]string{"value": strconv.Itoa(round)}
		if _, err := configMaps.Update(e.ctx, next, metav1.UpdateOptions{}); err == nil {
			writes.Add(1)
		}
	})
	// client-go relists after a watch that lasted under a second and brought nothing, so
	// each fault waits until the informer is following again.
	caughtUp := func() {
		target := writes.Load() + 50
		eventually(t, "the informer to follow", func() error {
			mu.Lock()
			defer mu.Unlock()
			return wantCount("changes seen", int(min(int64(len(seen)), target)), int(target))
		})
	}
	for range 3 {
		caughtUp()
		killed := e.Kill("apiserver/leader")
		caughtUp()
		e.Start(killed)
	}
	stop()

	var want []string
	for _, change := range e.recordedChanges() {
		if change.Resource == api.ConfigMaps.Name && change.Namespace == e.ns {
			want = append(want, fmt.Sprint(change.Version))
		}
	}
	eventually(t, "the informer to have seen every change once, in order", func() error {
		mu.Lock()
		defer mu.Unlock()
		if !slices.Equal(seen, want) {
			return fmt.Errorf("it saw %d of %d", len(seen), len(want))
		}
		return nil
	})
	if leaders.Load() != 1 || tenures.Load() != 1 {
		t.Errorf("%d leaders now, after %d elections", leaders.Load(), tenures.Load())
	}
}

func TestGRPCExampleHealthAndReflection(t *testing.T) {
	e := shared(t)
	out, err := skifftest.Output(exec.CommandContext(e.ctx, "go", "run", "-trimpath", "../../examples/grpc", e.Process("apiserver-2").GRPC, e.CredentialsDir(pki.Admin)))
	must(t, err)
	if !regexp.MustCompile(`^(\d+ TYPE_ADDED hello-\w{5} by admin\n?){3}$`).MatchString(out) {
		t.Errorf("the example printed:\n%s", out)
	}

	conn := e.dialAs(e.CredentialsDir(pki.Admin), "apiserver-1")
	health, err := grpc_health_v1.NewHealthClient(conn).Check(e.ctx, &grpc_health_v1.HealthCheckRequest{})
	if err != nil || health.Status != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("health: %v, %v", health, err)
	}
	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(e.ctx)
	must(t, err)
	must(t, stream.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "skiff.v1.Objects"}}))
	if described, err := stream.Recv(); err != nil || described.GetFileDescriptorResponse() == nil {
		t.Errorf("reflection: %v, %v", described, err)
	}
}
