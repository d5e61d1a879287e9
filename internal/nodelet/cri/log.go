package cri

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const (
	// The files of a run. The log before the last rotation is logName+rotated.
	logName     = "output.log"
	rotated     = ".1"
	messageName = "termination-message"

	maxLogSize = 10 << 20
	// maxMessageSize bounds a termination message; one taken from the log has half of it.
	maxMessageSize = 4096
	followInterval = 50 * time.Millisecond
)

// rotateLog starts a new file once a container's log is full, and drops the one before the last.
func (r *Runtime) rotateLog(ctx context.Context, id, file string) {
	info, err := os.Stat(file)
	if err == nil && info.Size() < maxLogSize {
		return
	}
	// If there is no file, an earlier rotation got this far.
	if err == nil {
		err = os.Rename(file, file+rotated)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		_, err = r.Pods.ReopenContainerLog(ctx, &runtimev1.ReopenContainerLogRequest{ContainerId: id})
	}
	if err != nil {
		slog.Debug("cannot rotate a log", "file", file, "error", err)
	}
}

// Log reads a run's files.
func (s *Sandbox) Log(i int, run lifecycle.Run) lifecycle.Log {
	file := filepath.Join(s.runDir(s.pod.Spec(i).Name, run.Attempt), logName)
	var ended <-chan struct{}
	if run.Running() {
		ended = s.containers[i].ended
	}
	return func(ctx context.Context, follow bool, emit func(lifecycle.Line) error) error {
		if !follow {
			return readLog(ctx, file, nil, emit)
		}
		return readLog(ctx, file, ended, emit)
	}
}

// readLog reads the rotated file and then the present one, and unless ended is nil, goes on
// across rotations until it is closed.
func readLog(ctx context.Context, file string, ended <-chan struct{}, emit func(lifecycle.Line) error) error {
	var reader logReader
	defer reader.close()
	for last := ended == nil; ; {
		if err := reader.catchUp(file, emit); err != nil {
			return err
		}
		if err := emit(lifecycle.Line{}); err != nil || last {
			return err
		}
		select {
		case <-ended:
			last = true
		default:
		}
		if !timings.Sleep(ctx, followInterval) {
			return ctx.Err()
		}
	}
}

// logReader reads lines of the form "TIME STREAM F|P TEXT", where P marks a line that goes on.
type logReader struct {
	file  *os.File
	lines *bufio.Reader
	// unfinished is the start of a line that is still being written.
	unfinished []byte
}

func (r *logReader) close() {
	if r.file != nil {
		_ = r.file.Close()
	}
}

// catchUp reads to the end of the open file, and then each newer one.
func (r *logReader) catchUp(path string, emit func(lifecycle.Line) error) error {
	// The newest is opened first: a rotation in between then shows one file twice, and hides none.
	present, _ := os.Open(path)
	older, _ := os.Open(path + rotated)
	if r.file != nil && sameFile(r.file, present) || sameFile(present, older) {
		_ = older.Close()
		older = nil
	}
	err := r.drain(emit)
	for _, file := range []*os.File{older, present} {
		if err != nil || file == nil || sameFile(file, r.file) {
			_ = file.Close()
			continue
		}
		r.close()
		*r = logReader{file: file, lines: bufio.NewReaderSize(file, 64<<10)}
		err = r.drain(emit)
	}
	return err
}

func sameFile(a, b *os.File) bool {
	left, err := a.Stat()
	right, otherErr := b.Stat()
	return err == nil && otherErr == nil && os.SameFile(left, right)
}

func (r *logReader) drain(emit func(lifecycle.Line) error) error {
	for r.file != nil {
		piece, err := r.lines.ReadSlice('\n')
		switch r.unfinished = append(r.unfinished, piece...); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil:
			return err
		}
		if line := parseLine(r.unfinished); len(line.Text) > 0 {
			if err := emit(line); err != nil {
				return err
			}
		}
		r.unfinished = r.unfinished[:0]
	}
	return nil
}

// parseLine returns no text for a line that is not in the format, as a crash may leave one.
func parseLine(raw []byte) lifecycle.Line {
	fields := bytes.SplitN(raw, []byte(" "), 4)
	at, err := time.Parse(time.RFC3339Nano, string(fields[0]))
	if err != nil || len(fields) < 4 {
		return lifecycle.Line{}
	}
	if bytes.HasPrefix(fields[2], []byte(runtimev1.LogTagPartial)) {
		fields[3] = bytes.TrimSuffix(fields[3], []byte("\n"))
	}
	return lifecycle.Line{At: at, Text: fields[3]}
}

// lastWords returns a run's termination message, or if it left none and fromLog is set, the end of its log.
func lastWords(runDir string, fromLog bool) string {
	words := tail(filepath.Join(runDir, messageName), maxMessageSize)
	if len(words) == 0 && fromLog {
		for raw := range bytes.Lines(tail(filepath.Join(runDir, logName), 4*maxMessageSize)) {
			words = append(words, parseLine(raw).Text...)
		}
		words = words[max(len(words)-maxMessageSize/2, 0):]
	}
	return strings.ToValidUTF8(string(words), "")
}

// tail returns the last bytes of a file, or none if it cannot be read.
func tail(path string, most int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-most, io.SeekEnd) // a shorter file is read from its start
	content, _ := io.ReadAll(io.LimitReader(file, most))
	return content
}
