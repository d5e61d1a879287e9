package job

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// maxUncounted bounds the UIDs in a Job's status, and so its size.
const maxUncounted = 500

// tally is a Job's pods, counted.
type tally struct {
	spec *batchv1.JobSpec
	// status has its counters brought up to date.
	status batchv1.JobStatus

	active      []*member
	terminating []*member
	restarts    int
	// succeeded and failed count every pod that ever did, recorded or not.
	succeeded, failed        int
	completed, failedIndexes indexes
	// fatal is why the pod failure policy fails the Job, if it does.
	fatal string
	// retries are the failed pods whose indexes await another attempt, the last of each.
	retries map[int]*member

	// recorded are the ended pods that the stored status has taken in.
	recorded []*member
	// pending is set while an ended pod still bears the finalizer.
	pending bool
}

func indexed(spec *batchv1.JobSpec) bool {
	return ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func completions(spec *batchv1.JobSpec) int { return int(ptr.Deref(spec.Completions, 0)) }

// waitsForEnd reports whether a deleted pod is replaced, and judged, only once it has stopped.
func waitsForEnd(spec *batchv1.JobSpec) bool {
	return spec.PodFailurePolicy != nil || ptr.Deref(spec.PodReplacementPolicy, "") == batchv1.Failed
}

// count moves each ended pod one step along the way that the package doc describes.
func count(job *batchv1.Job, members []*member, recent *streak) *tally {
	t := &tally{spec: &job.Spec, status: job.Status, active: make([]*member, 0, len(members))}
	ended := t.sortOut(members, recent)
	listed := t.countReleased(ended)
	ended = slices.DeleteFunc(ended, func(m *member) bool { return listed[m.Pod.UID] })
	t.succeeded = int(t.status.Succeeded) + len(t.status.UncountedTerminatedPods.Succeeded)
	t.failed = int(t.status.Failed) + len(t.status.UncountedTerminatedPods.Failed)

	var wins, losses []*member
	for _, m := range ended {
		if m.Facts.stage == succeeded {
			wins = append(wins, m)
		} else {
			losses = append(losses, m)
		}
	}
	if indexed(t.spec) {
		t.recordIndexes(wins)
	} else {
		t.succeeded += len(wins)
		for _, m := range wins {
			t.list(&t.status.UncountedTerminatedPods.Succeeded, m)
		}
	}
	t.recordFailures(losses, members, doomed(&job.Status) != nil)
	return t
}

// sortOut returns the ended pods that bear the finalizer.
func (t *tally) sortOut(members []*member, recent *streak) (ended []*member) {
	waits := waitsForEnd(t.spec)
	t.status.Ready = ptr.To[int32](0)
	for _, m := range members {
		switch f := &m.Facts; f.stage {
		case active:
			t.active = append(t.active, m)
			t.restarts += int(f.restarts)
			if f.ready {
				*t.status.Ready++
			}
			continue
		case terminating:
			if t.terminating = append(t.terminating, m); waits {
				continue
			}
		}
		switch {
		case m.Facts.stage == succeeded:
			recent.sawSuccess(endOf(m.Pod))
		case t.spec.BackoffLimitPerIndex == nil && (m.Facts.tracked || m.Pod.DeletionTimestamp == nil):
			recent.sawFailure(m.Pod)
		}
		if m.Facts.tracked {
			ended = append(ended, m)
		}
	}
	t.status.Active, t.status.Terminating = int32(len(t.active)), ptr.To(int32(len(t.terminating)))
	t.pending = len(ended) > 0
	return ended
}

// countReleased turns the listed UIDs whose pods have lost the finalizer into numbers,
// and returns the rest.
func (t *tally) countReleased(ended []*member) (listed map[types.UID]bool) {
	stored := ptr.Deref(t.status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
	held := make(map[types.UID]*member, len(ended))
	for _, m := range ended {
		held[m.Pod.UID] = m
	}
	listed = map[types.UID]bool{}
	stillHeld := func(uids []types.UID, counter *int32) (rest []types.UID) {
		for _, uid := range uids {
			if m := held[uid]; m != nil {
				rest, t.recorded, listed[uid] = append(rest, uid), append(t.recorded, m), true
			} else {
				*counter++
			}
		}
		return rest
	}
	t.status.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{
		Succeeded: stillHeld(stored.Succeeded, &t.status.Succeeded),
		Failed:    stillHeld(stored.Failed, &t.status.Failed),
	}
	return listed
}

func (t *tally) list(uids *[]types.UID, m *member) {
	if len(*uids) < maxUncounted {
		*uids = append(*uids, m.Pod.UID)
	}
}

func (t *tally) validIndex(index int) bool { return index != noIndex && index < completions(t.spec) }

// recordIndexes needs no list of UIDs: adding an index to a set twice does no harm.
func (t *tally) recordIndexes(wins []*member) {
	t.completed = parseIndexes(t.status.CompletedIndexes, completions(t.spec))
	t.failedIndexes = parseIndexes(ptr.Deref(t.status.FailedIndexes, ""), completions(t.spec))
	var fresh []int
	for _, m := range wins {
		if index := m.Facts.index; !t.validIndex(index) || t.settled(index) {
			t.recorded = append(t.recorded, m)
		} else {
			fresh = append(fresh, index)
		}
	}
	t.completed = t.completed.with(fresh...)
	t.succeeded = t.completed.count()
	t.status.CompletedIndexes, t.status.Succeeded = t.completed.String(), int32(t.succeeded)
}

// settled reports whether an index needs no more pods.
func (t *tally) settled(index int) bool { return t.completed.has(index) || t.failedIndexes.has(index) }

func (t *tally) recordFailures(losses, members []*member, ending bool) {
	perIndex := t.spec.BackoffLimitPerIndex != nil
	if perIndex {
		t.judgeIndexes(losses, members)
	}
	for _, m := range losses {
		if indexed(t.spec) && !t.validIndex(m.Facts.index) {
			t.recorded = append(t.recorded, m)
			continue
		}
		action, why := judge(t.spec.PodFailurePolicy, m.Pod)
		if action == batchv1.PodFailurePolicyActionFailJob && t.fatal == "" {
			t.fatal = why
		}
		ignored := action == batchv1.PodFailurePolicyActionIgnore
		if !ignored {
			t.failed++
		}
		switch {
		case t.retries[m.Facts.index] == m && !ending:
			// Only this pod knows how often its index has failed, until its successor exists.
		case ignored:
			t.recorded = append(t.recorded, m)
		default:
			t.list(&t.status.UncountedTerminatedPods.Failed, m)
		}
	}
}

// judgeIndexes applies backoffLimitPerIndex: an index fails for good, or gets a retry.
func (t *tally) judgeIndexes(losses, members []*member) {
	t.retries = map[int]*member{}
	var exhausted []int
	for _, m := range losses {
		index := m.Facts.index
		if !t.validIndex(index) || t.settled(index) {
			continue
		}
		action, _ := judge(t.spec.PodFailurePolicy, m.Pod)
		if action == batchv1.PodFailurePolicyActionFailIndex || t.after(m).counted > int(*t.spec.BackoffLimitPerIndex) {
			exhausted = append(exhausted, index)
		} else if rival := t.retries[index]; rival == nil || attemptOf(rival).failures() < attemptOf(m).failures() {
			t.retries[index] = m
		}
	}
	t.failedIndexes = t.failedIndexes.with(exhausted...)
	t.status.FailedIndexes = ptr.To(t.failedIndexes.String())
	for _, m := range members {
		last := t.retries[m.Facts.index]
		if last != nil && (t.settled(m.Facts.index) || m.Facts.tracked && attemptOf(m).failures() > attemptOf(last).failures()) {
			delete(t.retries, m.Facts.index)
		}
	}
}

// after returns the attempt that follows a failed pod.
func (t *tally) after(m *member) attempt {
	next := attemptOf(m)
	if action, _ := judge(t.spec.PodFailurePolicy, m.Pod); action == batchv1.PodFailurePolicyActionIgnore {
		next.ignored++
	} else {
		next.counted++
	}
	return next
}
