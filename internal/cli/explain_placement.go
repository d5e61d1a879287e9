package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/scheduler"
)

func (a *app) explainPlacementCommand() *cobra.Command {
	var key api.Key
	cmd := &cobra.Command{
		Use:   "explain-placement pod/NAME",
		Short: "Show why each node was filtered out for a pod, and how the rest scored",
		Long: "Explain-placement runs the scheduler's own code on the cluster as it is now. A bound pod is\n" +
			"judged as if it were being placed again, so the best node need not be the one that it is on.",
		Example: `  skiff explain-placement pod/web-0
  skiff explain-placement -n shop pod/cart -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			kind, name, found := strings.Cut(strings.Join(args, "/"), "/")
			if !found {
				kind, name = "pod", kind
			}
			if key.Name = name; name == "" || strings.Contains(name, "/") || kind != "pod" && kind != "pods" && kind != "po" {
				return errors.New("name one pod, as pod/NAME")
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&key.Namespace, "namespace", "n", metav1.NamespaceDefault, "the pod's namespace")
	output := outputFlag(cmd)
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) error {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		apiservers, _, err := a.connect(ctx, cluster)
		if err != nil {
			return err
		}
		explanation, err := scheduler.Explain(ctx, apiservers, key)
		switch {
		case err != nil:
			return fmt.Errorf("in namespace %s: %w", key.Namespace, err)
		case *output == formatJSON:
			return printJSON(a.out, explanation)
		}
		_, err = fmt.Fprint(a.out, describePlacement(explanation, paletteFor(a.out)))
		return err
	})
	return cmd
}

func describePlacement(x scheduler.Explanation, colours palette) string {
	state := "is pending"
	if x.Node != "" {
		state = "is bound to " + x.Node
	}
	if x.Held != "" {
		state += ", and " + x.Held
	}
	header, formula := []string{"NODE", "SCORE"}, []string{}
	for _, criterion := range x.Criteria {
		header = append(header, strings.ToUpper(criterion.Name))
		formula = append(formula, fmt.Sprintf("%g x %s", criterion.Weight, criterion.Name))
	}
	var fitting, filtered [][]cell
	for _, node := range x.Nodes {
		name := cell{node.Name, plain}
		if node.Name == x.Node {
			name = cell{node.Name + " (bound)", green}
		}
		if !node.Fits {
			filtered = append(filtered, []cell{name, {strings.Join(node.Reasons, ", "), plain}})
			continue
		}
		row := []cell{name, {fmt.Sprintf("%.1f", node.Score), bold}}
		for _, criterion := range x.Criteria {
			row = append(row, cell{fmt.Sprintf("%.1f", node.Points[criterion.Name]), plain})
		}
		fitting = append(fitting, row)
	}

	parts := []string{fmt.Sprintf("Pod %s/%s %s. It fits on %d of %s now.\n", x.Namespace, x.Pod, state, len(fitting), launcher.Count(len(x.Nodes), "node"))}
	if len(fitting) > 0 {
		parts = append(parts, colours.table(header, fitting)+colours.paint(faint, "score = "+strings.Join(formula, " + "))+"\n")
	}
	if len(filtered) > 0 {
		parts = append(parts, colours.table([]string{"NODE", "FILTERED OUT BECAUSE"}, filtered))
	}
	if x.Message != "" {
		parts = append(parts, x.Message+"\n")
	}
	if x.Nominated != "" {
		parts = append(parts, fmt.Sprintf("Preemption would make room on %s, in place of %s.\n", x.Nominated,
			cmp.Or(strings.Join(x.Victims, ", "), "pods that are already stopping")))
	}
	return strings.Join(parts, "\n")
}
