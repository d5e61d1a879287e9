package processes

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/skiff-k8s/skiff/internal/daemon"
)

// patience is how long a process may take to answer.
const patience = 2 * time.Second

type state int

const (
	// running answers, ready or not.
	running state = iota + 1
	// frozen has its port open, but does not answer.
	frozen
	// stopped does not have its port open.
	stopped
)

// sighting is what one probe found.
type sighting struct {
	state state
	// problem says why the process is not ready.
	problem string
	// run tells one start of a running process from the next; started is when, in Unix seconds.
	run     string
	started int64
}

// probe asks for a process's status. address is that of its admin port.
func probe(ctx context.Context, admin *daemon.Client, address string) sighting {
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, err := admin.Status(asking)
	if err == nil {
		// In a container every run has the same pid.
		run := fmt.Sprintf("process://%d-%d", status.PID, status.Started.UnixMilli())
		return sighting{state: running, problem: status.NotReady, run: run, started: status.Started.Unix()}
	}
	// The kernel accepts a connection for a frozen process, but not for a container that is gone.
	if errors.Is(err, context.DeadlineExceeded) {
		if conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address); err == nil {
			_ = conn.Close()
			return sighting{state: frozen, problem: "the process does not answer"}
		}
	}
	return sighting{state: stopped, problem: "the process is not running"}
}
