package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

const watchInterval = 200 * time.Millisecond

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show processes, leaders, terms and the quorum",
		Long:  "Status asks each process what it believes. It answers within a second, with or without a quorum.",
		Args:  cobra.NoArgs,
	}
	output := outputFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "show each change, until interrupted")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) error {
		for shown := ""; ; {
			status, err := cluster.Status(ctx)
			if ctx.Err() != nil && *watch {
				return nil
			} else if err != nil {
				return err
			}
			if text := a.describe(status); text != shown {
				if err := a.showStatus(status, text, *output, *watch); err != nil || !*watch {
					return err
				}
				shown = text
			}
			select {
			case <-ctx.Done():
			case <-time.After(watchInterval):
			}
		}
	})
	return cmd
}

func (a *app) showStatus(status launcher.Status, text string, output format, watch bool) error {
	const clearScreen = "\x1b[H\x1b[J"
	switch {
	case output == formatJSON:
		return printJSON(a.out, status)
	case watch && isTerminal(a.out):
		text = clearScreen + text
	case watch:
		text = time.Now().Format("15:04:05.000\n") + text + "\n"
	}
	_, err := fmt.Fprint(a.out, text)
	return err
}

func (a *app) describe(status launcher.Status) string {
	colours := paletteFor(a.out)
	apiserverAt := map[string]string{}
	for _, p := range status.Processes {
		if p.GRPC != "" {
			apiserverAt[p.GRPC], apiserverAt[strings.TrimPrefix(p.Endpoint, "https://")] = p.Name, p.Name
		}
	}
	var rows [][]cell
	for _, p := range status.Processes {
		rows = append(rows, processRow(p, cmp.Or(apiserverAt[p.APIServer], p.APIServer)))
	}
	verdict := quorumVerdict(status.Quorum)
	if status.Down() {
		verdict = cell{"It is stopped. `" + a.suggest("up") + "` resumes it.", plain}
	}
	return fmt.Sprintf("Cluster %q: %s on the %s runtime, %s timings.\n%s\n\n%s",
		status.Name, launcher.Count(status.Nodes, "node"), status.Runtime, status.Timings, colours.paint(verdict.colour, verdict.text),
		colours.table([]string{"PROCESS", "PID", "STATE", "DUTY", "TERM", "USES", "DETAIL"}, rows))
}

func quorumVerdict(q launcher.Quorum) cell {
	count := fmt.Sprintf("%d of %s ready, %d needed", q.Ready, launcher.Count(q.Members, "member"), q.Needed)
	switch {
	case !q.Held:
		return cell{"NO QUORUM: " + count + ". Requests fail, and running pods go on.", red}
	case q.Tolerates == 0:
		return cell{"Quorum held: " + count + ". It survives no further failure.", yellow}
	}
	return cell{"Quorum held: " + count + ". It survives " + launcher.Count(q.Tolerates, "failure") + ".", green}
}

func processRow(p launcher.ProcessStatus, uses string) []cell {
	state, detail := cell{string(p.State), red}, cell{cmp.Or(p.Endpoint, p.Nodes), faint}
	switch {
	case p.State == launcher.Frozen:
		state.colour = cyan
	case p.State == launcher.Running && p.Ready:
		state.colour = green
	case p.State == launcher.Running:
		state.colour, detail = yellow, cell{"not ready: " + p.NotReady, yellow}
	}
	if !p.Faults.IsZero() {
		detail = cell{p.Faults.String(), yellow}
	}
	duty := cell{text: "-"}
	switch {
	case p.Leader:
		duty = cell{"leader", bold}
	case !p.Answered || !launcher.Elects(p.Role):
	case p.GRPC != "":
		duty.text = "follower"
	default:
		duty.text = "standby"
	}
	return []cell{{text: p.Name}, {text: numberOrDash(p.PID)}, state, duty, {text: numberOrDash(int(p.Term))}, {text: cmp.Or(uses, "-")}, detail}
}

func numberOrDash(n int) string {
	if n == 0 {
		return "-"
	}
	return strconv.Itoa(n)
}
