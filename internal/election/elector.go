package election

import (
	"time"

	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// The moves that an elector can ask for.
const (
	wait    = skiffv1.CampaignRequest_MOVE_UNSPECIFIED
	look    = skiffv1.CampaignRequest_MOVE_LOOK
	claim   = skiffv1.CampaignRequest_MOVE_CLAIM
	reclaim = skiffv1.CampaignRequest_MOVE_RECLAIM
	renew   = skiffv1.CampaignRequest_MOVE_RENEW
	resign  = skiffv1.CampaignRequest_MOVE_RESIGN
)

// elector makes one candidate's decisions. It has no goroutine, socket or clock: its
// caller tells it what arrived, and asks it what to send.
//
// No safety depends on its timing, for the fence keeps a deposed leader harmless. Its
// job is to take over soon from a leader that is gone, and never from one that is only
// as slow as everyone else. So silence counts against a leader only on this process's
// monotonic clock, only since the last connection or Raft election, and only once a
// linearizable look has shown that the store could have taken a renewal.
type elector struct {
	name    string
	timings timings.Profile

	// term is the term that this candidate holds, or zero while it stands by.
	term uint64
	// fenced says that it has a fence for term, and may act.
	fenced bool
	// mayHold says that the lease may bear this candidate's name without its knowing:
	// it has just started, or lost the answer to a claim.
	mayHold bool

	// seen is the newest state of the lease. It is nil until this stream has sent one.
	seen *skiffv1.Standing
	// asked is the move that has not been answered yet.
	asked skiffv1.CampaignRequest_Move
	// quietSince is when seen last changed; lookedAt, if later, is when a look confirmed it.
	quietSince, lookedAt time.Time
	renewedAt            time.Time
}

func newElector(name string, timings timings.Profile) *elector {
	return &elector{name: name, timings: timings, mayHold: true}
}

// reconnect notes a new stream, of which nothing is known yet.
func (e *elector) reconnect() { e.seen, e.asked, e.fenced = nil, wait, false }

// observe folds in one message from the apiserver.
func (e *elector) observe(now time.Time, standing *skiffv1.Standing) {
	answered := wait
	if standing.Answer {
		answered, e.asked = e.asked, wait
	}
	switch {
	case e.seen == nil || standing.Version != e.seen.Version || standing.RaftTerm != e.seen.RaftTerm:
		e.quietSince, e.lookedAt = now, time.Time{}
	case answered == look:
		e.lookedAt = now
	}
	e.seen = standing

	switch {
	case standing.Fence != nil:
		// A renewal keeps a fence; only a claim or a reclaim replaces one that was given up.
		e.term, e.fenced, e.mayHold = standing.Fence.Term, e.fenced || answered != renew, false
	case standing.Term > e.term || answered == reclaim:
		e.term, e.fenced = 0, false
	case answered == renew:
		e.fenced = false
	}
	if standing.Holder != e.name && e.asked != claim {
		e.mayHold = false
	}
}

// step returns what to send now, or else when to ask again: never, if the time is zero.
func (e *elector) step(now time.Time) (skiffv1.CampaignRequest_Move, time.Time) {
	if e.asked != wait {
		return wait, time.Time{}
	}
	move, due := e.next()
	if now.Before(due) {
		return wait, due
	}
	e.asked, e.renewedAt = move, now
	e.mayHold = e.mayHold || move == claim
	return move, time.Time{}
}

func (e *elector) next() (move skiffv1.CampaignRequest_Move, due time.Time) {
	lease := e.timings.Lease
	switch {
	case e.fenced:
		return renew, e.renewedAt.Add(timings.UntilBeat(e.renewedAt, e.timings.Renew))
	case e.term != 0:
		return reclaim, due
	case e.seen == nil:
		return look, due
	case e.seen.Holder == "", e.seen.Holder == e.name && e.mayHold && e.timings.FreeOnDeath:
		return claim, due
	case e.lookedAt.IsZero():
		return look, e.quietSince.Add(lease / 2)
	}
	// However late the look was answered, the leader has time to renew after it.
	if grace := e.lookedAt.Add(lease * 2 / 5); grace.After(e.quietSince.Add(lease)) {
		return claim, grace
	}
	return claim, e.quietSince.Add(lease)
}
