package cli

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

// summary is one line of `skiff list`.
type summary struct {
	Name string `json:"name"`
	// State is running, degraded, no quorum, stopped or damaged.
	State     string `json:"state"`
	Running   int    `json:"running"`
	Processes int    `json:"processes"`
	Nodes     int    `json:"nodes"`
	Endpoint  string `json:"endpoint,omitempty"`
	Dir       string `json:"dir"`
}

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the clusters", Args: cobra.NoArgs}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		clusters, err := allClusters()
		if err != nil {
			return err
		}
		summaries := make([]summary, len(clusters))
		var wg sync.WaitGroup
		for i, cluster := range clusters {
			wg.Go(func() { summaries[i] = summarise(cmd.Context(), cluster) })
		}
		wg.Wait()
		switch {
		case *output == formatJSON:
			return printJSON(a.out, map[string][]summary{"clusters": summaries})
		case len(summaries) == 0:
			fmt.Fprintf(a.errOut, "There are no clusters. `%s` creates one.\n", a.suggest("up"))
			return nil
		}
		var rows [][]cell
		for _, s := range summaries {
			rows = append(rows, []cell{
				{text: s.Name}, {text: s.State}, {text: fmt.Sprintf("%d/%d", s.Running, s.Processes)},
				{text: strconv.Itoa(s.Nodes)}, {text: s.Endpoint},
			})
		}
		_, err = fmt.Fprint(a.out, paletteFor(a.out).table([]string{"NAME", "STATE", "PROCESSES", "NODES", "ENDPOINT"}, rows))
		return err
	}
	return cmd
}

func summarise(ctx context.Context, cluster *launcher.Cluster) summary {
	defer cluster.Close()
	status, err := cluster.Status(ctx)
	s := summary{Name: cluster.Name, Dir: cluster.Dir, Nodes: status.Nodes, Processes: len(status.Processes)}
	ready := 0
	for _, p := range status.Processes {
		if p.State == launcher.Running {
			s.Running++
		}
		if p.Ready {
			ready++
		}
		if p.Role == api.RoleGateway {
			s.Endpoint = p.Endpoint
		}
	}
	switch {
	case err != nil:
		s.State = "damaged"
	case status.Down():
		s.State = "stopped"
	case !status.Quorum.Held:
		s.State = "no quorum"
	case ready < s.Processes:
		s.State = "degraded"
	default:
		s.State = "running"
	}
	return s
}
