package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
	"k8s.io/klog/v2"

	"github.com/skiff-k8s/skiff/internal/atomicfile"
	"github.com/skiff-k8s/skiff/internal/chaos"
	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) chaosCommand() *cobra.Command {
	return family("chaos", "Run a workload through faults, and check every promise", a.chaosRunCommand(), a.chaosListCommand(), a.chaosShowCommand())
}

func completeScenario(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return chaos.BuiltIn, cobra.ShellCompDirectiveDefault
}

func (a *app) chaosListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Describe the built-in scenarios", Args: cobra.NoArgs}
	output := outputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		var rows [][]cell
		var listed []map[string]string
		for _, name := range chaos.BuiltIn {
			scenario, err := chaos.Load(name)
			if err != nil {
				return err
			}
			rows = append(rows, []cell{{text: name}, {text: scenario.About}})
			listed = append(listed, map[string]string{"name": name, "about": scenario.About})
		}
		if *output == formatJSON {
			return printJSON(a.out, listed)
		}
		fmt.Fprint(a.out, paletteFor(a.out).table([]string{"SCENARIO", "LESSON"}, rows))
		return nil
	}
	return cmd
}

func (a *app) chaosShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show SCENARIO|FILE", Short: "Print a scenario, or with --seed the steps that a run would take",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeScenario,
	}
	seed := cmd.Flags().Uint64("seed", 0, "print the steps for this seed")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		scenario, err := chaos.Load(args[0])
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("seed") {
			_, err = a.out.Write(scenario.Source)
			return err
		}
		plan, err := scenario.Plan(*seed, scenario.Duration)
		if err != nil {
			return err
		}
		return yaml.NewEncoder(a.out).Encode(map[string][]chaos.Step{"steps": plan})
	}
	return cmd
}

func (a *app) chaosRunCommand() *cobra.Command {
	var options chaos.Options
	cmd := &cobra.Command{
		Use:   "run [SCENARIO|FILE]",
		Short: "Run a scenario, and exit with 1 if a promise is violated",
		Long: `Run a workload through a scenario's faults, and check each of skiff's nine promises.
The default scenario is random. It runs on a scratch cluster, unless --name names one of yours.`,
		Example: "  skiff chaos run zombie-leader\n  skiff chaos run zombie-leader --without fencing\n  skiff chaos run --seed 7 --duration 2m --members 5",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: completeScenario,
	}
	flags, output := cmd.Flags(), outputFlag(cmd)
	flags.Uint64Var(&options.Seed, "seed", 0, "fixes the schedule of faults (default: a new one)")
	flags.DurationVar(&options.Duration, "duration", 0, "repeat the scenario's steps until they add up to this")
	flags.IntVar(&options.Members, "members", 0, "apiservers of the scratch cluster (default 3)")
	flags.IntVar(&options.Nodes, "nodes", 0, "nodes of the scratch cluster (default 3)")
	flags.StringSliceVar(&options.Without, "without", nil, "switch off fencing, read-barrier or takeover-barrier in the scratch cluster")
	flags.BoolVar(&options.KeepLogs, "keep-logs", false, "keep the scratch cluster's logs beside the report, even if all goes well")
	reportPath := flags.String("report", "", "write the report to `PATH`.html and PATH.json (default: under skiff's state folder)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.Scenario, err = chaos.Load(append(args, "random")[0]); err != nil {
			return err
		}
		if !flags.Changed("seed") {
			options.Seed = rand.Uint64N(1e6)
		}
		if flags.Changed("name") {
			if options.Cluster, err = a.cluster(); err != nil {
				return err
			}
			defer options.Cluster.Close()
		}
		path, err := reportBase(*reportPath, options)
		if err != nil {
			return err
		}
		options.Logs = path + time.Now().Format("-logs-150405")
		if options.Skiff, err = os.Executable(); err != nil {
			return err
		}
		progress := a.out
		if *output == formatJSON {
			progress = a.errOut
		}
		options.Progress = func(line string) { fmt.Fprintln(progress, line) }
		// The clients would log each connection that the faults break.
		slog.SetDefault(slog.New(slog.DiscardHandler))
		klog.SetSlogLogger(slog.Default())

		fmt.Fprintf(progress, "Scenario %s, seed %d. %s\n", options.Scenario.Name, options.Seed, options.Scenario.About)
		report, err := chaos.Run(cmd.Context(), options)
		if report == nil && cmd.Context().Err() != nil {
			if errors.Is(err, chaos.ErrNotMended) {
				return err
			}
			return errors.New("interrupted, so nothing was checked")
		} else if report == nil {
			return err
		}
		return cmp.Or(err, a.showReport(report, *output, path))
	}
	return cmd
}

// reportBase returns the report's path without its ending, having made its folder.
func reportBase(given string, options chaos.Options) (string, error) {
	path := strings.TrimSuffix(strings.TrimSuffix(given, ".html"), ".json")
	name := fmt.Sprintf("%s-%d-%s", options.Scenario.Name, options.Seed, time.Now().Format("20060102-150405"))
	if info, err := os.Stat(given); err == nil && info.IsDir() || strings.HasSuffix(given, "/") {
		path = filepath.Join(given, name)
	} else if given == "" {
		home, err := launcher.DefaultHome()
		if err != nil {
			return "", err
		}
		path = filepath.Join(string(home), "reports", name)
	}
	return path, os.MkdirAll(filepath.Dir(path), 0o755)
}

func (a *app) showReport(report *chaos.Report, output format, path string) (err error) {
	for ending, write := range map[string]func(io.Writer) error{".html": report.WriteHTML, ".json": report.WriteJSON} {
		var content bytes.Buffer
		err = cmp.Or(err, write(&content), atomicfile.Write(path+ending, content.Bytes(), 0o644))
	}
	if output == formatJSON {
		err = errors.Join(err, report.WriteJSON(a.out))
	} else if fmt.Fprint(a.out, describeReport(report, paletteFor(a.out))); err == nil {
		fmt.Fprintf(a.out, "The report is %s.html, and .json.\n", path)
	}
	if err == nil && report.Promises(check.Violated) != nil {
		return exitCode(1)
	}
	return err
}

func describeReport(report *chaos.Report, colours palette) string {
	var faults, verdicts [][]cell
	for _, f := range report.Faults {
		faults = append(faults, []cell{{text: report.Clock(f.From)}, {text: f.String()}, {text: chaos.Recovered(f)}, {f.Sign, faint}})
	}
	var proofs strings.Builder
	for _, v := range report.Verdicts {
		colour := map[check.Outcome]colour{check.Held: green, check.Violated: red, check.NotExercised: faint}[v.Outcome]
		verdicts = append(verdicts, []cell{{text: v.Promise}, {string(v.Outcome), colour}, {text: v.Summary}})
		var events [][]cell
		for _, event := range v.Proof {
			events = append(events, []cell{{text: report.Clock(event.At)}, {text: event.Process}, {text: event.Text}})
		}
		if events != nil {
			fmt.Fprintf(&proofs, "%s\n%s\n", colours.paint(red, v.Promise+": "+v.Summary), colours.table([]string{"AT", "PROCESS", "EVENT"}, events))
		}
	}
	return fmt.Sprintf("\n%s\n%s\n%s%s\n", colours.table([]string{"AT", "FAULT", "RECOVERY", "SHOWN BY"}, faults),
		colours.table([]string{"PROMISE", "VERDICT", "DETAIL"}, verdicts), &proofs, report.Conclusion())
}
