package store

import (
	"errors"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// MaxObjectBytes is the size of the largest object that may be stored.
const MaxObjectBytes = 3 << 19

// ErrStale fails a write that was decided on a state which no longer holds: the object
// has changed, or a claim is taken. When it is returned, the cache shows why.
var ErrStale = errors.New("the write was based on a state that has since changed")

// Fence is a lease's term, and the claim on it that is current.
//
// A leader cannot check that it leads and then write: it may be paused in between for
// any length of time. So the check travels with the write. Every takeover rewrites
// the fence's key in the same transaction as the Lease, and every write of a leader is
// conditional on that key, in the same transaction as the write. Raft puts the two in
// one order. If the write comes first, the successor sees it before acting; if the
// takeover does, the write fails. TestFencedWriteNeverFollowsATakeover guards this.
type Fence struct {
	Lease string
	Term  uint64
	Epoch api.Version
}

// Write is one conditional change to one object.
type Write struct {
	Resource string
	Key      api.Key
	// IfVersion is the version that the object must have. Zero means that it must not exist.
	IfVersion api.Version
	// Body is the new state. With Delete, it is the last state, or nil if that is unchanged.
	Body   []byte
	Delete bool
	Node   string
	// Parents are other objects that must be unchanged, such as a new object's namespace.
	Parents []*Entry
	// Claim must all be free, and are taken. Release are given back.
	Claim, Release []string
	// Fence, if it names a lease, must be current.
	Fence Fence
	// NextTerm, if not zero, replaces Fence with a new one, whose epoch is this write's version.
	NextTerm uint64

	Provenance *skiffv1.Provenance
	Urgency    api.Urgency
}

// Outcome is how a Write ended.
type Outcome struct {
	Version api.Version
	// Err is ErrStale, or else fit to return to a client.
	Err error
}
