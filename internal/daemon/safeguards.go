package daemon

import (
	"fmt"
	"slices"
)

// Safeguard is a mechanism that the chaos lab can switch off, to show why it exists.
// The flag that does so is hidden, and is set only on the lab's scratch clusters.
type Safeguard string

const (
	// Fencing has the store refuse a leader's write once its term is over.
	Fencing Safeguard = "fencing"
	// ReadBarrier has an apiserver hear from the quorum before it answers a read.
	ReadBarrier Safeguard = "read-barrier"
	// TakeoverBarrier has a new leader wait until its cache shows its own takeover.
	TakeoverBarrier Safeguard = "takeover-barrier"
)

// Safeguards lists them all.
var Safeguards = []Safeguard{Fencing, ReadBarrier, TakeoverBarrier}

// CheckSafeguards fails if one of names is not a safeguard.
func CheckSafeguards(names []string) error {
	for _, name := range names {
		if !slices.Contains(Safeguards, Safeguard(name)) {
			return fmt.Errorf("%q is not a safeguard: choose %s, %s or %s", name, Fencing, ReadBarrier, TakeoverBarrier)
		}
	}
	return nil
}

// Lacks reports whether a safeguard has been switched off.
func (p *Process) Lacks(safeguard Safeguard) bool {
	return slices.Contains(p.without, string(safeguard))
}
