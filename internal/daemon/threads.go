package daemon

import (
	"os"
	"runtime"
)

// UseHalfTheCores suits a process that decides on one goroutine and never blocks in a system
// call. Go would wake a second thread for each message, and on a small machine that costs
// more than it gains. GOMAXPROCS overrides it.
func UseHalfTheCores() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(1, runtime.GOMAXPROCS(0)/2))
	}
}
