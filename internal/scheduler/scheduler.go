// Package scheduler gives pods their nodes. Package placement makes the decisions; this
// one says which pod is next, and writes the decisions down.
//
// # Binding
//
// The plain way is to choose a node, write the binding, wait until the cache shows it,
// and go on to the next pod. That is safe, and takes a disk flush for each pod. Go on
// without waiting, and the next decision sees room that is already given away. So the
// scheduler assumes: it counts the pod on its node at once, and sends the binding behind.
//
// The promise `fits` then holds if the model never shows more room than there is:
//
//  1. A pod is counted from the decision on. An acknowledged binding changes nothing,
//     as the cache may not show it yet. Only the cache ends an assumption, by showing the
//     pod bound or gone, or else a refusal that proves that nothing was written.
//     (TestAssumptionOutlastsItsAcknowledgement, TestRefusedBindingFreesItsRoom)
//  2. A pod is counted until it has finished or is gone. A terminating pod still runs,
//     and so does a victim: its preemptor is only nominated, and is decided anew when the
//     room is really free. (TestPreemptorWaitsForItsVictims)
//  3. A binding whose outcome is unknown ends the tenure, and all assumptions end with it.
//     The next tenure, here or in another process, begins when the cache shows every
//     earlier binding and the fence has voided the rest.
//     (TestTenSlotsTakeTenPodsAcrossFailover)
//  4. The apiserver binds a pod only if it has no node, so none is bound twice.
//
// A pod that is created with a nodeName, or bound by another scheduler, asks nobody. It
// is counted as soon as the cache shows it; if it overfills its node, that is for the
// nodelet to refuse.
//
// Standbys keep the same model, without assumptions. Taking over costs only the
// queueing of the pods that are still unbound.
package scheduler

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/scheduler/placement"
)

// Scheduler follows a cache, and schedules while it leads. It belongs to whichever goroutine owns the cache.
type Scheduler struct {
	cache *client.Cache
	model *placement.Model
	// tenure is nil on a standby.
	tenure *tenure
}

// New returns a scheduler that follows cache, which must not have been started.
func New(cache *client.Cache) *Scheduler {
	model := placement.NewModel()
	s := &Scheduler{cache: cache, model: model}
	pods := client.Watch(cache, api.Pods)
	pods.Trim(placement.Trim)
	follow(pods, s.setPod, s.removePod)
	follow(client.Watch(cache, api.Nodes), model.SetNode, func(node *corev1.Node) { model.RemoveNode(node.Name) })
	follow(client.Watch(cache, api.Namespaces), model.SetNamespace, func(namespace *corev1.Namespace) { model.RemoveNamespace(namespace.Name) })
	follow(client.Watch(cache, api.PersistentVolumeClaims), model.SetClaim, model.RemoveClaim)
	follow(client.Watch(cache, api.PersistentVolumes), model.SetVolume, model.RemoveVolume)
	follow(client.Watch(cache, api.StorageClasses), model.SetClass, model.RemoveClass)
	follow(client.Watch(cache, api.PodDisruptionBudgets), model.SetBudget, model.RemoveBudget)
	return s
}

func follow[T interface {
	api.Object
	comparable
}](table client.Table[T], set, remove func(T)) {
	table.OnChange(func(old, obj T, _ api.Version) {
		var none T
		if obj == none {
			remove(old)
		} else {
			set(obj)
		}
	})
}

func (s *Scheduler) setPod(obj *corev1.Pod) {
	if changed := s.model.SetPod(obj); s.tenure != nil {
		s.tenure.podChanged(obj.UID, changed)
	}
}

func (s *Scheduler) removePod(obj *corev1.Pod) {
	if s.model.RemovePod(obj.UID); s.tenure != nil {
		s.tenure.podChanged(obj.UID, false)
	}
}

// Lead schedules until ctx ends. The cache must show all that earlier tenures wrote.
func (s *Scheduler) Lead(ctx context.Context, writer *client.Writer) {
	answers := &mailbox{ready: make(chan struct{}, 1)}
	s.begin(outside{
		submit: func(write client.Write, done func(client.Result)) {
			writer.Submit(write, func(result client.Result) { answers.post(func() { done(result) }) })
		},
		record: writer.Record,
		after:  answers.postAfter,
	})
	defer s.end()
	for {
		s.cache.Apply()
		// A write whose outcome is unknown ends ctx before it is answered, so no such answer is acted on.
		letters := answers.take()
		if ctx.Err() != nil {
			return
		}
		for _, read := range letters {
			read()
		}
		if more := s.tenure.turn(); !more {
			select {
			case <-s.cache.Changed():
			case <-answers.ready:
			case <-ctx.Done():
			}
		}
	}
}

// mailbox brings work from other goroutines to the one that owns the model.
type mailbox struct {
	ready chan struct{}

	mu      sync.Mutex
	letters []func()
}

func (m *mailbox) post(letter func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.letters = append(m.letters, letter); len(m.ready) == 0 {
		m.ready <- struct{}{}
	}
}

func (m *mailbox) postAfter(delay time.Duration, letter func()) {
	time.AfterFunc(delay, func() { m.post(letter) })
}

func (m *mailbox) take() (letters []func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	letters, m.letters = m.letters, nil
	return letters
}
