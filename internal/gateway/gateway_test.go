package gateway

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/skiff-k8s/skiff/internal/daemon"
)

func TestCutting(t *testing.T) {
	type sight struct {
		at      time.Duration // in multiples of the patience
		backend int
		health  health
	}
	for name, test := range map[string]struct {
		sights []sight
		cut    string
	}{
		"one hangs":             {[]sight{{0, 0, silent}, {1, 1, leading}, {4, 1, leading}}, "a"},
		"one stalls":            {[]sight{{0, 0, silent}, {1, 1, ready}, {3, 0, leading}, {5, 1, ready}}, ""},
		"one loses the quorum":  {[]sight{{0, 0, unready}, {0, 1, ready}, {3, 0, unready}}, "a"},
		"the leader changes":    {[]sight{{0, 0, ready}, {0, 1, leading}, {20, 1, leading}}, ""},
		"the machine stalls":    {[]sight{{0, 0, silent}, {0, 1, silent}, {8, 1, ready}, {8, 0, leading}}, ""},
		"the quorum returns":    {[]sight{{0, 0, unready}, {0, 1, unready}, {50, 1, leading}, {51, 0, ready}}, ""},
		"a hang with no quorum": {[]sight{{0, 0, silent}, {0, 1, unready}, {3, 1, unready}}, "a"},
		"all hang":              {[]sight{{0, 0, silent}, {0, 1, silent}, {10, 0, silent}}, "ab"},
	} {
		backends := []*backend{{APIServer: APIServer{Name: "a"}, health: leading}, {APIServer: APIServer{Name: "b"}, health: ready}}
		began, cut := time.Now(), ""
		for _, s := range test.sights {
			for _, b := range observe(backends, backends[s.backend], s.health, began.Add(s.at*time.Second), time.Second) {
				cut += b.Name
			}
		}
		if cut != test.cut {
			t.Errorf("%s: cut %q, want %q", name, cut, test.cut)
		}
	}
}

func says(status daemon.Status) func(context.Context) (daemon.Status, error) {
	return func(context.Context) (daemon.Status, error) { return status, nil }
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// answering returns an apiserver that answers every request with its name, and a client's TLS settings.
func answering(t *testing.T, name string, status daemon.Status) (APIServer, *tls.Config) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }))
	t.Cleanup(server.Close)
	return APIServer{Name: name, Address: server.Listener.Addr().String(), Status: says(status)}, server.Client().Transport.(*http.Transport).TLSClientConfig
}

// serve returns a gateway's address, once it has heard from every apiserver.
func serve(t *testing.T, pulse time.Duration, apiservers ...APIServer) string {
	g, listener := New(apiservers, pulse), listen(t)
	for _, b := range g.backends {
		g.record(b, g.check(t.Context(), b))
	}
	go func() { _ = g.Serve(t.Context(), listener) }()
	return listener.Addr().String()
}

func TestWhereConnectionsGo(t *testing.T) {
	follower, trust := answering(t, "follower", daemon.Status{})
	leader, _ := answering(t, "leader", daemon.Status{Leader: true})
	alone, _ := answering(t, "alone", daemon.Status{NotReady: "no quorum"})
	// The health checks still take these two for the leader.
	frozen := APIServer{Name: "frozen", Address: listen(t).Addr().String(), Status: leader.Status}
	closed := listen(t)
	dead := APIServer{Name: "dead", Address: closed.Addr().String(), Status: leader.Status}

	for _, test := range []struct {
		scheme, address, want string
	}{
		{"https", serve(t, time.Minute, alone, follower, leader), "leader"},
		{"https", serve(t, time.Minute, alone, follower), "follower"},
		{"https", serve(t, time.Minute, dead, alone), "alone"},
		{"https", serve(t, 200*time.Millisecond, frozen, follower), "follower"},
		{"http", serve(t, time.Minute, leader), "This port takes HTTPS."},
	} {
		_ = closed.Close()
		client := http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
		response, err := client.Get(test.scheme + "://" + test.address)
		if err != nil {
			t.Fatalf("want %q, got %v", test.want, err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if got := strings.TrimSpace(string(body)); got != test.want {
			t.Errorf("want %q, got %q", test.want, got)
		}
	}
}

func TestConnectionToAHungAPIServerIsCut(t *testing.T) {
	only, trust := answering(t, "only", daemon.Status{})
	hang, healthy := make(chan struct{}), only.Status
	only.Status = func(ctx context.Context) (daemon.Status, error) {
		select {
		case <-hang:
			<-ctx.Done()
			return daemon.Status{}, ctx.Err()
		default:
			return healthy(ctx)
		}
	}
	conn, err := tls.Dial("tcp", serve(t, 100*time.Millisecond, only), trust)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	close(hang)
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the connection was not closed: %v", err)
	}
}
