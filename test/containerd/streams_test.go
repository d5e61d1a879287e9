//go:build containerd

package containerd

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skiff-k8s/skiff/skifftest"
)

func TestKubectlStreams(t *testing.T) {
	e := shared(t)
	e.apply(nginxOn("node-2", "web") + `
---
apiVersion: v1
kind: Pod
metadata: {name: echo}
spec:
  restartPolicy: Never
  containers: [{name: echo, image: "busybox:test", stdin: true, command: [sh, -c, 'echo listening; read line; echo "heard $line"; sleep 1']}]`)
	e.awaitReady("web")
	run := func(name string, test func(*env)) {
		t.Run(name, func(t *testing.T) {
			sub := *e
			sub.t = t
			test(&sub)
		})
	}

	run("exec", func(e *env) {
		out, err := e.tryKubectl("from stdin", "exec", "-i", "web", "--", "sh", "-c", "cat; echo to stderr >&2; exit 7")
		var exit *exec.ExitError
		if out != "from stdin" || !errors.As(err, &exit) || exit.ExitCode() != 7 || !strings.Contains(err.Error(), "exit status 7: to stderr") {
			e.t.Errorf("got %q, %v", out, err)
		}
	})
	run("exec needs the right", func(e *env) {
		e.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
		if _, err := e.tryKubectl("", "--as=viewer", "exec", "web", "--", "true"); err == nil || !strings.Contains(err.Error(), `cannot create resource "pods/exec"`) {
			e.t.Errorf("got %v", err)
		}
	})
	run("cp", func(e *env) {
		sent, dir := make([]byte, 3<<20), e.t.TempDir()
		_, _ = rand.Read(sent)
		must(e.t, os.WriteFile(filepath.Join(dir, "sent"), sent, 0o600))
		e.kubectl("cp", filepath.Join(dir, "sent"), "web:/tmp/file")
		e.kubectl("cp", "web:/tmp/file", filepath.Join(dir, "back"))
		back, err := os.ReadFile(filepath.Join(dir, "back"))
		must(e.t, errors.Join(err, same(bytes.Equal(back, sent), true)))
	})
	run("attach and logs", func(e *env) {
		e.awaitReady("echo")
		attach := e.Command("kubectl", "-n", e.ns, "attach", "-i", "echo")
		keyboard, err := attach.StdinPipe()
		must(e.t, err)
		_, _ = keyboard.Write([]byte("this\n"))
		out, err := skifftest.Output(attach)
		must(e.t, errors.Join(err, same(out, "heard this")))
		must(e.t, same(e.kubectl("logs", "-f", "echo"), "listening\nheard this"))
	})
	run("run -it", func(e *env) {
		// script gives kubectl a terminal.
		kubectl := e.Command("kubectl", "-n", e.ns, "run", "-it", "--rm", "--restart=Never", "--image=busybox:test", "shell")
		terminal := exec.CommandContext(e.ctx, "script", "-qec", strings.Join(kubectl.Args, " "), "/dev/null")
		terminal.Env = kubectl.Env
		keyboard, err := terminal.StdinPipe()
		must(e.t, err)
		_, _ = keyboard.Write([]byte("echo $((6*7)) on $(tty); exit\n"))
		if out, err := skifftest.Output(terminal); err != nil || !strings.Contains(out, "42 on /dev/pts/") {
			e.t.Errorf("got %q, %v", out, err)
		}
	})
	run("port-forward", func(e *env) {
		forward := e.Command("kubectl", "-n", e.ns, "port-forward", "web", ":80")
		out, err := forward.StdoutPipe()
		must(e.t, errors.Join(err, forward.Start()))
		defer func() { _, _ = forward.Process.Kill(), forward.Wait() }()
		line, err := bufio.NewReader(out).ReadString('\n')
		must(e.t, err)
		for range 3 {
			page, err := fetch(regexp.MustCompile(`127\S+`).FindString(line))
			must(e.t, errors.Join(err, same(page, "web")))
		}
	})
}
