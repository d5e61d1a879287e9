// Package chaos breaks a cluster on purpose, and finds out whether it kept its promises.
//
// A run has three parts that know nothing of each other. Clients and a workload keep the
// cluster busy (clients.go, workload.go). A scenario's faults are injected and undone
// (scenario.go, plan.go, inject.go). A recorder keeps every change (recorder.go). Once the
// cluster has settled, package check judges the history, and report.go draws it.
package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const (
	// patience is how long anything may take on a sound cluster, converging included.
	patience = time.Minute
	// margin is how long the workload runs undisturbed before the faults, and after them.
	margin = time.Second
)

// ErrNotMended says that the user's cluster may still have faults, or the workload.
var ErrNotMended = errors.New("the cluster could not be put back as it was")

// Options describe a run.
type Options struct {
	Scenario *Scenario
	Seed     uint64
	// Duration, Members and Nodes replace the scenario's, where they are set.
	Duration       time.Duration
	Members, Nodes int
	// Cluster is a running cluster to use. If it is nil, the run has a scratch one.
	Cluster *launcher.Cluster
	// Without names safeguards that the scratch cluster is to lack.
	Without []string
	// Skiff is the skiff program, which has the other four beside it or on PATH.
	Skiff string
	// Logs, if it is set, is a folder that gets the scratch cluster's logs if the run finds a violation or fails.
	Logs string
	// KeepLogs has it get them whatever the run finds.
	KeepLogs bool
	// Progress, if it is set, is told what is being done. It is called on Run's goroutine.
	Progress func(line string)
}

// lab is one run.
type lab struct {
	Options
	cluster *launcher.Cluster
	spec    *launcher.Spec
	timings timings.Profile

	link     *client.Client
	writer   *client.Writer
	clients  clients
	recorder recorder
	raft     raftLog

	began  time.Time
	faults []check.Fault
	// leftovers delete what the run has created, beyond what goes with its namespace.
	leftovers []client.Write
}

// Run runs a scenario. However it ends, a scratch cluster is removed, and any other is mended
// and rid of the workload. A violation is no error: the report tells of it.
func Run(ctx context.Context, options Options) (report *Report, err error) {
	plan, err := options.Scenario.Plan(options.Seed, cmp.Or(options.Duration, options.Scenario.Duration))
	if err = cmp.Or(err, daemon.CheckSafeguards(options.Without)); err != nil {
		return nil, err
	}
	l := &lab{Options: options, cluster: options.Cluster}
	if l.cluster == nil {
		var remove func()
		if remove, err = l.startScratch(ctx); err != nil {
			return nil, err
		}
		defer remove()
		defer func() {
			if l.KeepLogs || !l.began.IsZero() && ctx.Err() == nil && (err != nil || report.Promises(check.Violated) != nil) {
				l.keepLogs()
			}
		}()
	} else if err := l.checkBorrowed(ctx); err != nil {
		return nil, err
	}
	if l.spec, err = l.cluster.Spec(); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.timings.Set(l.spec.Timings), checkTargets(l.spec, l.Scenario.Steps)); err != nil {
		return nil, err
	}
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	if err := l.connect(connected); err != nil {
		return nil, err
	}
	if options.Cluster != nil {
		defer func() {
			if failure := l.giveBack(connected); failure != nil {
				err = errors.Join(err, fmt.Errorf("%w: %w", ErrNotMended, failure))
			}
		}()
	}
	history, err := l.record(ctx, plan)
	if err != nil {
		return nil, err
	}
	return l.report(history), nil
}

// say reports progress, with the time since the workload began.
func (l *lab) say(format string, args ...any) {
	if l.Progress == nil {
		return
	}
	line := fmt.Sprintf(format, args...)
	if !l.began.IsZero() {
		line = fmt.Sprintf("%6.1f s  %s", time.Since(l.began).Seconds(), line)
	}
	l.Progress(line)
}

// startScratch starts a cluster in a temporary folder. A shell waits on a pipe from this
// process to delete it, so it goes even if this process is killed.
func (l *lab) startScratch(ctx context.Context) (remove func(), err error) {
	home, err := os.MkdirTemp("", "skiff-chaos-")
	if err != nil {
		return nil, err
	}
	reaper := exec.Command("/bin/sh", "-c", `read -r _; "$0" delete; rm -rf "$SKIFF_HOME"`, l.Skiff)
	reaper.Env = append(os.Environ(), "SKIFF_HOME="+home, "KUBECONFIG="+home+"/kubeconfig")
	reaper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := reaper.StdinPipe()
	if err = cmp.Or(err, reaper.Start()); err != nil {
		return nil, errors.Join(err, os.RemoveAll(home))
	}
	l.cluster, _ = launcher.Home(home).Cluster(launcher.DefaultName)
	remove = func() {
		l.cluster.Close()
		_, _ = pipe.Close(), reaper.Wait()
	}
	if self, _ := os.Executable(); self != l.Skiff {
		l.cluster.Programs = filepath.Dir(l.Skiff)
	}
	options := launcher.Options{
		Members: cmp.Or(l.Members, l.Scenario.Members), Nodes: cmp.Or(l.Nodes, l.Scenario.Nodes), Without: []api.Role{api.RoleGateway},
	}
	if len(l.Without) > 0 {
		flags := map[string]string{"unsafe-without": strings.Join(l.Without, ",")}
		options.Flags = map[string]map[string]string{string(api.RoleAPIServer): flags, string(api.RoleScheduler): flags, string(api.RoleControllerManager): flags}
	}
	l.say("Starting a scratch cluster in %s", home)
	if err := l.cluster.Up(ctx, options, launcher.Launch{}); err != nil {
		remove()
		return nil, err
	}
	return remove, nil
}

func (l *lab) keepLogs() {
	if l.Logs == "" {
		return
	}
	if err := os.CopyFS(l.Logs, os.DirFS(filepath.Dir(l.cluster.LogPath("")))); err != nil {
		l.say("the logs could not be kept: %v", err)
	} else {
		l.say("the processes' logs are kept in %s", l.Logs)
	}
}

// checkBorrowed fails unless the user's cluster is whole, so that all that is wrong with it later is the run's doing.
func (l *lab) checkBorrowed(ctx context.Context) error {
	spec, err := l.cluster.Spec()
	switch {
	case err != nil:
		return err
	case len(l.Without) > 0:
		return errors.New("--without would damage your cluster, so it works only on a scratch one: leave out --name")
	case l.Members != 0 || l.Nodes != 0:
		return errors.New("--members and --nodes size a scratch cluster: leave them out, or --name")
	case l.KeepLogs:
		return errors.New("your cluster keeps its logs anyway, for `skiff logs`: leave out --keep-logs")
	case spec.Compose:
		return errors.New("a run needs to start and stop the processes itself, which Docker Compose does here")
	}
	if unready := l.awaitReady(ctx, 5*time.Second); len(unready) > 0 {
		return fmt.Errorf("%s: `skiff up` mends that", unready[0].Text)
	}
	return nil
}

// awaitReady waits until every process is ready and sound, and returns what is wrong if that does not come about.
func (l *lab) awaitReady(ctx context.Context, limit time.Duration) (unready []check.Event) {
	for began := time.Now(); ; {
		status, err := l.cluster.Status(ctx)
		if unready = nil; err != nil {
			return []check.Event{{At: time.Now(), Text: err.Error()}}
		}
		for _, p := range status.Processes {
			if p.State == launcher.Stopped {
				log, _ := os.ReadFile(l.cluster.LogPath(p.Name))
				crash, _, _ := strings.Cut(string(log), "\n\ngoroutine ")
				return []check.Event{
					{At: time.Now(), Process: p.Name, Text: p.Name + " has stopped"},
					{At: time.Now(), Process: p.Name, Text: "logged last: " + string(launcher.LastLines([]byte(crash), 3))},
				}
			} else if !p.Ready || !p.Faults.IsZero() {
				unready = append(unready, check.Event{At: time.Now(), Process: p.Name, Text: p.Name + " is not sound: " + cmp.Or(p.Faults.String(), p.NotReady, string(p.State))})
			}
		}
		if unready == nil || time.Since(began) > limit || !timings.Sleep(ctx, 50*time.Millisecond) {
			return unready
		}
	}
}

// giveBack undoes every fault in the user's cluster, and removes the workload and the journals.
func (l *lab) giveBack(ctx context.Context) error {
	l.began = time.Time{}
	l.say("Mending cluster %q, and removing the workload", l.cluster.Name)
	if err := l.cluster.Up(ctx, launcher.Options{}, launcher.Launch{}); err != nil {
		return err
	}
	err := l.keepJournals(ctx, false)
	for _, deletion := range slices.Backward(l.leftovers) {
		err = errors.Join(err, retry(ctx, func() error {
			if err := l.writer.Do(deletion).Err; !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		}))
	}
	return err
}

// record runs the workload through the plan, and returns all that happened.
func (l *lab) record(ctx context.Context, plan []Step) (*check.History, error) {
	var observers, workers sync.WaitGroup
	defer observers.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	observers.Go(func() {
		if err := l.recorder.follow(ctx, l.link); err != nil {
			fail(err)
		}
	})
	if err := l.deploy(ctx); err != nil {
		return nil, err
	}
	l.began = time.Now()
	l.say("the workload is running; the scenario takes at least %s", (length(plan) + 2*margin).Truncate(time.Second))
	observers.Go(func() { l.raft.follow(ctx, l.cluster, l.spec) })
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	var watcher sync.WaitGroup
	_, version := l.recorder.recorded()
	watcher.Go(func() { l.clients.watch(watching, l.Seed, version) })

	working, stopWork := context.WithCancel(ctx)
	defer workers.Wait()
	defer stopWork()
	if err := l.clients.start(working, &workers, l.Seed); err != nil {
		return nil, err
	}
	workers.Go(func() { l.churn(working, &workers) })
	calm := []Step{{Wait: margin}}
	if err := l.perform(ctx, slices.Concat(calm, plan, calm), nil, nil); err != nil {
		return nil, err
	}
	l.say("every fault is undone; waiting for the cluster to settle")
	casualties := l.awaitReady(ctx, patience)
	stopWork()
	workers.Wait()

	history, err := l.settle(ctx)
	if err != nil {
		return nil, err
	}
	stopWatching()
	watcher.Wait()
	history.Casualties, history.Calls, history.Watches = casualties, l.clients.calls, l.clients.watches
	history.Watches[len(history.Watches)-1].Through = newest(history.Stored)
	return history, nil
}

// retry calls do until it works, is refused for good, or patience runs out.
func retry(ctx context.Context, do func() error) error {
	for began := time.Now(); ; {
		err := do()
		if code := api.StatusOf(cmp.Or(err, context.Canceled)).Code; err == nil || code < 500 && code != 429 || time.Since(began) > patience {
			return err
		}
		if !timings.Sleep(ctx, min(20*time.Millisecond+time.Since(began)/5, time.Second)) {
			return context.Cause(ctx)
		}
	}
}
