package fake

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// maxNotes is how many lines a journal keeps.
const maxNotes = 64

// journal is the part of a fake pod's output that its runs do not already tell. A pod
// that just runs has none.
type journal struct {
	notes []note
	// changed, if anyone follows, is closed when there may be more output.
	changed chan struct{}
}

type note struct {
	run string
	lifecycle.Line
}

func line(at time.Time, format string, args ...any) lifecycle.Line {
	return lifecycle.Line{At: at, Text: fmt.Appendf(nil, format+"\n", args...)}
}

// note adds a line to the output of container i's latest run.
func (s *sandbox) note(i int, now time.Time, text string) {
	if s.journal == nil {
		s.journal = &journal{}
	}
	notes := s.journal.notes
	s.journal.notes = append(notes[max(len(notes)-maxNotes, 0):], note{s.pod.Containers[i].Run.ID, lifecycle.Line{At: now, Text: []byte(text + "\n")}})
	s.wakeFollowers()
}

func (s *sandbox) wakeFollowers() {
	if j := s.journal; j != nil && j.changed != nil {
		close(j.changed)
		j.changed = nil
	}
}

// output is a run's lines so far. changed is nil if there will be no more.
type output struct {
	lines   []lifecycle.Line
	changed <-chan struct{}
}

func (s *sandbox) output(i int, id string) output {
	c, pod := &s.pod.Containers[i], s.pod.Object
	run := c.Run
	if run.ID != id {
		if run = c.Previous; run.ID != id {
			return output{}
		}
	}
	if s.journal == nil {
		s.journal = &journal{}
	}
	out := output{lines: []lifecycle.Line{
		line(run.StartedAt, "fake container %s started from image %s", s.pod.Spec(i).Name, run.Image),
		line(run.StartedAt, "run %d in pod %s/%s at %s on %s", run.Attempt+1, pod.Namespace, pod.Name, s.pod.Sandbox.IP, pod.Spec.NodeName),
	}}
	for _, note := range s.journal.notes {
		if note.run == id {
			out.lines = append(out.lines, note.Line)
		}
	}
	if run.Exited() {
		out.lines = append(out.lines, line(run.FinishedAt, "exited with code %d (%s)", run.ExitCode, run.Reason))
		return out
	}
	if s.journal.changed == nil {
		s.journal.changed = make(chan struct{})
	}
	out.changed = s.journal.changed
	return out
}

// Log tells the story of a run.
func (s *sandbox) Log(i int, run lifecycle.Run) lifecycle.Log {
	out := s.output(i, run.ID)
	return func(ctx context.Context, follow bool, emit func(lifecycle.Line) error) error {
		for fresh := out.lines; ; {
			for _, line := range append(slices.Clip(fresh), lifecycle.Line{}) {
				if err := emit(line); err != nil {
					return err
				}
			}
			if !follow || out.changed == nil {
				return nil
			}
			last := out.lines[len(out.lines)-1]
			var err error
			if out, err = s.awaitOutput(ctx, i, run.ID, out.changed); err != nil {
				return err
			}
			fresh = out.lines[1+slices.IndexFunc(out.lines, func(l lifecycle.Line) bool {
				return l.At.Equal(last.At) && string(l.Text) == string(last.Text)
			}):]
		}
	}
}

func (s *sandbox) awaitOutput(ctx context.Context, i int, id string, changed <-chan struct{}) (output, error) {
	read := make(chan output, 1)
	for {
		select {
		case <-changed:
			changed = nil
			s.pod.Later(func(time.Time) { read <- s.output(i, id) })
		case out := <-read:
			return out, nil
		case <-ctx.Done():
			return output{}, ctx.Err()
		}
	}
}
