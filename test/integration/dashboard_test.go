package integration

import (
	"bufio"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/skiff-k8s/skiff/skifftest"
)

func TestDashboardWatchesOnlyWhileAPageIsOpen(t *testing.T) {
	e := start(t, skifftest.Options{Members: 1, Without: []string{"scheduler", "controller-manager", "nodelet"}})
	watches := func(want int) {
		t.Helper()
		eventually(t, fmt.Sprint(want, " watches"), func() error {
			if got := regexp.MustCompile(`(?m)^skiff_watches .*`).FindString(e.Metrics("apiserver-1")); got != fmt.Sprint("skiff_watches ", want) {
				return fmt.Errorf("got %q", got)
			}
			return nil
		})
	}
	watches(0)
	url, err := skifftest.Output(e.Command("dashboard", "--print-url"))
	must(t, err)
	address, token, _ := strings.Cut(url, "#token=")
	request, err := http.NewRequestWithContext(e.ctx, http.MethodGet, address+"api/stream", nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: patience}).Do(request)
	must(t, err)
	frames := bufio.NewReader(response.Body)
	for frame := ""; !strings.Contains(frame, `"name":"apiserver-1","role":"apiserver"`); {
		frame, err = frames.ReadString('\n')
		must(t, err)
	}
	watches(2)
	must(t, response.Body.Close())
	watches(0)
	if strings.Contains(e.Log("gateway"), token) {
		t.Error("the gateway logged the token")
	}
}
