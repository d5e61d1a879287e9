package launcher

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Program finds the executable of a role. The gateway is a command of skiff itself.
func (c *Cluster) Program(role api.Role) (string, error) {
	name := string(role)
	if role == api.RoleGateway {
		name = "skiff"
	}
	if c.Programs != "" {
		return exec.LookPath(filepath.Join(c.Programs, name))
	}
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(cmp.Or(c.Skiff, self))
	}
	if err != nil || role == api.RoleGateway {
		return self, err
	}
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the program %s is neither in %s nor on PATH: `make build` or `go install ./cmd/...` makes all five", name, filepath.Dir(self))
}

// command is how a process is run.
func (c *Cluster) command(spec *Spec, p Process) (*exec.Cmd, error) {
	if err := spec.RequireLocal(p.Name); err != nil {
		return nil, err
	}
	program, err := c.Program(p.Role)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, c.arguments(spec, p)...)
	cmd.Dir, cmd.Env = c.Dir, c.environment()
	return cmd, nil
}

func (c *Cluster) environment() []string { return append(os.Environ(), "SKIFF_HOME="+string(c.Home)) }

func (c *Cluster) arguments(spec *Spec, p Process) (args []string) {
	flags := map[string]string{"name": p.Name, "pki": c.CredentialsDir(p.Name), "admin-address": p.Admin, "timings": spec.Timings}
	switch p.Role {
	case api.RoleAPIServer:
		var members []string
		for _, member := range spec.Role(api.RoleAPIServer) {
			members = append(members, member.Name+"="+member.Peer)
		}
		flags["members"], flags["cluster-id"] = strings.Join(members, ","), spec.ID
		flags["rest-address"], flags["grpc-address"], flags["peer-address"] = p.REST, p.GRPC, p.Peer
		flags["data-dir"] = c.DataDir(p.Name)
		if p.Joined {
			flags["join"] = "true"
		}
		if c.incarnation(p.Name).PID != 0 {
			flags["has-run"] = "true"
		}
	case api.RoleScheduler:
		flags["apiservers"] = spec.apiserversFor(p)
	case api.RoleControllerManager:
		flags["apiservers"], flags["inventory"] = spec.apiserversFor(p), c.inventoryPath()
	case api.RoleNodelet:
		flags["apiservers"] = spec.apiserversFor(p)
		flags["nodes"], flags["runtime"] = p.Nodes, spec.Runtime
		flags["advertise-address"], flags["data-dir"] = p.Admin, c.DataDir(p.Name)
		spec.addBoxFlags(flags)
		if _, err := os.Stat(c.configPath()); err == nil {
			flags["config"] = c.configPath()
		}
	case api.RoleGateway:
		args, flags = []string{"gateway"}, map[string]string{"name": c.Name} // It reads the Spec itself.
	}
	if spec.Flags[string(p.Role)]["apiservers"]+spec.Flags[p.Name]["apiservers"] != "" {
		flags["follow-members"] = "false" // Whoever chose its apiservers means those alone.
	}
	maps.Copy(flags, spec.Flags[string(p.Role)])
	maps.Copy(flags, spec.Flags[p.Name])
	// The name goes first, where ps shows it.
	args = append(args, "--name="+flags["name"])
	delete(flags, "name")
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		args = append(args, "--"+flag+"="+flags[flag])
	}
	return args
}

// apiserversFor lists every apiserver, beginning with another for each replica.
func (s *Spec) apiserversFor(p Process) string {
	members := s.Role(api.RoleAPIServer)
	addresses := make([]string, len(members))
	for i := range members {
		addresses[i] = members[(max(numberOf(p.Name)-1, 0)+i)%len(members)].GRPC
	}
	return strings.Join(addresses, ",")
}
