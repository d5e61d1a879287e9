//go:build !linux

package lan

import (
	"context"
	"errors"
	"os"
	"syscall"
)

// Attributes has nothing to say here: box.Check refuses every system but Linux.
func Attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// Host is the host's network namespace, on Linux.
type Host struct{ *os.File }

func (Host) do(func() error) error { return errors.ErrUnsupported }

func (LAN) Open(context.Context, Host) error { return errors.ErrUnsupported }

func (LAN) RemoveLink() error { return nil }

func (LAN) Plug(_, _, _ int) error { return errors.ErrUnsupported }
