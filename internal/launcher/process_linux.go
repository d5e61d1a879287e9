package launcher

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

// inspect asks the kernel when a process was born, and what state it is in.
func inspect(pid int) (birth string, state State) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields follow the program's name, which may itself hold brackets. See proc_pid_stat(5).
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) < 20 {
		return "", Stopped
	}
	code, threads, startTime := fields[0], fields[17], fields[19]
	birth = bootID() + "/" + startTime
	switch {
	case code == "T":
		return birth, Frozen
	case code == "X", code == "Z" && threads == "1":
		// A zombie keeps its ports and file locks until its last thread has gone.
		return birth, Stopped
	}
	return birth, Running
}

// startWithSlack starts cmd with a timer slack, which a process inherits from the thread that forks it.
func startWithSlack(cmd *exec.Cmd, slack time.Duration) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	set := func(nanoseconds time.Duration) { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(nanoseconds), 0, 0, 0) }
	set(slack)
	defer set(0) // back to the thread's own
	return cmd.Start()
}
