//go:build compose

package compose

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestRealNodesServeAPage(t *testing.T) {
	images := os.Getenv("SKIFF_TEST_IMAGES")
	if images == "" {
		t.Skip("the nginx image is made from Debian's packages, and this machine has no apt-get")
	}
	t.Setenv("COMPOSE_PROFILES", "containerd")
	c := cluster{t}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(docker("compose", "logs", "--tail=20", "nodelet-4", "nodelet-5"))
			t.Log(skiff("kubectl", "describe", "pods"))
		}
		c.down("--volumes", "--timeout=1")
	})
	c.compose("up", "--detach")
	c.eventually("the real nodes", func() error {
		_, err := skiff("kubectl", "wait", "--for=condition=Ready", "node/node-4", "node/node-5", "--timeout=20s")
		return err
	})
	kubectl := func(args ...string) string {
		return c.compose(append([]string{"exec", "-T", "gateway", "skiff", "kubectl"}, args...)...)
	}
	for pod, number := range map[string]string{"web": "4", "client": "5"} {
		archive, err := os.Open(filepath.Join(images, "nginx.tar"))
		if err == nil {
			_, err = dockerWith(archive, "compose", "exec", "-T", "nodelet-"+number, "ctr", "images", "import", "-")
			_ = archive.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
		kubectl("run", pod, "--image=nginx:test",
			`--overrides={"spec":{"nodeSelector":{"skiff.dev/runtime":"containerd","kubernetes.io/hostname":"node-`+number+`"}}}`)
	}
	kubectl("expose", "pod", "web", "--port=80")
	fetch := func() error {
		page, err := skiff("kubectl", "exec", "client", "--", "timeout", "5", "wget", "-qO-", "web")
		if page != "web" {
			return fmt.Errorf("got %q: %w", page, err)
		}
		return nil
	}
	c.eventually("a page from the other node, by the Service's name", fetch)

	c.compose("kill", "nodelet-4")
	c.compose("start", "nodelet-4")
	kubectl("delete", "pod", "web", "--ignore-not-found")
	kubectl("run", "web", "--image=nginx:test", `--overrides={"spec":{"nodeName":"node-4"}}`)
	c.eventually("a page from a node that has crashed and come back", fetch)
}
