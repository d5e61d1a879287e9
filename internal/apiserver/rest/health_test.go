package rest

import (
	"io"
	"net/http/httptest"
	"testing"
)

func TestVerboseHealthListsItsChecks(t *testing.T) {
	for path, want := range map[string]string{
		"/readyz":          "ok",
		"/readyz/etcd":     "ok",
		"/readyz?verbose":  "[+]ping ok\n[+]etcd ok\nreadyz check passed\n",
		"/livez?verbose=1": "[+]ping ok\nlivez check passed\n",
	} {
		response, err := served.anonymous.Get(served.URL + path)
		check(0, err)
		got := string(check(io.ReadAll(response.Body)))
		if _ = response.Body.Close(); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestFailedHealthCheckSaysWhy(t *testing.T) {
	serve := serveChecks("readyz", ping, healthCheck{"etcd", func() string { return "no quorum" }})
	for _, want := range []struct {
		query string
		code  int
		body  string
	}{
		{"", 500, "[+]ping ok\n[-]etcd failed: no quorum\nreadyz check failed\n"},
		{"verbose&exclude=ping", 500, "[+]ping excluded: ok\n[-]etcd failed: no quorum\nreadyz check failed\n"},
		{"exclude=etcd", 200, "ok"},
		{"verbose&exclude=etcd", 200, "[+]ping ok\n[+]etcd excluded: ok\nreadyz check passed\n"},
	} {
		got := httptest.NewRecorder()
		serve(got, httptest.NewRequest("GET", "/readyz?"+want.query, nil))
		if got.Code != want.code || got.Body.String() != want.body {
			t.Errorf("?%s: got %d %q, want %d %q", want.query, got.Code, got.Body, want.code, want.body)
		}
	}
}
