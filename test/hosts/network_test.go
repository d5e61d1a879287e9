//go:build hosts

// Package hosts spreads a cluster over network namespaces, which stand for machines on
// one switch with no route out. It needs root, ip and nft: run `make test-hosts`.
package hosts

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skiff-k8s/skiff/skifftest"
)

type host struct {
	t                            *testing.T
	namespace, ip, home, program string
}

// newHosts makes hosts 192.0.2.1 and on. Their switch has a namespace of its own too, so
// nothing is added to the machine's.
func newHosts(t *testing.T, count int) (hosts []*host) {
	programs, err := skifftest.Programs()
	must(t, err)
	ip := func(format string, args ...any) {
		t.Helper()
		_, err := outputOf(exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...))
		must(t, err)
	}
	namespace := func(suffix any) string {
		name := fmt.Sprint("skiff-test-", os.Getpid(), "-", suffix)
		ip("netns add %s", name)
		t.Cleanup(func() { ip("netns delete %s", name) })
		return name
	}
	hub := namespace("switch")
	ip("-n %s link add switch up type bridge", hub)
	for i := 1; i <= count; i++ {
		h := &host{t: t, namespace: namespace(i), ip: fmt.Sprint("192.0.2.", i), home: t.TempDir(), program: filepath.Join(programs, "skiff")}
		ip("-n %s link add port%d up master switch type veth peer name eth0 netns %s", hub, i, h.namespace)
		ip("-n %s address add %s/24 dev eth0", h.namespace, h.ip)
		ip("-n %s link set eth0 up", h.namespace)
		ip("-n %s link set lo up", h.namespace)
		t.Cleanup(h.remove)
		hosts = append(hosts, h)
	}
	return hosts
}

func (h *host) remove() {
	if h.t.Failed() {
		logs, _ := h.try("logs", "--tail=30", "apiserver/all")
		h.t.Logf("%s:\n%s", h.ip, logs)
	}
	h.skiff("delete")
}

func (h *host) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("ip", append([]string{"netns", "exec", h.namespace, program}, args...)...)
	cmd.Env = append(os.Environ(), "SKIFF_HOME="+h.home, "KUBECONFIG="+filepath.Join(h.home, "kubeconfig"), "KUBECACHEDIR="+filepath.Join(h.home, "cache"))
	return cmd
}

func (h *host) try(args ...string) (string, error) { return outputOf(h.command(h.program, args...)) }

func (h *host) skiff(args ...string) string {
	h.t.Helper()
	out, err := h.try(args...)
	must(h.t, err)
	return out
}

func (h *host) refuses(why string, args ...string) {
	h.t.Helper()
	if _, err := h.try(args...); err == nil || !strings.Contains(err.Error(), why) {
		h.t.Fatalf("%v: got %v, want an error with %q", args, err, why)
	}
}

// await repeats a command until it succeeds, and prints the wanted text.
func (h *host) await(want string, args ...string) {
	h.t.Helper()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		out, err := h.try(args...)
		if err == nil && strings.Contains(out, want) {
			return
		}
		if time.Since(began) > time.Minute {
			h.t.Fatalf("%v: got %q, %v; want %q", args, out, err, want)
		}
	}
}

func (h *host) status() (status skifftest.Status) {
	h.t.Helper()
	must(h.t, json.Unmarshal([]byte(h.skiff("status", "-o", "json")), &status))
	return status
}

// admit has another host run the command that `skiff token` prints.
func (h *host) admit(other *host, role string) {
	h.t.Helper()
	token := h.command(h.program, "token", "--role", role)
	token.Stderr = h.t.Output()
	out, err := token.StdoutPipe()
	must(h.t, err)
	must(h.t, token.Start())
	defer func() { _ = token.Process.Kill() }()
	line, err := bufio.NewReader(out).ReadString('\n')
	must(h.t, err)
	_, arguments, _ := strings.Cut(line, " join ")
	other.skiff(strings.Fields("join " + strings.Replace(arguments, " IP", " "+other.ip, 1))...)
	must(h.t, token.Wait())
}

// cut silently drops all that the host sends and receives, until mend is called.
func (h *host) cut() (mend func()) {
	nft := func(rules string) {
		_, err := outputOf(h.command("nft", rules))
		must(h.t, err)
	}
	nft(`add table inet cut; add chain inet cut in { type filter hook input priority 0; }; add rule inet cut in iifname eth0 drop;
		add chain inet cut out { type filter hook output priority 0; }; add rule inet cut out oifname eth0 drop`)
	return func() { nft("delete table inet cut") }
}

func outputOf(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args, " "), err, stderr.String())
	}
	return string(out), err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
