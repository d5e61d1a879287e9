package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs TARGET...",
		Short: "Print a process's log",
		Long:  "Logs prints what processes have logged, over all their runs. Several logs are merged in order of time.\n\n" + targetHelp,
		Example: `  skiff logs apiserver/leader
  skiff logs -f scheduler/all`,
		Args:              needsTarget,
		ValidArgsFunction: a.completeTarget,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing new lines, until interrupted")
	tail := cmd.Flags().Int("tail", -1, "print only this many of the last lines; -1 for all")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, targets []string) error {
		names, err := cluster.Resolve(ctx, targets...)
		if err != nil {
			return err
		}
		if err := onHost(cluster, "logs", names); err != nil {
			return err
		}
		logs := make([]logReader, len(names))
		for i, name := range names {
			logs[i].path = cluster.LogPath(name)
		}
		for limit := *tail; ; limit = -1 {
			text, err := readMerged(logs)
			if err != nil {
				return err
			}
			if limit >= 0 {
				text = launcher.LastLines(text, limit)
			}
			if _, err := a.out.Write(text); err != nil || !*follow || !cluster.Exists() {
				return err
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	return cmd
}

// logReader reads a log as it grows.
type logReader struct {
	path   string
	offset int64
}

// next returns the whole lines that have been added since the last call.
func (r *logReader) next() ([]byte, error) {
	file, err := os.Open(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() < r.offset { // The log was set aside, and begun again.
		r.offset = 0
	}
	text, err := io.ReadAll(io.NewSectionReader(file, r.offset, info.Size()-r.offset))
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	r.offset += int64(len(text))
	return text, err
}

// readMerged returns the new lines of all the logs, by time. A line with no time of its
// own, such as part of a stack trace, stays after the line before it.
func readMerged(logs []logReader) ([]byte, error) {
	type line struct{ time, text []byte }
	var lines []line
	for i := range logs {
		text, err := logs[i].next()
		if err != nil || len(logs) == 1 {
			return text, err
		}
		var at []byte
		for text := range bytes.Lines(text) {
			if bytes.HasPrefix(text, []byte("time=")) {
				at, _, _ = bytes.Cut(text, []byte(" "))
			}
			lines = append(lines, line{at, text})
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return bytes.Compare(a.time, b.time) })
	var merged []byte
	for _, line := range lines {
		merged = append(merged, line.text...)
	}
	return merged, nil
}
