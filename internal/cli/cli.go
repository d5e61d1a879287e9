// Package cli is the skiff command line. Each command has a file, and a line in root.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/version"
)

// app is what every command works with.
type app struct {
	// program is how the user calls skiff, for commands that are suggested to them.
	program     string
	name        string
	out, errOut io.Writer
}

// exitCode is the error of a command that has already said what went wrong.
type exitCode int

func (c exitCode) Error() string { return "exit code " + strconv.Itoa(int(c)) }

// Run runs the command in args, which begin with the program's name, and returns the exit
// code: 1 if the command failed, and 2 if it was not understood.
func Run(args []string, stdout, stderr io.Writer) int {
	if filepath.Base(args[0]) == "kubectl" {
		return runKubectl(args[1:])
	}
	a := &app{program: args[0], out: stdout, errOut: stderr}
	root := a.root()
	root.SetArgs(args[1:])
	root.SetOut(stdout)
	root.SetErr(stderr)

	// The first signal lets a command clean up. A second ends it at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop)
	understood := false
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		understood = true
		if cmd.Annotations[ownSignals] != "" {
			stop()
		}
	}

	cmd, err := root.ExecuteContextC(ctx)
	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	case !understood:
		fmt.Fprintf(stderr, "skiff: %s\nRun `%s --help` to see its use.\n", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return 2
	case errors.Is(err, launcher.ErrNoCluster):
		err = fmt.Errorf("%w. %s", err, a.clusterHint())
	}
	fmt.Fprintf(stderr, "skiff: %v\n", err)
	return 1
}

// ownSignals is the annotation of a command that handles signals by itself.
const ownSignals = "own-signals"

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "skiff",
		Short: "A small, highly available Kubernetes, made to be broken and understood",
		Example: `  skiff up
  skiff kubectl create deployment web --image nginx --replicas 5
  skiff kill scheduler/leader
  skiff status`,
		Version:       version.Skiff,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.name, "name", launcher.DefaultName, "the cluster to work on")
	_ = root.RegisterFlagCompletionFunc("name", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return clusterNames(), cobra.ShellCompDirectiveNoFileComp
	})
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run clusters",
		a.upCommand(),
		a.downCommand(),
		a.deleteCommand(),
		a.listCommand(),
		a.nodeCommand(),
	)
	group("Use and inspect one",
		a.kubectlCommand(),
		a.kubeconfigCommand(),
		a.loadCommand(),
		a.statusCommand(),
		a.dashboardCommand(),
		a.logsCommand(),
		a.explainPlacementCommand(),
		a.whyCommand(),
		a.traceCommand(),
	)
	group("Break and mend it",
		a.killCommand(),
		a.stopCommand(),
		a.startCommand(),
		a.restartCommand(),
		a.freezeCommand(),
		a.thawCommand(),
		a.isolateCommand(),
		a.healCommand(),
		a.chaosCommand(),
	)
	group("Look after it",
		a.memberCommand(),
		a.snapshotCommand(),
	)
	group("Spread it over hosts",
		a.tokenCommand(),
		a.joinCommand(),
		a.runCommand(),
	)
	root.AddCommand(a.gatewayCommand(), a.versionCommand())
	// These are hidden: only skiff itself and docker-compose.yaml run them.
	root.AddCommand(a.boxCommand(), a.containedCommand(), a.networkCommand(), a.provisionCommand(), a.probeCommand(), a.resolveCommand())
	return root
}

// family is a command that only holds others.
func family(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// cluster returns the cluster that --name names, which need not exist.
func (a *app) cluster() (*launcher.Cluster, error) {
	home, err := launcher.DefaultHome()
	if err != nil {
		return nil, err
	}
	return home.Cluster(a.name)
}

// onCluster makes a command's RunE out of a function that works on the named cluster.
func (a *app) onCluster(run func(ctx context.Context, cluster *launcher.Cluster, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cluster, err := a.cluster()
		if err != nil {
			return err
		}
		defer cluster.Close()
		return run(cmd.Context(), cluster, args)
	}
}

// linkPatience is how long a command looks for an apiserver with a quorum.
const linkPatience = 5 * time.Second

// connect returns the administrator's client, once it has a link.
func (a *app) connect(ctx context.Context, cluster *launcher.Cluster) (*client.Client, *client.Link, error) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // The client logs each move, as suits a daemon.
	c, err := cluster.Dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, linkPatience, fmt.Errorf("no apiserver with a quorum answers: see `%s`", a.suggest("status")))
	defer cancel()
	link, err := c.Link(ctx)
	return c, link, err
}

// suggest words a command on this cluster as the user would type it.
func (a *app) suggest(command string) string {
	if a.name != launcher.DefaultName {
		return a.program + " --name " + a.name + " " + command
	}
	return a.program + " " + command
}

func (a *app) clusterHint() string {
	hint := "`" + a.suggest("up") + "` creates it"
	if names := clusterNames(); len(names) > 0 {
		hint += ", and --name chooses another: " + strings.Join(names, ", ")
	}
	return hint
}

func allClusters() ([]*launcher.Cluster, error) {
	home, err := launcher.DefaultHome()
	if err != nil {
		return nil, err
	}
	return home.Clusters()
}

func clusterNames() (names []string) {
	clusters, _ := allClusters()
	for _, cluster := range clusters {
		names = append(names, cluster.Name)
	}
	return names
}
