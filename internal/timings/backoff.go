package timings

import "time"

// Backoff is a delay that doubles with each failure in a row.
type Backoff struct{ First, Longest time.Duration }

// After returns the delay that follows so many failures.
func (b Backoff) After(failures int) time.Duration {
	if failures <= 0 {
		return 0
	}
	return min(b.First<<min(failures-1, 20), b.Longest)
}
