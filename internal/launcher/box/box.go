// Package box makes a machine out of namespaces, for one real node.
//
// A box has its own processes, mounts, network, host name and cgroups, and shares the
// host's files. Its first process starts all the others, on request. When that process
// ends, the kernel ends the rest, and the box's mounts and links go with them. So one
// SIGKILL is both a power cut and the cleaning up, and only empty cgroups remain.
// TestDeleteLeavesNothing guards this.
package box

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Paths as a box's own processes see them.
const (
	// shared is the part of the box's /run that the host sees too, as Dir/run.
	shared = "/run/skiff"
	// Socket is containerd's.
	Socket = shared + "/containerd.sock"
	// CNIConfigDir is where containerd looks for the pods' network.
	CNIConfigDir  = shared + "/cni"
	requestSocket = shared + "/init.sock"
)

// Box describes one.
type Box struct {
	// Hostname is the node's name.
	Hostname string
	// Dir is its disk: what outlives a crash.
	Dir string
	// Cgroup is a name that no other box on the machine has.
	Cgroup string
	// Nameserver answers for names outside the cluster.
	Nameserver string
}

// Reach returns a path in the box whose first process is pid, as the host can open it.
// It is short enough for a socket, wherever the box's folder is.
func Reach(pid int, path string) string { return fmt.Sprintf("/proc/%d/root%s", pid, path) }

// request asks a box's first process to start another.
type request struct {
	Args, Env []string
	// Log is the file that takes its output.
	Log string
}

// Need is something that the machine must have, and the Debian package that gives it.
type Need struct{ Program, Package string }

var needs = []Need{{"containerd", "containerd"}, {"ctr", "containerd"}, {"runc", "runc"}, {"nft", "nftables"}, {"iptables", "iptables"}}

// Check fails, naming all that is missing, unless this machine can run boxes whose files are in dir.
func Check(dir string, more ...Need) error {
	if runtime.GOOS != "linux" {
		return errors.New("the containerd runtime needs Linux. Here, use fake nodes, or `docker compose --profile containerd up`")
	}
	var problems, packages []string
	lacks := func(what, pkg string) {
		problems = append(problems, fmt.Sprintf("%s, from the package %s", what, pkg))
		packages = append(packages, pkg)
	}
	if os.Geteuid() != 0 {
		problems = append(problems, "root: run this with sudo")
	}
	for _, need := range slices.Concat(needs, more) {
		if !Installed(need.Program) {
			lacks("the program "+need.Program, need.Package)
		}
	}
	if pluginDir() == "" {
		lacks("the CNI plugins in "+strings.Join(pluginDirs, " or "), "containernetworking-plugins")
	}
	if pauseCode[runtime.GOARCH].code == nil {
		problems = append(problems, "an amd64 or arm64 processor")
	}
	if strings.HasPrefix(dir, "/run/") || strings.HasPrefix(dir, "/var/run/") {
		problems = append(problems, "a SKIFF_HOME outside /run, because each node has a /run of its own")
	}
	if len(problems) == 0 {
		return nil
	}
	message := "the containerd runtime needs:\n  - " + strings.Join(problems, "\n  - ")
	if len(packages) > 0 {
		message += "\nOn Debian or Ubuntu: sudo apt-get install " + strings.Join(slices.Compact(packages), " ")
	}
	return errors.New(message)
}

// Installed reports whether a program is on PATH. A user who forgot sudo has no sbin
// there, and is not to be told that its programs are missing.
func Installed(program string) bool {
	_, err := exec.LookPath(program)
	if err != nil && os.Geteuid() != 0 {
		_, err = exec.LookPath("/usr/sbin/" + program)
	}
	return err == nil
}

var pluginDirs = []string{"/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni"}

// pluginDir is the first folder that has every CNI plugin that a node uses.
func pluginDir() string {
	for _, dir := range pluginDirs {
		missing := func(plugin string) bool {
			_, err := os.Stat(filepath.Join(dir, plugin))
			return errors.Is(err, fs.ErrNotExist)
		}
		if !slices.ContainsFunc([]string{"ptp", "host-local", "portmap", "loopback"}, missing) {
			return dir
		}
	}
	return ""
}
