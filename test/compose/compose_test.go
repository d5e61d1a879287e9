//go:build compose

// Package compose runs docker-compose.yaml on a real Docker engine: see `make test-compose`.
package compose

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/skifftest"
)

// project keeps the test apart from a cluster that the user runs from the same file.
const project = "skiff-test"

func docker(args ...string) (string, error) { return dockerWith(nil, args...) }

func dockerWith(input io.Reader, args ...string) (string, error) {
	return onHost(input, "docker", args...)
}

func onHost(input io.Reader, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = "../..", input, &stderr
	cmd.Env = append(os.Environ(), "COMPOSE_PROJECT_NAME="+project, "SKIFF_PORT=16453", "SKIFF_PORT_1=16454", "SKIFF_PORT_2=16455", "SKIFF_PORT_3=16456", "SKIFF_DASHBOARD_PORT=16457")
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

type cluster struct{ *testing.T }

func (c cluster) docker(args ...string) string {
	c.Helper()
	out, err := docker(args...)
	if err != nil {
		c.Fatal(err)
	}
	return out
}

func (c cluster) compose(args ...string) string {
	c.Helper()
	return c.docker(append([]string{"compose"}, args...)...)
}

// down removes the containers. Docker 20.10 now and then goes on counting one that is gone
// as part of the network, which it then refuses to remove. The next `up` uses it again.
func (c cluster) down(args ...string) {
	c.Helper()
	_, err := docker(append([]string{"compose", "down"}, args...)...)
	if err != nil && (!strings.Contains(err.Error(), "has active endpoints") || c.docker("ps", "--all", "--quiet", "--filter=network="+project+"_default") != "") {
		c.Fatal(err)
	}
}

func skiff(args ...string) (string, error) {
	return docker(append([]string{"compose", "exec", "-T", "gateway", "skiff"}, args...)...)
}

func (c cluster) eventually(what string, check func() error) {
	c.Helper()
	began := time.Now()
	skifftest.Eventually(c.T, 90*time.Second, what, check)
	c.Logf("%s: %.1f s", what, time.Since(began).Seconds())
}

// awaitStatus returns the status once every role has a leader, and all but the given processes are ready.
func (c cluster) awaitStatus(except ...string) (status launcher.Status) {
	c.Helper()
	c.eventually("leaders and readiness", func() error {
		out, err := skiff("status", "-o", "json")
		if status = (launcher.Status{}); err != nil || json.Unmarshal([]byte(out), &status) != nil {
			return fmt.Errorf("%q: %w", out, err)
		}
		for _, p := range status.Processes {
			if _, led := status.Leader(p.Role); p.Ready == slices.Contains(except, p.Name) || launcher.Elects(p.Role) && !led {
				return fmt.Errorf("%s: %+v", p.Name, p)
			}
		}
		return nil
	})
	return status
}

func (c cluster) leaders() (names []string) {
	status := c.awaitStatus()
	for _, role := range []api.Role{api.RoleAPIServer, api.RoleScheduler, api.RoleControllerManager} {
		leader, _ := status.Leader(role)
		names = append(names, leader.Name)
	}
	return names
}

// heals deletes the Deployment's pods, which takes every kind of process to mend.
func (c cluster) heals() {
	c.Helper()
	for _, command := range []string{"delete pods --all --timeout=20s", "rollout status deployment/web --timeout=20s"} {
		c.eventually(command, func() error {
			_, err := skiff(append([]string{"kubectl", "--request-timeout=20s"}, strings.Fields(command)...)...)
			return err
		})
	}
}

func (c cluster) addresses(services []string) []string {
	containers := strings.Fields(c.compose(append([]string{"ps", "--quiet"}, services...)...))
	return strings.Fields(c.docker(append([]string{"inspect", "-f", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"}, containers...)...))
}

// move kills services and starts them at new addresses, while other containers hold the old ones.
func (c cluster) move(services ...string) {
	before := c.addresses(services)
	c.compose(append([]string{"kill"}, services...)...)
	var squatters []string
	defer func() { c.docker(append([]string{"rm", "--force"}, squatters...)...) }()
	for range before {
		squatters = append(squatters, c.docker("run", "--detach", "--rm", "--network", project+"_default", "skiff:local", "sleep", "300"))
	}
	c.compose(append([]string{"start"}, services...)...)
	if after := c.addresses(services); len(after) != len(services) || slices.ContainsFunc(after, func(address string) bool { return slices.Contains(before, address) }) {
		c.Fatalf("the addresses went from %v to %v", before, after)
	}
	c.awaitStatus()
	c.heals()
	c.eventually("a pod's log, which an apiserver fetches from a nodelet", func() error {
		_, err := skiff("kubectl", "logs", "deployment/web")
		return err
	})
}

// checkDashboard presses a button at the address in the gateway's log.
func (c cluster) checkDashboard() {
	found := regexp.MustCompile(`(http://127.0.0.1:16457/)#token=(\w+)`).FindStringSubmatch(c.compose("logs", "gateway"))
	if found == nil {
		c.Fatal("the gateway has not logged the dashboard's address")
	}
	request, _ := http.NewRequest(http.MethodPost, found[1]+"api/processes/scheduler-1/freeze", nil)
	request.Header.Set("Authorization", "Bearer "+found[2])
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.Fatal(err)
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); !strings.Contains(string(answer), "docker compose pause scheduler-1") {
		c.Errorf("the dashboard answered %s", answer)
	}
}

// up starts a new cluster with one Deployment, for the length of the test.
func up(t *testing.T) cluster {
	c := cluster{t}
	c.down("--volumes", "--timeout=1")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(docker("compose", "logs", "--tail=20"))
		}
		c.down("--volumes", "--timeout=1")
	})
	c.compose("up", "--detach", "--wait")
	if _, err := skiff("kubectl", "apply", "-f", "examples/web.yaml"); err != nil {
		t.Fatal(err)
	}
	c.heals()
	return c
}

func TestComposeClusterHeals(t *testing.T) {
	c := up(t)
	for _, port := range strings.Fields(c.docker("ps", "--filter=label=com.docker.compose.project="+project, "--format={{.Ports}}")) {
		if !strings.HasPrefix(port, "127.0.0.1:") {
			t.Errorf("%s is published beyond loopback", port)
		}
	}
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(c.compose("exec", "-T", "gateway", "skiff", "kubeconfig")))
	if err != nil {
		t.Fatal(err)
	}
	deployments := kubernetes.NewForConfigOrDie(config).AppsV1().Deployments(metav1.NamespaceDefault)
	original, err := deployments.Get(t.Context(), "web", metav1.GetOptions{})
	if err != nil {
		t.Fatalf("from the host: %v", err)
	}
	c.checkDashboard()

	for _, fault := range [][2]string{{"kill", "start"}, {"pause", "unpause"}} {
		leaders := c.leaders()
		t.Log(fault[0], leaders)
		c.compose(append([]string{fault[0]}, leaders...)...)
		c.awaitStatus(leaders...)
		c.heals()
		c.compose(append([]string{fault[1]}, leaders...)...)
	}

	t.Log("restart")
	c.compose("restart")
	c.awaitStatus()
	c.heals()

	t.Log("the apiservers come back at new addresses, while the others still know the old ones")
	c.move("apiserver-1", "apiserver-2", "apiserver-3")

	t.Log("down, then up")
	c.down()
	c.compose("up", "--detach", "--wait")
	c.heals()
	if kept, err := deployments.Get(t.Context(), "web", metav1.GetOptions{}); err != nil || kept.UID != original.UID {
		t.Errorf("with the first kubeconfig, got %v, %v", kept, err)
	}

	t.Log("every container comes back at a new address")
	c.move(strings.Fields(c.compose("ps", "--services"))...)
}
