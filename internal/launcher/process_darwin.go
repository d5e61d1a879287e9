package launcher

import (
	"os/exec"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// The values of p_stat in sys/proc.h.
const statStopped, statZombie = 4, 5

// inspect asks the kernel when a process was born, and what state it is in.
func inspect(pid int) (birth string, state State) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "", Stopped
	}
	birth = strconv.FormatInt(info.Proc.P_starttime.Nano(), 10)
	switch info.Proc.P_stat {
	case statStopped:
		return birth, Frozen
	case statZombie:
		return birth, Stopped
	}
	return birth, Running
}

// startWithSlack starts cmd. macOS chooses its timer slack by itself.
func startWithSlack(cmd *exec.Cmd, _ time.Duration) error { return cmd.Start() }
