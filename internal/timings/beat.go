package timings

import "time"

// UntilBeat returns how long after now the wall clock next shows a multiple of interval.
//
// Most of what an idle cluster spends goes to waking up. Periodic work that keeps to these
// beats wakes each process once for all of it, and its writes share trips to the disk. The
// result is never more than interval, so a clock that jumps delays nothing.
func UntilBeat(now time.Time, interval time.Duration) time.Duration {
	return interval - time.Duration(now.UnixNano())%interval
}
