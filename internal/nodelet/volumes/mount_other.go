//go:build !linux

package volumes

import (
	"errors"
	"io/fs"
)

var errNotLinux = errors.New("real pods need Linux")

func mountMemory(string, string) error         { return errNotLinux }
func bindBeneath(string, string, string) error { return errNotLinux }
func unmountBeneath(string) error              { return nil }
func groupOf(fs.FileInfo) int64                { return -1 }
