package daemon

import (
	"os"
	"runtime"
	"runtime/debug"
)

// collectSooner lets the heap outgrow what is live by 70%, not Go's 100%. Nearly all that is
// live is a cache, of which a cluster has a dozen copies. GOGC overrides it.
func collectSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(70)
	}
}

// UseHalfTheCores suits a process that decides on one goroutine and never blocks in a system
// call. Go would wake a second thread for each message, and on a small machine that costs
// more than it gains. GOMAXPROCS overrides it.
func UseHalfTheCores() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(1, runtime.GOMAXPROCS(0)/2))
	}
}
