package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// perform takes steps in turn. held are the victims of the faults around them, and same those of the innermost.
func (l *lab) perform(ctx context.Context, steps []Step, same, held []string) error {
	for _, step := range steps {
		if !timings.Sleep(ctx, step.Wait) {
			return context.Cause(ctx)
		}
		verb, targets, _ := step.fault()
		if verb == "" {
			continue
		}
		victims, err := l.resolve(ctx, targets, aim{step: step, same: same, avoid: held})
		groups := [][]string{victims}
		if step.Restart != "" {
			groups = slices.Collect(slices.Chunk(victims, 1))
		}
		for _, group := range groups {
			if err == nil {
				err = l.hold(ctx, step, group, held)
			}
		}
		if step.drawn && errors.Is(err, errNoVictim) {
			l.say("skip %s %s: %v", verb, targets, errNoVictim)
		} else if err != nil {
			return fmt.Errorf("%s %s: %w", verb, targets, err)
		}
	}
	return nil
}

// hold injects a step's fault, does what is to be done during it, and undoes it.
func (l *lab) hold(ctx context.Context, step Step, victims, held []string) error {
	verb, _, _ := step.fault()
	fault := check.Fault{Verb: verb, Victims: victims, Begun: time.Now()}
	holders, err := l.inject(ctx, step, &fault, held)
	if err != nil {
		return err
	}
	fault.From = time.Now()
	l.say("%s", fault)
	index := len(l.faults)
	l.faults = append(l.faults, fault)
	if err := l.perform(ctx, step.During, victims, slices.Concat(held, victims, holders)); err != nil {
		return err
	}
	if !timings.Sleep(ctx, step.For-time.Since(fault.From)) {
		return context.Cause(ctx)
	}
	l.faults[index].To = time.Now()
	switch {
	case verb.Ends():
		l.say("start %s", strings.Join(victims, ", "))
		return l.start(ctx, victims, len(held) == 0)
	case verb == check.Freeze:
		l.say("thaw %s", strings.Join(victims, ", "))
		return l.cluster.Thaw(ctx, victims...)
	}
	l.say("heal %s", strings.Join(holders, ", "))
	return l.cluster.Heal(ctx, holders...)
}

// inject brings a fault about, and returns the processes that hold it.
func (l *lab) inject(ctx context.Context, step Step, fault *check.Fault, held []string) (holders []string, err error) {
	victims := fault.Victims
	switch {
	case fault.Verb == check.Kill:
		err = l.cluster.Kill(ctx, victims...)
	case fault.Verb == check.Stop:
		err = l.cluster.Stop(ctx, victims...)
	case fault.Verb == check.Freeze:
		err = l.cluster.Freeze(ctx, victims...)
	case fault.Verb == check.Delay:
		fault.Detail, err = "by "+step.By.String(), l.cluster.Delay(ctx, step.By, victims...)
	case fault.Verb == check.DelayWatch:
		fault.Detail, err = "by "+step.By.String(), l.cluster.DelayWatch(ctx, step.By, victims...)
	case step.Raft:
		fault.Detail, err = "from Raft", l.cluster.IsolateRaft(ctx, victims...)
	case step.From != "":
		from, err := l.resolve(ctx, step.From, aim{step: step, avoid: slices.Concat(held, victims)})
		if err != nil {
			return nil, err
		}
		fault.Detail = "from " + strings.Join(from, ", ")
		return l.cluster.CutLinks(ctx, victims, from)
	default:
		err = l.cluster.Isolate(ctx, victims...)
	}
	return victims, err
}

// start runs stopped processes. Amid other faults they may not be able to get ready, so
// then it waits only until they answer.
func (l *lab) start(ctx context.Context, names []string, untilReady bool) error {
	if untilReady {
		_, err := l.cluster.Start(ctx, names...)
		return err
	}
	starting, answered := context.WithCancel(ctx)
	defer answered()
	go func() {
		for timings.Sleep(starting, 100*time.Millisecond) {
			status, err := l.cluster.Status(starting)
			if err == nil && !slices.ContainsFunc(status.Processes, func(p launcher.ProcessStatus) bool { return !p.Answered && slices.Contains(names, p.Name) }) {
				answered()
			}
		}
	}()
	if _, err := l.cluster.Start(starting, names...); err != nil && (starting.Err() == nil || ctx.Err() != nil) {
		return err
	}
	return nil
}
