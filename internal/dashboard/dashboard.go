// Package dashboard serves a live view of a cluster, with buttons that break it.
//
// It runs inside the gateway, and does nothing until a page is open. The open pages then
// share one session, which has two sources. It asks every process what it believes, which
// needs no quorum, and it watches the store, which does. When the watch fails the pages
// keep what they have, marked as stale. The page itself is in web/, and is served as it is.
package dashboard

import (
	"context"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/timeline"
)

//go:embed web
var web embed.FS

// Server is one cluster's dashboard.
type Server struct {
	cluster *launcher.Cluster
	token   string
	// explaining lets one reading of the history into memory at a time.
	explaining sync.Mutex

	mu      sync.Mutex
	session *session // nil while no page is open
	users   int
}

// New returns a dashboard for those who have the token.
func New(cluster *launcher.Cluster, token string) *Server {
	return &Server{cluster: cluster, token: token}
}

// Serve answers the listener's requests until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	files, _ := fs.Sub(web, "web") // It is embedded.
	mux.Handle("GET /", http.FileServerFS(files))
	mux.Handle("GET /timeline.js", asset("text/javascript", timeline.Script))
	mux.Handle("GET /timeline.css", asset("text/css", timeline.Style))
	mux.Handle("GET /api/stream", s.private(s.stream))
	mux.Handle("GET /api/why", s.private(s.why))
	mux.Handle("POST /api/processes/{name}/{verb}", s.private(s.act))
	mux.Handle("POST /api/sample/{verb}", s.private(s.changeSample))
	return local(mux)
}

func asset(mediaType, content string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
		_, _ = io.WriteString(w, content)
	}
}

// local refuses what another site's page could make a browser send. Such a page either
// has another Origin, or has pointed its own name at this machine, and so has another Host.
// Any port will do, since Docker and SSH forward ports. TestGuards checks this and private.
func local(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch origin := r.Header.Get("Origin"); {
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "the dashboard answers only as 127.0.0.1 or localhost", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "the dashboard answers only its own page", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

// badRequest is an error that is the caller's fault.
type badRequest struct{ error }

// private serves those who have the token, within the session. The token is never a
// cookie, which a browser would also send to every other port of this machine.
func (s *Server) private(serve func(http.ResponseWriter, *http.Request, *session) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
			http.Error(w, "the token is missing or wrong: `skiff dashboard --print-url` prints the address with it", http.StatusUnauthorized)
			return
		}
		session, err := s.join()
		if err == nil {
			defer s.leave()
			err = serve(w, r, session)
		}
		if errors.As(err, new(badRequest)) {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}
}

func reply[T any](w http.ResponseWriter, value T) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(value)
}
