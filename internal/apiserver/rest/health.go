package rest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/skiff-k8s/skiff/internal/daemon"
)

// healthCheck is one line of a verbose answer. problem is empty while it passes.
type healthCheck struct {
	name    string
	problem func() string
}

var ping = healthCheck{"ping", func() string { return "" }}

// openPaths are those that need no credentials.
func openPaths(process *daemon.Process) map[string]http.HandlerFunc {
	etcd := healthCheck{"etcd", func() string { return process.Status().NotReady }}
	open := map[string]http.HandlerFunc{"version": serveVersion}
	for path, checks := range map[string][]healthCheck{"healthz": {ping}, "livez": {ping}, "readyz": {ping, etcd}} {
		open[path] = serveChecks(path, checks...)
		for _, check := range checks {
			open[path+"/"+check.name] = serveChecks(path, check)
		}
	}
	return open
}

// serveChecks answers a health path. As in Kubernetes, a failure or ?verbose lists each check,
// and ?exclude=NAME leaves one out.
func serveChecks(path string, checks ...healthCheck) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query, failed := r.URL.Query(), false
		var lines strings.Builder
		for _, check := range checks {
			if slices.Contains(query["exclude"], check.name) {
				fmt.Fprintf(&lines, "[+]%s excluded: ok\n", check.name)
			} else if problem := check.problem(); problem == "" {
				fmt.Fprintf(&lines, "[+]%s ok\n", check.name)
			} else {
				failed = true
				fmt.Fprintf(&lines, "[-]%s failed: %s\n", check.name, problem)
			}
		}
		switch {
		case failed:
			http.Error(w, lines.String()+path+" check failed", http.StatusInternalServerError)
		case query.Has("verbose"):
			fmt.Fprintf(w, "%s%s check passed\n", &lines, path)
		default:
			daemon.ServeHealth(w, r)
		}
	}
}
