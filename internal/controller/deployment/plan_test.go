package deployment

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

func TestGoal(t *testing.T) {
	for _, test := range []struct {
		replicas           int32
		surge, unavailable string
		want               goal
	}{
		{10, "25%", "25%", goal{replicas: 10, surge: 3, unavailable: 2}},
		{1, "25%", "25%", goal{replicas: 1, surge: 1}},
		{3, "0", "10%", goal{replicas: 3, unavailable: 1}},
		{3, "1", "7", goal{replicas: 3, surge: 1, unavailable: 3}},
		{0, "2", "1", goal{}},
		{math.MaxInt32, "100%", "1", goal{replicas: math.MaxInt32, unavailable: 1}},
	} {
		got := goalOf(&appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &test.replicas, Strategy: appsv1.DeploymentStrategy{
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.Parse(test.surge)), MaxUnavailable: new(intstr.Parse(test.unavailable))},
		}}})
		if got != test.want {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestPlan(t *testing.T) {
	// All were sized for ten replicas and a surge of three.
	old := func(size, active, available int32) member {
		return member{Census: owned.Census{Active: active, Available: available}, size: size, lingering: active > 0, sizedFor: 10, sizedWithin: 13}
	}
	current := func(size, active, available int32) member {
		m := old(size, active, available)
		m.current = true
		return m
	}
	rolling := func(replicas int32) goal { return goal{replicas: replicas, surge: 3, unavailable: 2} }
	recreating, paused := goal{replicas: 10, recreate: true}, goal{replicas: 12, surge: 3, paused: true}
	for name, test := range map[string]struct {
		goal    goal
		members []member
		want    []int32
	}{
		"the first set starts at full size":      {rolling(10), []member{current(0, 0, 0)}, []int32{10}},
		"a rollout opens on both sides":          {rolling(10), []member{old(10, 10, 10), current(0, 0, 0)}, []int32{8, 3}},
		"room is not free until its pods go":     {rolling(10), []member{old(8, 10, 10), current(3, 3, 0)}, []int32{8, 3}},
		"and then is used":                       {rolling(10), []member{old(8, 8, 8), current(3, 3, 0)}, []int32{8, 5}},
		"each available pod retires an old one":  {rolling(10), []member{old(8, 8, 8), current(5, 5, 2)}, []int32{6, 5}},
		"broken pods go before older sound ones": {rolling(10), []member{old(8, 8, 8), old(5, 5, 0), current(0, 0, 0)}, []int32{8, 0, 0}},
		"scaling up keeps the proportions":       {rolling(15), []member{old(8, 8, 8), current(5, 5, 0)}, []int32{11, 7}},
		"scaling down too":                       {rolling(5), []member{old(8, 8, 8), current(5, 5, 0)}, []int32{5, 3}},
		"scaling to zero":                        {goal{}, []member{old(8, 8, 8), current(5, 5, 0)}, []int32{0, 0}},
		"a scaling cut short is completed": {rolling(15), []member{
			{size: 11, sizedFor: 15, sizedWithin: 18}, current(5, 5, 0),
		}, []int32{11, 7}},
		"paused, it still scales":         {paused, []member{old(10, 10, 10)}, []int32{12}},
		"paused, the newest leaves zero":  {paused, []member{old(0, 0, 0), old(0, 0, 0)}, []int32{0, 12}},
		"paused, it does not roll":        {goal{replicas: 10, surge: 3, paused: true}, []member{old(8, 8, 8), current(3, 3, 3)}, []int32{8, 3}},
		"Recreate stops the old first":    {recreating, []member{old(10, 10, 10), current(0, 0, 0)}, []int32{0, 0}},
		"Recreate waits for terminations": {recreating, []member{{lingering: true}, current(0, 0, 0)}, []int32{0, 0}},
		"Recreate then starts the new":    {recreating, []member{old(0, 0, 0), current(0, 0, 0)}, []int32{0, 10}},
	} {
		if got := plan(test.goal, test.members); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

// world plays the ReplicaSets and their pods, one random step at a time.
type world struct {
	random  *rand.Rand
	goal    goal
	members []member
	// broken is the template whose pods never become available, or -1.
	broken int
	// inFlight are the sizes that the last plan asked for and that have yet to commit or fail.
	inFlight map[int]int32
}

func (w *world) step() {
	i := w.random.IntN(len(w.members))
	m := &w.members[i]
	switch w.random.IntN(4) {
	case 0:
		if len(w.inFlight) == 0 {
			for i, size := range plan(w.goal, w.members) {
				w.inFlight[i] = size
			}
		}
	case 1:
		if size, asked := w.inFlight[i]; asked && w.random.IntN(8) > 0 {
			m.size, m.sizedFor, m.sizedWithin = size, w.goal.replicas, w.goal.most()
		}
		delete(w.inFlight, i)
	case 2:
		if m.Active < m.size {
			m.Active++
		} else if m.Active > m.size {
			m.Active--
		}
		m.Available, m.lingering = min(m.Available, m.Active), m.Active > 0
	case 3:
		if i != w.broken {
			m.Available = min(m.Available+1, m.Active)
		}
	}
}

func (w *world) count() (active, available int32) {
	for _, m := range w.members {
		active, available = active+m.Active, available+m.Available
	}
	return active, available
}

// turnTo changes the template, as the next pass sees it.
func (w *world) turnTo(template int) {
	for len(w.inFlight) > 0 {
		w.step()
	}
	for i := range w.members {
		w.members[i].current = i == template
	}
}

func (w *world) converge(t *testing.T, seed uint64, template int, check func()) {
	t.Helper()
	w.turnTo(template)
	for range 100_000 {
		if active, _ := w.count(); active == w.goal.replicas && w.members[template].Available == active && w.members[template].size == active {
			return
		}
		w.step()
		check()
	}
	t.Fatalf("seed %d: stuck at %+v, for %+v", seed, w.members, w.goal)
}

func newWorld(seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	g := goal{replicas: 1 + random.Int32N(20), surge: random.Int32N(5)}
	if g.unavailable = random.Int32N(g.replicas + 1); g.surge == 0 {
		g.unavailable = max(g.unavailable, 1)
	}
	w := &world{random: random, goal: g, members: make([]member, 4), broken: 3, inFlight: map[int]int32{}}
	w.members[0] = member{Census: owned.Census{Active: g.replicas, Available: g.replicas}, size: g.replicas, sizedFor: g.replicas, sizedWithin: g.most()}
	return w
}

func TestRolloutKeepsItsBoundsAndConverges(t *testing.T) {
	for seed := range uint64(1000) {
		w := newWorld(seed)
		check := func() {
			if active, available := w.count(); active > w.goal.most() || available < w.goal.fewest() {
				t.Fatalf("seed %d: %d pods, %d available, for %+v: %+v", seed, active, available, w.goal, w.members)
			}
		}
		for range 4 {
			w.turnTo(w.random.IntN(len(w.members)))
			for range w.random.IntN(400) {
				w.step()
				check()
			}
		}
		w.converge(t, seed, w.random.IntN(w.broken), check)
	}
}

func TestRolloutConvergesThoughScaledAndPaused(t *testing.T) {
	for seed := range uint64(1000) {
		w := newWorld(seed)
		for range 5 {
			w.turnTo(w.random.IntN(len(w.members)))
			w.goal = newWorld(w.random.Uint64()).goal
			w.goal.paused, w.goal.recreate = w.random.IntN(4) == 0, w.random.IntN(4) == 0
			for range w.random.IntN(300) {
				w.step()
			}
		}
		w.goal.paused = false
		w.converge(t, seed, w.random.IntN(w.broken), func() {
			if slices.ContainsFunc(w.members, func(m member) bool { return m.size < 0 }) {
				t.Fatalf("seed %d: a negative size in %+v", seed, w.members)
			}
		})
	}
}
