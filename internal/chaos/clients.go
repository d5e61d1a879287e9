package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const (
	// callTimeout is how long a client waits before it takes the outcome for unknown.
	callTimeout = 3 * time.Second
	// clientsEach is how many clients an apiserver has, and thinkTime their longest pause.
	clientsEach, thinkTime = 2, 80 * time.Millisecond

	registerLabel = "skiff.dev/register"
)

var registers = []string{"register-a", "register-b"}

// door is one apiserver's REST API.
type door struct {
	server string
	config *rest.Config
	core   rest.Interface
}

// clients read and write ConfigMaps through every apiserver, as outside clients do, and
// record what they are told. They never retry, so each call is one request.
type clients struct {
	namespace string
	doors     []door
	values    atomic.Int64
	// watched is the last version that the watcher has got.
	watched atomic.Uint64

	mu      sync.Mutex
	calls   []check.Call
	watches []check.Watch
}

func (c *clients) request(d door, verb string) *rest.Request {
	return d.core.Verb(verb).Namespace(c.namespace).Resource("configmaps").MaxRetries(0)
}

func answerOf(err error) check.Answer {
	var refusal apierrors.APIStatus
	switch {
	case err == nil:
		return check.OK
	case apierrors.IsConflict(err):
		return check.Conflict
	case errors.Is(err, syscall.ECONNREFUSED), errors.As(err, &refusal) && !api.IsOutcomeUnknown(err):
		return check.Refused
	}
	return check.Unknown
}

// call makes and records one call, and returns the ConfigMaps in its answer. A swap expects known.
func (c *clients) call(ctx context.Context, d door, op check.Op, known corev1.ConfigMap) ([]corev1.ConfigMap, error) {
	call := check.Call{Server: d.server, Op: op, Name: known.Name, Expect: known.Data["value"]}
	written := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: known.Name, Labels: map[string]string{registerLabel: "true"}}}
	if call.Writes() {
		call.Value = fmt.Sprint(c.values.Add(1))
		written.Data = map[string]string{"value": call.Value}
	}
	var request *rest.Request
	switch {
	case op == check.Get:
		// Upstream, this version lets an apiserver answer from the past.
		request = c.request(d, http.MethodGet).Name(known.Name).Param("resourceVersion", "0")
	case op == check.List:
		request = c.request(d, http.MethodGet).Param("labelSelector", registerLabel)
	case op == check.Add:
		call.Name = "entry-" + call.Value
		written.Name, written.Labels = call.Name, nil
		request = c.request(d, http.MethodPost).Body(written)
	case known.UID == "":
		request = c.request(d, http.MethodPost).Body(written)
	default:
		if op == check.Swap {
			written.ResourceVersion = known.ResourceVersion
		}
		request = c.request(d, http.MethodPut).Name(known.Name).Body(written)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	call.Start = time.Now()
	answer, err := request.Do(ctx).Get()
	call.End, call.Answer = time.Now(), answerOf(err)

	var items []corev1.ConfigMap
	switch answer := answer.(type) {
	case *corev1.ConfigMap:
		items = append(items, *answer)
	case *corev1.ConfigMapList:
		items = answer.Items
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	names := []string{call.Name}
	if op == check.List {
		names = registers
	}
	for _, name := range names {
		one := call
		one.Name = name
		for _, item := range items {
			if item.Name == name {
				one.Value, one.Version = item.Data["value"], api.VersionOf(&item)
			}
		}
		c.calls = append(c.calls, one)
	}
	return items, err
}

// start creates the registers, and has the clients work until ctx ends.
func (c *clients) start(ctx context.Context, workers *sync.WaitGroup, seed uint64) error {
	var created []corev1.ConfigMap
	for _, name := range registers {
		err := retry(ctx, func() error {
			items, err := c.call(ctx, c.doors[0], check.Put, corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}})
			if apierrors.IsAlreadyExists(err) {
				items, err = c.call(ctx, c.doors[0], check.Get, corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}})
			}
			created = append(created, items...)
			return err
		})
		if err != nil {
			return err
		}
	}
	for i := range clientsEach * len(c.doors) {
		workers.Go(func() {
			random, known := rand.New(rand.NewPCG(seed, uint64(i+1))), map[string]corev1.ConfigMap{}
			for items := created; timings.Sleep(ctx, upTo(random, thinkTime)); {
				for _, item := range items {
					if strings.HasPrefix(item.Name, "register-") {
						known[item.Name] = item
					}
				}
				op := oneOf(random, check.Get, check.Get, check.Get, check.List, check.Put, check.Put, check.Swap, check.Add)
				// A call under way when the run ends is let finish.
				items, _ = c.call(context.WithoutCancel(ctx), c.doors[i%len(c.doors)], op, known[oneOf(random, registers...)])
			}
		})
	}
	return nil
}

// watch follows the ConfigMaps from a version until ctx ends, moving to another apiserver
// after a few events or a short time.
func (c *clients) watch(ctx context.Context, seed uint64, after api.Version) {
	random, current := rand.New(rand.NewPCG(seed, 1<<32)), check.Watch{After: after}
	finish := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.watches = append(c.watches, current)
	}
	defer finish()
	c.watched.Store(uint64(after))
	for timings.Sleep(ctx, 5*time.Millisecond) {
		d := oneOf(random, c.doors...)
		if err := c.watchOn(ctx, d, 1+random.IntN(40), &current); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			if _, version, err := c.stored(ctx, d); err == nil {
				finish()
				current = check.Watch{After: version}
				c.watched.Store(uint64(version))
			}
		}
	}
}

func (c *clients) watchOn(ctx context.Context, d door, events int, into *check.Watch) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	options := &metav1.ListOptions{Watch: true, ResourceVersion: api.Version(c.watched.Load()).String()}
	watcher, err := c.request(d, http.MethodGet).VersionedParams(options, scheme.ParameterCodec).Watch(ctx)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		version := api.VersionOf(event.Object.(*corev1.ConfigMap))
		into.Got = append(into.Got, check.Delivery{Server: d.server, Version: version, At: time.Now()})
		c.watched.Store(uint64(version))
		if events--; events == 0 {
			break
		}
	}
	return nil
}

// stored returns the version of each ConfigMap on one apiserver, and of the list.
func (c *clients) stored(ctx context.Context, d door) (map[string]api.Version, api.Version, error) {
	var list corev1.ConfigMapList
	if err := c.request(d, http.MethodGet).Timeout(2 * callTimeout).Do(ctx).Into(&list); err != nil {
		return nil, 0, err
	}
	versions := map[string]api.Version{}
	for _, item := range list.Items {
		versions[item.Name] = api.VersionOf(&item)
	}
	version, err := api.ParseVersion(list.ResourceVersion)
	return versions, version, err
}
