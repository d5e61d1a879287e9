package box

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// mounter makes mounts in turn, and keeps the first error.
type mounter struct{ err error }

func (m *mounter) mount(source, target, kind string, flags uintptr, options string) {
	if _, err := os.Stat(target); m.err == nil && err != nil {
		m.err = os.MkdirAll(target, 0o755)
	}
	if m.err == nil {
		if err := unix.Mount(source, target, kind, flags, options); err != nil {
			m.err = fmt.Errorf("mount %s: %w", target, err)
		}
	}
}

// bind shows a folder, which need not exist yet, at target.
func (m *mounter) bind(dir, target string) {
	m.err = cmp.Or(m.err, os.MkdirAll(dir, 0o755))
	m.mount(dir, target, "", unix.MS_BIND, "")
}

// furnish gives a new box its own view of the kernel, and of the folders that nodes must
// not share. The calling thread is left in the box's cgroup namespace.
func (b Box) furnish() error {
	trees, err := mountedHierarchies()
	if err = cmp.Or(err, b.joinCgroups(trees)); err != nil {
		return fmt.Errorf("make the node's cgroups: %w", err)
	}
	v2 := onlyV2()
	resolver, _ := filepath.EvalSymlinks("/etc/resolv.conf")

	m := &mounter{cmp.Or(unix.Unshare(unix.CLONE_NEWCGROUP), unix.Sethostname([]byte(b.Hostname)), os.RemoveAll(filepath.Join(b.Dir, "run")))}
	m.mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "") // from here on, no mount reaches the host
	m.mount("proc", "/proc", "proc", 0, "")
	m.mount("sysfs", "/sys", "sysfs", 0, "")
	m.mount("tmpfs", "/run", "tmpfs", 0, "mode=755")
	m.bind(filepath.Join(b.Dir, "run"), shared)
	m.bind(filepath.Join(b.Dir, "cni"), "/var/lib/cni")
	if !v2 {
		m.mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755")
	}
	for _, tree := range trees {
		if tree.controllers == "" {
			m.mount("cgroup2", tree.mount, "cgroup2", 0, "")
			continue
		}
		m.mount("cgroup", tree.mount, "cgroup", 0, tree.controllers)
		for controller := range strings.SplitSeq(tree.controllers, ",") {
			_ = os.Symlink(tree.mount, filepath.Join(cgroupRoot, controller)) // cpu for cpu,cpuacct; others exist
		}
	}
	// With systemd-resolved the file is a link into /run, which is empty now.
	own := "/run/resolv.conf"
	if strings.HasPrefix(resolver, "/run/") {
		own = resolver
	}
	if m.err == nil {
		m.err = cmp.Or(os.MkdirAll(filepath.Dir(own), 0o755), os.WriteFile(own, []byte("nameserver "+b.Nameserver+"\n"), 0o644))
	}
	if resolver != "" && resolver != own {
		m.mount(own, resolver, "", unix.MS_BIND, "")
	}
	return m.finish()
}

// adapt makes a box of the container that the caller runs in, whose disk is dir.
func adapt(dir string) error {
	trees, err := mountedHierarchies()
	m := &mounter{err}
	for _, tree := range trees {
		m.mount("", tree.mount, "", unix.MS_REMOUNT|unix.MS_BIND, "") // Docker mounts them read-only
	}
	m.bind(filepath.Join(dir, "cni"), "/var/lib/cni")
	return m.finish()
}

func (m *mounter) finish() error {
	m.mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") // as pods' mount propagation needs
	if m.err == nil && onlyV2() {
		m.err = vacateTop()
	}
	return cmp.Or(m.err, os.MkdirAll(CNIConfigDir, 0o755))
}
