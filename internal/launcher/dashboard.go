package launcher

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/atomicfile"
)

func (c *Cluster) dashboardTokenPath() string { return filepath.Join(c.Dir, "dashboard-token") }

// makeDashboardToken keeps a token that exists, so that a bookmark outlives restarts.
func (c *Cluster) makeDashboardToken() error {
	if _, err := os.Stat(c.dashboardTokenPath()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.Write(c.dashboardTokenPath(), []byte(rand.Text()+"\n"), 0o600)
}

// DashboardToken is what a page must show to the dashboard.
func (c *Cluster) DashboardToken() (string, error) {
	content, err := os.ReadFile(c.dashboardTokenPath())
	token := strings.TrimSpace(string(content))
	if err == nil && token == "" {
		err = errors.New(c.dashboardTokenPath() + " is empty: delete it, and bring the cluster up again")
	}
	return token, err
}

// DashboardURL is where a browser finds the dashboard. The token is in the fragment,
// which browsers send to no server.
func (c *Cluster) DashboardURL() (string, error) {
	spec, err := c.Spec()
	if err != nil {
		return "", err
	}
	gateway, _ := spec.Process(string(api.RoleGateway))
	if gateway.Dashboard == "" {
		return "", errors.New("this cluster was made without a dashboard")
	}
	token, err := c.DashboardToken()
	return "http://" + cmp.Or(gateway.PublishedDashboard, gateway.Dashboard) + "/#token=" + token, err
}
