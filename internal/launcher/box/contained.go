package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// RunContained makes a node of the container that it runs in, whose disk is dir. It runs
// containerd and then the nodelet, until either ends or ctx does.
func RunContained(ctx context.Context, dir string, nodelet []string) error {
	if _, err := os.Stat("/.dockerenv"); err != nil {
		return errors.New("this changes mounts and cgroups, and so runs only in a Docker container")
	}
	if err := Check(dir); err != nil {
		return err
	}
	if err := adapt(dir); err != nil {
		return err
	}
	containerd, err := Containerd(dir)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	run := func(args []string) {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		running.Go(func() { end(fmt.Errorf("%s stopped: %w", args[0], errors.Join(cmd.Run(), errStopped))) })
	}
	run(containerd)
	if err := Prime(ctx, Socket); err != nil {
		return err
	}
	run(nodelet)
	if <-ctx.Done(); errors.Is(context.Cause(ctx), errStopped) {
		return context.Cause(ctx)
	}
	return nil
}

var errStopped = errors.New("the node goes down with it")
