package integration

import (
	"strings"
	"testing"
)

func TestFakePodsRefuseStreams(t *testing.T) {
	e := shared(t)
	e.kubectl("run", "web", "--image=nginx")
	e.kubectl("wait", "--for=condition=Ready", "pod/web", "--timeout=60s")
	raw := "get --raw /api/v1/namespaces/" + e.ns + "/pods/web/"
	for command, want := range map[string]string{
		"exec web -- ls":                        "is on a fake node",
		"attach web":                            "is on a fake node",
		"port-forward web :80":                  "is on a fake node",
		raw + "exec?stdout=1":                   "at least one command",
		raw + "attach":                          "at least 1 of stdin",
		raw + "attach?stdout=1&container=other": "container other is not valid",
		raw + "portforward?ports=80,65536":      `invalid port "65536"`,
		raw + "exec?stdout=1&command=ls":        "Upgrade request required",
	} {
		if _, err := e.tryKubectl("", strings.Fields(command)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
}
