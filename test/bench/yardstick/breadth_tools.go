package main

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed chart
var chart embed.FS

// tool runs kubectl or helm, from -peer-bin or else PATH, with a home of its own.
func (r *run) tool(name string, args ...string) (string, error) {
	cmd := exec.CommandContext(r.ctx, filepath.Join(*peerBin, name), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+r.kubeconfig, "HOME="+filepath.Dir(r.kubeconfig))
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, out)
	}
	return string(out), nil
}

func (t *trial) gettingPods(count int) step {
	return step{figure: "kubectl_get_pods", count: count, rounds: 3, work: func(r *run) error {
		out, err := r.tool("kubectl", "get", "pods", "-A")
		if rows := strings.Count(out, "\n"+r.namespace+" "); err == nil && rows != count {
			err = fmt.Errorf("%d rows, want %d", rows, count)
		}
		return err
	}}
}

func (t *trial) askingStatus(pods int) step {
	return step{figure: "skiff_status", count: pods, rounds: 3, work: func(r *run) error {
		all, err := r.cluster.processes()
		leaders := 0
		for _, p := range all {
			if p.Leader {
				leaders++
			}
		}
		if err == nil && leaders != 3 {
			err = fmt.Errorf("%d leaders, want one for each of three roles", leaders)
		}
		return err
	}}
}

// installingChart installs a Deployment, a Service and a ConfigMap for each app, and has
// Helm wait until they are ready.
func (t *trial) installingChart(apps int) (step, error) {
	dir := filepath.Dir(t.kubeconfig)
	work := func(r *run) error {
		return failure(r.tool("helm", "install", "shop", filepath.Join(dir, "chart"), fmt.Sprint("--set=apps=", apps),
			"--wait", "--qps=5000", "--burst-limit=10000"))
	}
	return step{figure: "helm_install", count: 3 * apps, work: work, check: t.expectReady(2*apps, image)}, os.CopyFS(dir, chart)
}
