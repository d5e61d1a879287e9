package dashboard

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/timeline"
)

func TestGuards(t *testing.T) {
	// The cluster does not exist, so a request that passes the guards gets 503.
	handler := New(&launcher.Cluster{Dir: t.TempDir()}, "secret").handler()
	const kill = "POST /api/processes/scheduler-1/kill"
	for _, c := range []struct {
		request, host, origin, token string
		want                         int
	}{
		{"GET /", "127.0.0.1:1", "", "", http.StatusOK},
		{"GET /", "example.test:1", "", "", http.StatusForbidden},
		{"GET /api/stream", "localhost:1", "", "", http.StatusUnauthorized},
		{"GET /api/why", "localhost:1", "", "secre", http.StatusUnauthorized},
		{"POST /api/sample/roll", "localhost:1", "", "", http.StatusUnauthorized},
		{kill, "localhost:1", "", "", http.StatusUnauthorized},
		{kill, "localhost.example.test", "", "secret", http.StatusForbidden},
		{kill, "localhost:1", "http://localhost:2", "secret", http.StatusForbidden},
		{kill, "localhost:1", "null", "secret", http.StatusForbidden},
		{kill, "[::1]:1", "http://[::1]:1", "secret", http.StatusServiceUnavailable},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		request, response := httptest.NewRequest(method, "http://"+c.host+path, nil), httptest.NewRecorder()
		request.Header.Set("Origin", c.origin)
		request.Header.Set("Authorization", "Bearer "+c.token)
		if handler.ServeHTTP(response, request); response.Code != c.want {
			t.Errorf("%+v: got %d", c, response.Code)
		}
	}
}

func TestTableTellsEachViewerWhatItLacks(t *testing.T) {
	const gone = -1
	var rows table[int]
	early, late := &viewer{}, &viewer{}
	rows.put("kept", new(1))
	rows.put("gone", new(2))
	rows.take(early)
	rows.put("kept", new(1))
	rows.put("gone", nil)
	rows.put("new", new(3))
	rows.put("new", new(4))
	take := func(v *viewer) map[string]int {
		got := map[string]int{}
		for _, change := range rows.take(v) {
			got[change.Key] = ptr.Deref(change.Row, gone)
		}
		return got
	}
	if got := take(early); !maps.Equal(got, map[string]int{"gone": gone, "new": 4}) {
		t.Errorf("the early viewer got %v", got)
	}
	if got := take(late); !maps.Equal(got, map[string]int{"kept": 1, "new": 4}) {
		t.Errorf("the late viewer got %v", got)
	}
	if got := rows.take(early); len(got) != 0 {
		t.Errorf("with no change, got %v", got)
	}
}

func TestDigestsSlowDownInAFlood(t *testing.T) {
	for _, c := range []struct {
		changes        int
		interval, want time.Duration
	}{
		{50, quickDigest, quickDigest}, {200, quickDigest, slowDigest},
		{1000, slowDigest, slowDigest}, {200, slowDigest, quickDigest},
		{1000, 0, 0},
	} {
		if got := digestAfter(c.changes, c.interval); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestChronicleTimesTakeovers(t *testing.T) {
	c := newChronicle(nil)
	c.leased(api.RoleScheduler, lease{"a", 1, 100, 1000}, 1000)
	c.pressed["a"] = moment{1100, "the kill", true}
	c.leased(api.RoleScheduler, lease{"", 1, 100, 1104}, 1105)
	c.leased(api.RoleScheduler, lease{"b", 2, 1112, 1112}, 1113)
	c.leased(api.RoleScheduler, lease{"b", 2, 1112, 2000}, 2001)
	c.leased(api.RoleScheduler, lease{"c", 3, 3450, 3450}, 3451)
	server := launcher.ProcessStatus{State: launcher.Running, Answered: true}
	server.Name, server.Role = "apiserver-1", api.RoleAPIServer
	c.observe(launcher.Status{Processes: []launcher.ProcessStatus{server}}, 4000)
	server.FencedWrites = 2
	c.observe(launcher.Status{Processes: []launcher.ProcessStatus{server}, Quorum: launcher.Quorum{Held: true}}, 4500)

	want := []entry{
		{1112, election, "b leads in term 2, 12 ms after the kill"},
		{3450, election, "c leads in term 3, 1.45 s after the last renewal by b"},
		{4000, fault, "The quorum is lost: 0 of 0 members are ready, and 0 are needed"},
		{4500, fenced, "apiserver-1 refused 2 writes under a fence that was no longer current"},
		{4500, recovery, "The quorum is back, 500 ms after it was lost"},
	}
	if !slices.Equal(c.log, want) {
		t.Errorf("got %v", c.log)
	}
	if got := c.timeline.Lane("b", "").Spans; !slices.Equal(got, []timeline.Span{{Kind: timeline.Term, From: 1112, To: 3450, Label: "term 2"}}) {
		t.Errorf("b's lane has %v", got)
	}
}
