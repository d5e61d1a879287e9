// Package daemon is what every long-running skiff process has in common: flags,
// logs, signals, credentials, and an admin port with health, status and metrics.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/pki"
	"github.com/skiff-k8s/skiff/internal/timings"
	"github.com/skiff-k8s/skiff/internal/version"
)

// Process is one running program.
type Process struct {
	Name        string
	Role        api.Role
	Timings     timings.Profile
	Credentials *pki.Credentials
	// FollowMembers is set on a component that learns of further apiservers from those that it was given.
	FollowMembers bool
	// Flags takes the program's own flags, before Main is called.
	Flags *pflag.FlagSet

	admin       admin
	about       string
	pkiDir      string
	adminAddr   string
	logLevel    string
	showVersion bool
	without     []string
}

// New declares the common flags. about opens the program's help.
func New(role api.Role, about string) *Process {
	p := &Process{Role: role, Timings: timings.Lab, about: about, Flags: pflag.NewFlagSet(string(role), pflag.ContinueOnError)}
	p.Flags.StringVar(&p.Name, "name", string(role)+"-1", "this process's name, as in its certificate")
	p.Flags.StringVar(&p.pkiDir, "pki", "", "folder with this process's credentials (required)")
	p.Flags.StringVar(&p.adminAddr, "admin-address", "127.0.0.1:0", "where to serve /healthz, /readyz, /statusz and /metrics, over HTTPS")
	p.Flags.Var(&p.Timings, "timings", "which timers to use; the same on every process of a cluster")
	p.Flags.StringVar(&p.logLevel, "log-level", "info", "debug, info, warn or error")
	p.Flags.BoolVar(&p.showVersion, "version", false, "print the version and exit")
	p.Flags.StringSliceVar(&p.without, "unsafe-without", nil, "safeguards to switch off")
	_ = p.Flags.MarkHidden("unsafe-without")
	return p
}

// APIServersFlag declares the flag by which a component finds the apiservers.
func (p *Process) APIServersFlag() *[]string {
	p.Flags.BoolVar(&p.FollowMembers, "follow-members", true, "also use apiservers that --apiservers does not list")
	return p.Flags.StringSlice("apiservers", nil, "gRPC address of every apiserver, the preferred one first (required)")
}

// Main parses args, calls run with a context that SIGTERM or an interrupt ends,
// and returns the exit code.
func (p *Process) Main(args []string, run func(context.Context) error) int {
	p.Flags.Usage = func() { fmt.Printf("%s\n\nFlags:\n%s", p.about, p.Flags.FlagUsages()) }
	switch err := p.parse(args); {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err != nil:
		fmt.Fprintf(os.Stderr, "%s: %v\nRun with --help to see the flags.\n", p.Role, err)
		return 2
	}
	collectSooner()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := p.serve(ctx, run); err != nil && !errors.Is(err, context.Canceled) {
		slog.Error("cannot go on", "error", err)
		return 1
	}
	slog.Info("stopped")
	return 0
}

func (p *Process) parse(args []string) error {
	if err := p.Flags.Parse(args); err != nil {
		return err
	}
	switch {
	case p.showVersion:
		fmt.Println("skiff", p.Role, version.Skiff)
		return pflag.ErrHelp
	case p.Flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", p.Flags.Arg(0))
	case p.pkiDir == "":
		return errors.New("--pki is required")
	}
	var level slog.Level
	if err := level.UnmarshalText([]byte(p.logLevel)); err != nil {
		return fmt.Errorf("--log-level: %w", err)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})).With("process", p.Name))
	if len(p.without) > 0 {
		slog.Warn("running without safeguards, so promises will be broken", "without", p.without)
	}
	return CheckSafeguards(p.without)
}

func (p *Process) serve(ctx context.Context, run func(context.Context) error) (err error) {
	if p.Credentials, err = pki.Load(p.pkiDir); err != nil {
		return err
	}
	stopAdmin, err := p.serveAdmin()
	if err != nil {
		return err
	}
	defer stopAdmin()
	slog.Info("starting", "version", version.Skiff, "timings", p.Timings.Name, "pid", os.Getpid())
	return run(ctx)
}
