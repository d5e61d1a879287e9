package job

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/skiff-k8s/skiff/internal/timings"
)

// plan is what one pass does. It stays right whichever of its writes commit.
type plan struct {
	status batchv1.JobStatus
	create []attempt
	// track and untrack get and lose the finalizer.
	track, untrack, remove []*member
	// revisit holds the times at which the plan would differ.
	revisit []time.Time
}

// planner holds what a plan depends on besides the Job and its pods.
type planner struct {
	now     time.Time
	backoff timings.Backoff
	// recent is brought up to date by planning.
	recent *streak
	// allowance is the most pods to create.
	allowance int
}

// plan decides the next step for a Job that has not ended. members are sorted by index.
func (pl planner) plan(job *batchv1.Job, members []*member) plan {
	t := count(job, members, pl.recent)
	p := plan{untrack: t.recorded}
	if doom := doomed(&job.Status); doom != nil {
		p.windDown(t, *doom, pl.now)
	} else {
		noteSuspension(t.spec, &t.status, pl.now)
		// Pods are stopped only on a verdict that is stored, and so cannot be lost.
		if verdict := t.verdict(pl.now); verdict != nil {
			setCondition(&t.status, *verdict, pl.now)
		} else {
			pl.scale(&p, t)
		}
	}
	p.status = t.status
	return p
}

// windDown stops a doomed Job's pods, and ends it once all have stopped and been counted.
func (p *plan) windDown(t *tally, doom batchv1.JobCondition, now time.Time) {
	if doom.Type == batchv1.JobFailureTarget {
		p.remove = t.active
	} else {
		p.withdraw(t.active)
	}
	if len(t.active)+len(t.terminating) == 0 && !t.pending {
		finish(&t.status, doom, now)
	}
}

// withdraw stops pods that did nothing wrong. They lose the finalizer a pass before they
// are deleted, so that they do not count as failures.
func (p *plan) withdraw(members []*member) {
	for _, m := range members {
		if m.Facts.tracked {
			p.untrack = append(p.untrack, m)
		} else {
			p.remove = append(p.remove, m)
		}
	}
}

// scale moves the number of active pods toward what the Job wants.
func (pl planner) scale(p *plan, t *tally) {
	if deadline := t.deadline(); !deadline.IsZero() {
		p.revisit = append(p.revisit, deadline)
	}
	keep, want := t.active, t.wanted()
	if indexed(t.spec) {
		keep = p.withdrawMisfits(t)
	}
	if len(keep) > want {
		slices.SortStableFunc(keep, dearestFirst)
		p.withdraw(keep[want:])
		keep = keep[:want]
	}
	for _, m := range keep {
		if !m.Facts.tracked {
			p.track = append(p.track, m) // It was adopted, or is wanted again.
		}
	}

	occupants := t.active
	if waitsForEnd(t.spec) {
		occupants = slices.Concat(occupants, t.terminating)
	}
	room := min(want-len(occupants), pl.allowance)
	if t.spec.Completions == nil && t.succeeded > 0 || room <= 0 {
		return
	}
	if retry := pl.recent.retryAt(pl.backoff); retry.After(pl.now) {
		p.revisit = append(p.revisit, retry)
	} else if indexed(t.spec) {
		pl.fillIndexes(p, t, occupants, room)
	} else {
		p.create = slices.Repeat([]attempt{{index: noIndex}}, room)
	}
}

// wanted is how many pods should be active.
func (t *tally) wanted() int {
	switch parallelism := int(*t.spec.Parallelism); {
	case suspended(t.spec):
		return 0
	case t.spec.Completions != nil:
		return max(min(parallelism, completions(t.spec)-t.succeeded), 0)
	case t.succeeded > 0:
		return len(t.active) // The queue is empty, and the other workers finish what they hold.
	default:
		return parallelism
	}
}

// withdrawMisfits returns the active pods less those whose index needs none, or has a dearer one.
func (p *plan) withdrawMisfits(t *tally) (keep []*member) {
	keep = make([]*member, 0, len(t.active))
	var misfits []*member
	for _, m := range t.active {
		switch last := len(keep) - 1; {
		case !t.validIndex(m.Facts.index) || t.settled(m.Facts.index):
			misfits = append(misfits, m)
		case last < 0 || keep[last].Facts.index != m.Facts.index:
			keep = append(keep, m)
		case dearestFirst(m, keep[last]) < 0:
			misfits, keep[last] = append(misfits, keep[last]), m
		default:
			misfits = append(misfits, m)
		}
	}
	p.withdraw(misfits)
	return keep
}

// dearestFirst orders pods by how much is lost if they are stopped.
func dearestFirst(a, b *member) int {
	rank := func(m *member) (rank int) {
		for _, merit := range [...]bool{m.Facts.tracked, m.Facts.ready, m.Pod.Spec.NodeName != ""} {
			if rank *= 2; merit {
				rank++
			}
		}
		return rank
	}
	return cmp.Or(cmp.Compare(rank(b), rank(a)), a.Pod.CreationTimestamp.Compare(b.Pod.CreationTimestamp.Time))
}

// fillIndexes creates pods for the lowest indexes that need one.
func (pl planner) fillIndexes(p *plan, t *tally, occupants []*member, room int) {
	taken := make([]int, 0, len(occupants))
	for _, m := range occupants {
		if m.Facts.index != noIndex {
			taken = append(taken, m.Facts.index)
		}
	}
	for index := range t.completed.union(t.failedIndexes).with(taken...).missing(completions(t.spec)) {
		next := attempt{index: index}
		if last := t.retries[index]; last != nil {
			next = t.after(last)
			if retry := endOf(last.Pod).Add(pl.backoff.After(next.failures())); retry.After(pl.now) {
				p.revisit = append(p.revisit, retry)
				continue
			}
		}
		if p.create = append(p.create, next); len(p.create) == room {
			return
		}
	}
}
