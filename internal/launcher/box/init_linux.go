package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// Attributes are those with which a box's first process must be started.
func Attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC}
}

// Run is a box's first process. It calls ready once it takes requests, and serves them until ctx ends.
func (b Box) Run(ctx context.Context, ready func()) error {
	if os.Getpid() != 1 {
		return errors.New("a box needs namespaces of its own: `skiff up --runtime containerd` starts it")
	}
	runtime.LockOSThread() // for good: children take their cgroup namespace from this thread
	if err := b.furnish(); err != nil {
		return err
	}
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: requestSocket})
	if err = cmp.Or(err, os.Chmod(requestSocket, 0o600)); err != nil {
		return err
	}
	callers, exits := make(chan *net.UnixConn), make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for caller, err := listener.AcceptUnix(); err == nil; caller, err = listener.AcceptUnix() {
			callers <- caller
		}
	}()
	slog.Info("the node is on", "node", b.Hostname)
	ready()

	waiting := map[int]*net.UnixConn{}
	for {
		select {
		case <-ctx.Done():
			return nil
		case caller := <-callers:
			if pid, err := startFor(caller); err != nil {
				_, _ = io.WriteString(caller, err.Error())
				_ = caller.Close()
			} else {
				waiting[pid] = caller
			}
		case <-exits:
			reap(waiting)
		}
	}
}

// startFor starts what the caller asks for. The process has another number outside the
// box, so the answer gives it as credentials, which the kernel translates.
func startFor(caller *net.UnixConn) (int, error) {
	message := make([]byte, 1<<20)
	n, err := caller.Read(message)
	var asked request
	if err != nil || json.Unmarshal(message[:n], &asked) != nil || len(asked.Args) == 0 {
		return 0, errors.New("the request cannot be read")
	}
	log, err := os.OpenFile(asked.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	cmd := exec.Command(asked.Args[0], asked.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = asked.Env, log, log, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	pid := cmd.Process.Pid
	if _, _, err := caller.WriteMsgUnix([]byte(started), unix.UnixCredentials(&unix.Ucred{Pid: int32(pid)}), nil); err != nil {
		_ = cmd.Process.Kill() // nobody could find it again
	}
	return pid, cmd.Process.Release()
}

const started = "started"

// reap collects every process that has ended, orphans included, and tells whoever asked for it.
func reap(waiting map[int]*net.UnixConn) {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if caller := waiting[pid]; caller != nil {
			how := fmt.Sprint("exit status ", status.ExitStatus())
			if status.Signaled() {
				how = fmt.Sprint("signal: ", status.Signal())
			}
			_, _ = io.WriteString(caller, how)
			_ = caller.Close()
			delete(waiting, pid)
		}
	}
}

// Spawn starts a process in the box whose first process is init, with its output going to
// log. It returns the pid that the caller knows it by, and a function that waits for it to
// end and says how it did.
func Spawn(init int, args, env []string, log string) (pid int, wait func() string, err error) {
	dialer := net.Dialer{Control: func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
	}}
	conn, err := dialer.Dial("unixpacket", Reach(init, requestSocket))
	if err != nil {
		return 0, nil, err
	}
	if pid, err = ask(conn.(*net.UnixConn), request{args, env, log}); err != nil {
		_ = conn.Close()
		return 0, nil, err
	}
	return pid, func() string {
		defer conn.Close()
		how, _ := io.ReadAll(conn)
		return cmp.Or(string(how), "its node is gone")
	}, nil
}

func ask(conn *net.UnixConn, asked request) (pid int, err error) {
	if err := json.NewEncoder(conn).Encode(asked); err != nil {
		return 0, err
	}
	answer, control := make([]byte, 4096), make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	n, controlSize, _, _, err := conn.ReadMsgUnix(answer, control)
	if err != nil {
		return 0, err
	}
	messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
	if string(answer[:n]) != started || len(messages) != 1 {
		return 0, errors.New(string(answer[:n]))
	}
	credentials, err := unix.ParseUnixCredentials(&messages[0])
	if err != nil {
		return 0, err
	}
	return int(credentials.Pid), nil
}
