package owned

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// writesPerPass is how many pods a pass creates, or deletes, before it looks again.
const writesPerPass = 500

// Member is a pod, with the few facts about it that its controller decides by.
type Member[F comparable] struct {
	Facts F
	Pod   *corev1.Pod
}

// RosterRules is what differs from one kind of owner to another.
type RosterRules[O api.Object, F comparable] struct {
	Selector func(O) *metav1.LabelSelector
	// Fits, if set, is a further test that an owner's pods must pass.
	Fits func(O, *corev1.Pod) bool
	// Read sums a pod up, or says that the controller has no more use for it.
	Read func(*corev1.Pod) (facts F, matters bool)
	// Order sorts members. Names break ties.
	Order func(a, b *F) int
}

// Roster serves controllers that move one pod at a time, and so need a pass for each
// pod. Reading every pod in every pass would be quadratic, so a Roster reads a pod only
// when it changes, and keeps the facts in order. A pass then costs a few nanoseconds a
// member, and a change that leaves the facts as they were asks for none.
type Roster[O api.Object, F comparable] struct {
	rules    RosterRules[O, F]
	queue    *controller.Queue
	children Children[O, *corev1.Pod]
	suitors  Selectors[O]
	members  map[parent][]*Member[F]
	memos    Memos[rosterMemo]
}

type rosterMemo struct {
	// claimed is set while the owner is known to have nothing to adopt or release.
	claimed bool
	// refused is set while the last pod that the owner asked for was refused.
	refused bool
}

// NewRoster makes each change to an owner, or to the facts of its pods, add its key to q.
func NewRoster[O api.Object, F comparable](r *controller.Runner, q *controller.Queue, owners client.Table[O], rules RosterRules[O, F]) *Roster[O, F] {
	if rules.Fits == nil {
		rules.Fits = func(O, *corev1.Pod) bool { return true }
	}
	pods := client.Watch(r.Cache, api.Pods)
	roster := &Roster[O, F]{
		rules: rules, queue: q,
		children: Children[O, *corev1.Pod]{IndexOf(r, pods), owners, pods, rules.Selector},
		suitors:  IndexSelectors(owners, rules.Selector),
		memos:    KeepMemos[rosterMemo](r, q, owners),
	}
	r.OnStart(func(context.Context) { roster.members = map[parent][]*Member[F]{} })
	controller.For(q, owners)
	controller.On(q, pods, roster.observe)
	return roster
}

// Of returns the pods that owner controls, in order. The list is good for this pass only.
func (r *Roster[O, F]) Of(owner O) []*Member[F] {
	return r.members[parent{owner.GetNamespace(), owner.GetUID()}]
}

// Claim asks to adopt and release pods by label. If there were any, it reports that the
// roster is not settled, and the caller must leave all else to the pass that follows.
func (r *Roster[O, F]) Claim(pass *controller.Pass, owner O) (settled bool) {
	memo := r.memos.On(owner)
	if !memo.claimed {
		before := len(pass.Steps)
		r.children.ClaimIf(pass, owner, func(pod *corev1.Pod) bool { return r.rules.Fits(owner, pod) })
		memo.claimed = len(pass.Steps) == before
		for _, step := range pass.Steps[before:] {
			// A pod that is not listed triggers no pass when it changes hands.
			step.Done = func(result client.Result) {
				if result.Err == nil {
					r.queue.Add(pass.Key)
				}
			}
		}
	}
	return memo.claimed
}

// Allowance is how many pods a pass over owner may create: just one after a refusal,
// such as by a quota, until one is let through.
func (r *Roster[O, F]) Allowance(owner O) int {
	if r.memos.On(owner).refused {
		return 1
	}
	return writesPerPass
}

// Create is CreatePod, with the outcome noted for Allowance.
func (r *Roster[O, F]) Create(pass *controller.Pass, owner O, pod *corev1.Pod) *controller.Step {
	memo := r.memos.On(owner)
	step := CreatePod(pass, r.children.owners.Resource, owner, pod)
	step.Done = func(result client.Result) { memo.refused = Refused(result.Err) }
	return step
}

// Batch returns as much of list as one pass should write.
func Batch[T any](list []T) []T { return list[:min(len(list), writesPerPass)] }

func (r *Roster[O, F]) observe(old, pod *corev1.Pod) {
	was, is := r.entryOf(old), r.entryOf(pod)
	if pod != nil && (is.parent != parent{} || adoptable(pod)) {
		r.doubtClaims(old, pod)
	}
	switch {
	case was.listed && is.listed && was.parent == is.parent && was.Facts == is.Facts:
		at := r.find(&was)
		r.members[is.parent][at].Pod = pod
		return
	case was.listed:
		at := r.find(&was)
		if r.members[was.parent] = slices.Delete(r.members[was.parent], at, at+1); len(r.members[was.parent]) == 0 {
			delete(r.members, was.parent)
		}
		r.queue.Add(was.owner)
	}
	if is.listed {
		at := r.find(&is)
		r.members[is.parent] = slices.Insert(r.members[is.parent], at, &Member[F]{is.Facts, pod})
		r.queue.Add(is.owner)
	}
}

// entry is where one state of a pod belongs in the roster.
type entry[F comparable] struct {
	Member[F]
	parent parent
	owner  api.Key
	listed bool
}

func (r *Roster[O, F]) entryOf(pod *corev1.Pod) (e entry[F]) {
	if pod == nil {
		return e
	}
	if ref := controllerRef(pod); ref != nil && ref.Kind == r.children.owners.Kind {
		e.Pod, e.parent, e.owner = pod, parent{pod.Namespace, ref.UID}, api.Key{Namespace: pod.Namespace, Name: ref.Name}
		e.Facts, e.listed = r.rules.Read(pod)
	}
	return e
}

func (r *Roster[O, F]) find(e *entry[F]) int {
	sought := e.Member // A copy, so that the entries of other kinds' pods stay off the heap.
	at, _ := slices.BinarySearchFunc(r.members[e.parent], &sought, func(a, b *Member[F]) int {
		if order := r.rules.Order(&a.Facts, &b.Facts); order != 0 {
			return order
		}
		return cmp.Compare(a.Pod.Name, b.Pod.Name)
	})
	return at
}

// doubtClaims has the owners that may now want to adopt or release pod look again.
func (r *Roster[O, F]) doubtClaims(old, pod *corev1.Pod) {
	if old != nil && sameController(old, pod) && maps.Equal(old.Labels, pod.Labels) {
		return
	}
	doubt := func(owner O) {
		r.memos.On(owner).claimed = false
		r.queue.Add(api.KeyOf(owner))
	}
	if adoptable(pod) {
		for owner := range r.suitors.Selecting(pod) {
			doubt(owner)
		}
	} else if owner, found := ControllerOf(r.children.owners, pod); found {
		if !Compile(r.rules.Selector(owner)).Matches(pod.Labels) || !r.rules.Fits(owner, pod) {
			doubt(owner)
		}
	}
}

func controllerRef(pod *corev1.Pod) *metav1.OwnerReference {
	for i := range pod.OwnerReferences {
		if ref := &pod.OwnerReferences[i]; ref.Controller != nil && *ref.Controller {
			return ref
		}
	}
	return nil
}

func sameController(a, b *corev1.Pod) bool {
	first, second := controllerRef(a), controllerRef(b)
	return first == second || first != nil && second != nil && first.UID == second.UID
}
