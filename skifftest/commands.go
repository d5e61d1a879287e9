package skifftest

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
)

// Command prepares a skiff command on this cluster, such as Command("kubectl", "get", "pods").
func (c *Cluster) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), c.skiff(), args...)
	cmd.Env = c.environment()
	return cmd
}

// Kubectl runs the built-in kubectl on this cluster with that input, and returns as Output does.
func (c *Cluster) Kubectl(stdin string, args ...string) (string, error) {
	cmd := c.Command(append([]string{"kubectl"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return Output(cmd)
}

// Output runs a command and returns its standard output, trimmed. The error holds its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args[1:], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), err
}
