package chaos

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Plan returns the steps that a run takes. They depend on nothing but the scenario, the
// duration and the seed: that draws the random steps, the victims of ROLE/any, and a little
// jitter, so that faults meet the workload at other moments.
func (s *Scenario) Plan(seed uint64, duration time.Duration) ([]Step, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	plan := expand(s.Steps, random)
	for length(plan) < min(duration, MaxDuration) {
		plan = append(plan, expand(s.Steps, random)...)
	}
	if duration < 0 || duration > MaxDuration || length(plan) > 2*MaxDuration {
		return nil, fmt.Errorf("a run may last from 0s to %s", MaxDuration)
	}
	return plan, nil
}

func expand(steps []Step, random *rand.Rand) (plan []Step) {
	for _, step := range steps {
		for range step.Random {
			plan = append(plan, draw(random, 0), Step{Wait: upTo(random, 500*time.Millisecond)})
		}
		if step.Random == 0 {
			step.pick, step.During = random.IntN(1<<30), expand(step.During, random)
			plan = append(plan, Step{Wait: upTo(random, 200*time.Millisecond)}, step)
		}
	}
	return plan
}

// length is how long steps take, leaving out the time that processes need to start.
func length(steps []Step) (total time.Duration) {
	for _, step := range steps {
		total += step.Wait + max(step.For, length(step.During))
	}
	return total
}

func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(1+random.Int64N(most.Milliseconds())) * time.Millisecond
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// draw returns a random fault, with others inside it. Most are short, near the timers that
// they race with. A few outlast a node's eviction.
func draw(random *rand.Rand, depth int) Step {
	step := Step{drawn: true, pick: random.IntN(1 << 30), For: upTo(random, 2500*time.Millisecond/time.Duration(depth+1))}
	if depth == 0 && random.IntN(12) == 0 {
		step.For += 9 * time.Second
	}
	role := oneOf(random, api.RoleAPIServer, api.RoleAPIServer, api.RoleControllerManager, api.RoleScheduler, api.RoleNodelet)
	which := oneOf(random, "leader", "leader", "leader", "leader", "any", "any", "all")
	if role == api.RoleNodelet {
		which = "any"
	} else if role == api.RoleAPIServer && which == "all" {
		which = oneOf(random, "minority", "majority", "all")
	}
	target := string(role) + "/" + which
	switch kind := random.IntN(10); {
	case kind < 3:
		step.Kill = target
	case kind < 4:
		step.Stop = target
	case kind < 6:
		step.Freeze = target
	case kind < 7:
		step.Isolate = target
	case kind < 8:
		step.Isolate, step.From = target, "apiserver/any"
	case role == api.RoleAPIServer:
		step.Isolate, step.Raft = target, true
	case kind < 9:
		step.Delay, step.By = target, upTo(random, 400*time.Millisecond)
	default:
		step.DelayWatch, step.By = target, upTo(random, 1500*time.Millisecond)
	}
	for depth < 2 && length(step.During) < step.For && random.IntN(4) > depth {
		step.During = append(step.During, Step{Wait: upTo(random, 400*time.Millisecond)}, draw(random, depth+1))
	}
	return step
}
