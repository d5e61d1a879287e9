package box

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const cgroupRoot = "/sys/fs/cgroup"

// hierarchy is one tree of cgroups. cgroup v2 has one, and v1 one for each set of controllers.
type hierarchy struct {
	// controllers are as mount takes them. They are empty for the v2 tree.
	controllers string
	// mount is where the tree is, and parent the cgroup in it under which a box goes.
	mount, parent string
}

// hierarchies reads a /proc/self/cgroup. Under v1 a box nests in its starter's cgroups.
// Under v2 a cgroup with processes cannot share out its controllers, so it goes at the top.
func hierarchies(own string, onlyV2 bool) (trees []hierarchy) {
	if onlyV2 {
		return []hierarchy{{mount: cgroupRoot, parent: cgroupRoot}}
	}
	for _, line := range strings.Split(own, "\n") {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 {
			name := strings.TrimPrefix(fields[1], "name=")
			if name == "" {
				name = "unified"
			}
			trees = append(trees, hierarchy{fields[1], filepath.Join(cgroupRoot, name), filepath.Join(cgroupRoot, name, fields[2])})
		}
	}
	return trees
}

func onlyV2() bool {
	_, err := os.Stat(cgroupRoot + "/cgroup.controllers")
	return err == nil
}

func mountedHierarchies() ([]hierarchy, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	return slices.DeleteFunc(hierarchies(string(own), onlyV2()), func(tree hierarchy) bool {
		_, err := os.Stat(tree.parent)
		return err != nil
	}), err
}

func cgroupList(dir string) string { return filepath.Join(dir, "cgroups") }

// joinCgroups moves this process into new cgroups, having noted them for RemoveCgroups.
func (b Box) joinCgroups(trees []hierarchy) error {
	var dirs []string
	for _, tree := range trees {
		dirs = append(dirs, filepath.Join(tree.parent, b.Cgroup))
	}
	if err := os.WriteFile(cgroupList(b.Dir), []byte(strings.Join(dirs, "\n")), 0o600); err != nil {
		return err
	}
	if onlyV2() {
		if err := shareControllers(); err != nil {
			return err
		}
	}
	for _, dir := range dirs {
		if err := join(dir, "0"); err != nil {
			return err
		}
	}
	return nil
}

// join moves a process, which is this one if pid is 0, into a cgroup that need not exist.
func join(dir, pid string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, setting := range []string{"cpuset.cpus", "cpuset.mems"} { // v1 starts these empty, and then takes no process
		if inherited, err := os.ReadFile(filepath.Join(dir, "..", setting)); err == nil && !onlyV2() {
			if err := os.WriteFile(filepath.Join(dir, setting), inherited, 0); err != nil {
				return err
			}
		}
	}
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(pid), 0)
}

// shareControllers lets the children of the top v2 cgroup use the controllers that pods need.
func shareControllers() error {
	available, err := os.ReadFile(cgroupRoot + "/cgroup.controllers")
	for _, controller := range strings.Fields(string(available)) {
		if err == nil && slices.Contains([]string{"cpu", "cpuset", "memory", "pids", "io"}, controller) {
			err = os.WriteFile(cgroupRoot+"/cgroup.subtree_control", []byte("+"+controller), 0)
		}
	}
	return err
}

// vacateTop moves a box's processes out of its top v2 cgroup, so that pods can have controllers.
func vacateTop() error {
	pids, err := os.ReadFile(cgroupRoot + "/cgroup.procs")
	for _, pid := range strings.Fields(string(pids)) {
		if moved := join(cgroupRoot+"/system", pid); !errors.Is(moved, syscall.ESRCH) {
			err = errors.Join(err, moved)
		}
	}
	return errors.Join(err, shareControllers())
}

// RemoveCgroups removes those of a box that has stopped, whose disk is dir.
func RemoveCgroups(dir string) error {
	list, err := os.ReadFile(cgroupList(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for line := range strings.Lines(string(list)) {
		top := strings.TrimSuffix(line, "\n")
		if !strings.HasPrefix(top, cgroupRoot+"/") || !strings.HasPrefix(filepath.Base(top), "skiff-") {
			return fmt.Errorf("%s lists %q, which is not a node's cgroup", cgroupList(dir), top)
		}
		// A process stays in its cgroup for a moment after it is seen to have ended.
		err := removeTree(top)
		for began := time.Now(); errors.Is(err, syscall.EBUSY) && time.Since(began) < 10*time.Second; err = removeTree(top) {
			time.Sleep(20 * time.Millisecond)
		}
		if err != nil {
			return fmt.Errorf("remove a node's cgroups: %w", err)
		}
	}
	return os.Remove(cgroupList(dir))
}

func removeTree(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() && err == nil {
			err = removeTree(filepath.Join(dir, entry.Name()))
		}
	}
	if err != nil {
		return err
	}
	return os.Remove(dir)
}
