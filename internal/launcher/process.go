package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
)

// State is what has become of a process.
type State string

const (
	// Running processes are being given CPU time. They may or may not be ready.
	Running State = "running"
	// Frozen processes are suspended, with their connections open, until they are thawed.
	Frozen State = "frozen"
	// Stopped processes have exited, and stay so until they are started.
	Stopped State = "stopped"
)

// incarnation is one run of a process.
//
// A pid alone does not name it: once it has exited, and after a reboot, the number is
// given to other programs. So the kernel's record of its birth is kept with the pid,
// and a process born at any other time counts as stopped and is never signalled.
// TestRecycledPIDIsNotSignalled guards this.
type incarnation struct {
	PID   int    `json:"pid"`
	Birth string `json:"birth"`
	// LogOffset is where this run's output begins in the log.
	LogOffset int64 `json:"logOffset"`
}

func (c *Cluster) runDir() string { return filepath.Join(c.Dir, "run") }

func (c *Cluster) runPath(name string) string { return filepath.Join(c.runDir(), name+".json") }

// incarnation returns the latest run of the named process. If there has been none,
// the result is one that has stopped.
func (c *Cluster) incarnation(name string) (run incarnation) {
	if content, err := os.ReadFile(c.runPath(name)); err == nil {
		_ = json.Unmarshal(content, &run)
	}
	return run
}

func (run incarnation) state() State {
	if run.PID > 0 {
		if birth, state := inspect(run.PID); birth == run.Birth {
			return state
		}
	}
	return Stopped
}

// signal does nothing to a run that has stopped.
func (run incarnation) signal(signal syscall.Signal) error {
	// On Linux this pins the process, so that the pid cannot change hands after the check.
	process, err := os.FindProcess(run.PID)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	if run.state() == Stopped {
		return nil
	}
	if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signal pid %d: %w", run.PID, err)
	}
	return nil
}

// spawn starts a process in a session of its own, so that it outlives the caller and
// its terminal. If it exits while the caller lives, exited is told why. The caller
// holds the lock.
func (c *Cluster) spawn(spec *Spec, p Process, exited func(error)) error {
	cmd, err := c.command(spec, p)
	if err != nil {
		return err
	}
	if spec.boxed() && p.Role == api.RoleNodelet {
		return c.launchIn(p.Nodes, p.Name, cmd.Args, exited)
	}
	if err := checkPorts(p); err != nil {
		return err
	}
	return c.launch(p.Name, cmd, componentSlack, exited)
}

// A process's slack is how late the kernel may fire its timers. While any goroutine runs,
// Go's monitor thread naps 20 µs at a time, which with the usual slack is a fifth of an idle
// cluster's CPU. No timer of skiff's own needs that precision; those of a real pod may.
const usualSlack, componentSlack = 50 * time.Microsecond, 400 * time.Microsecond

func (c *Cluster) launch(name string, cmd *exec.Cmd, slack time.Duration, exited func(error)) error {
	log, offset, err := c.openLog(name)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid = true
	if err := startWithSlack(cmd, slack); err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	return c.record(name, incarnation{PID: cmd.Process.Pid, LogOffset: offset}, func() string {
		_ = cmd.Wait()
		return cmd.ProcessState.String()
	}, exited)
}

// record notes a run that has just begun. wait says how it ended.
func (c *Cluster) record(name string, run incarnation, wait func() string, exited func(error)) error {
	err := c.saveRun(name, &run)
	if err != nil {
		_ = run.signal(syscall.SIGKILL) // Nobody could find it again.
	}
	go func() { exited(c.withLog(name, fmt.Errorf("%s stopped (%s)", name, wait()))) }()
	return err
}

func (c *Cluster) saveRun(name string, run *incarnation) error {
	run.Birth, _ = inspect(run.PID)
	record, _ := json.Marshal(run)
	return errors.Join(os.MkdirAll(c.runDir(), 0o700), os.WriteFile(c.runPath(name), record, 0o600))
}

// signalAll sends the signals to all the named processes at once, then waits until each
// is in the wanted state, or has stopped.
func (c *Cluster) signalAll(ctx context.Context, names []string, want State, signals ...syscall.Signal) error {
	runs := make([]incarnation, len(names))
	for i, name := range names {
		runs[i] = c.incarnation(name)
	}
	var err error
	for _, signal := range signals {
		for _, run := range runs {
			err = errors.Join(err, run.signal(signal))
		}
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for i, run := range runs {
		err := poll(ctx, func() (bool, error) {
			state := run.state()
			return state == want || state == Stopped, nil
		})
		if err != nil {
			return fmt.Errorf("wait until %s is %s: %w", names[i], want, err)
		}
	}
	return nil
}
