//go:build !linux

package box

import (
	"context"
	"errors"
	"syscall"
)

// Attributes has nothing to say here: Check refuses every system but Linux.
func Attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

func (Box) Run(context.Context, func()) error { return errors.ErrUnsupported }

func adapt(string) error { return errors.ErrUnsupported }

// Spawn needs Linux.
func Spawn(int, []string, []string, string) (int, func() string, error) {
	return 0, nil, errors.ErrUnsupported
}
