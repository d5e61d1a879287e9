package skifftest

import (
	"testing"
	"time"
)

// Eventually waits until check returns nil. If patience runs out first, it fails the test with check's last error.
func Eventually(t testing.TB, patience time.Duration, what string, check func() error) {
	t.Helper()
	began := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(min(10*time.Millisecond+time.Since(began)/10, 250*time.Millisecond))
	}
}
