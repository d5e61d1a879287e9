package dashboard

import "time"

// The page usually shares a machine with the cluster that it watches, and every picture takes
// CPU time from that cluster. So pictures are drawn when there is something to see:
//
//   - An entry in the log, or a digest, is sent at once, though never within leastGap of the last frame.
//   - For alertFor after a fault, frames come every alertFrame, so that a lease is seen running out.
//   - Otherwise only clocks and counters move, and a frame comes every calmFrame.
//   - Digests come every quickDigest, until pods change faster than an eye can follow. Then they come every slowDigest.
const (
	leastGap, alertFrame, calmFrame = 100 * time.Millisecond, 250 * time.Millisecond, time.Second

	quickDigest, slowDigest = 250 * time.Millisecond, 900 * time.Millisecond
	floodPerSecond          = 400

	// Processes are asked every calmPoll, and for alertFor after a fault every alertPoll,
	// which is thus how exactly a Raft election is timed.
	calmPoll, alertPoll, alertFor = 500 * time.Millisecond, 40 * time.Millisecond, 2 * time.Second
)

// digestAfter is the interval to follow a digest that had so many changes. A watch that
// takes every change goes on doing so.
func digestAfter(changes int, interval time.Duration) time.Duration {
	switch {
	case interval == 0:
		return 0
	case float64(changes) > floodPerSecond*interval.Seconds():
		return slowDigest
	}
	return quickDigest
}

// pace chooses between two intervals by how recent the last fault is.
func pace(alerted time.Time, alert, calm time.Duration) time.Duration {
	if time.Since(alerted) < alertFor {
		return alert
	}
	return calm
}
