package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// mountMemory puts a tmpfs at path, unless one is there.
func mountMemory(path, options string) error {
	if mounted, err := mountinfo.Mounted(path); mounted || err != nil {
		return err
	}
	return os.NewSyscallError("mount tmpfs", unix.Mount("tmpfs", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options))
}

// bindBeneath binds dir/name to a new file or folder at target, unless name leads out of dir.
func bindBeneath(dir, name, target string) error {
	top, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer top.Close()
	fd, err := unix.Openat2(int(top.Fd()), name, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_MAGICLINKS,
	})
	if errors.Is(err, unix.EXDEV) {
		return errors.New("it leads outside the volume")
	} else if err != nil {
		return err
	}
	found := os.NewFile(uintptr(fd), name)
	defer found.Close()
	info, err := found.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(target, 0o700)
	} else {
		err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, nil, 0o600))
	}
	if err != nil {
		return err
	}
	return os.NewSyscallError("bind mount", unix.Mount("/proc/self/fd/"+strconv.Itoa(fd), target, "", unix.MS_BIND, ""))
}

// unmountBeneath returns nil once nothing is mounted at path or within it. The table of
// mounts can skip lines while others change it, so only two empty readings in a row count.
func unmountBeneath(path string) error {
	for empty := 0; empty < 2; {
		mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
		if err != nil {
			return err
		}
		if empty++; len(mounts) > 0 {
			empty = 0
		}
		for _, mount := range slices.Backward(mounts) {
			if err := unix.Unmount(mount.Mountpoint, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
				return fmt.Errorf("unmount %s: %w", mount.Mountpoint, err)
			}
		}
	}
	return nil
}

func groupOf(info fs.FileInfo) int64 { return int64(info.Sys().(*syscall.Stat_t).Gid) }
