package nodelet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// stampLayout is RFC 3339 with all nine digits, so that lines align and sort.
const stampLayout = "2006-01-02T15:04:05.000000000Z07:00"

var errEnough = errors.New("limitBytes is reached")

// printLog writes a log as `kubectl logs` asks for it.
func printLog(ctx context.Context, w io.Writer, flush func() error, log lifecycle.Log, options *corev1.PodLogOptions, now time.Time) error {
	out := printer{w: w, stamps: options.Timestamps, room: ptr.Deref(options.LimitBytes, math.MaxInt64)}
	if options.SinceTime != nil {
		out.since = options.SinceTime.Time
	} else if seconds := options.SinceSeconds; seconds != nil {
		out.since = now.Add(-time.Duration(min(*seconds, math.MaxInt32)) * time.Second)
	}
	// The tail is held back until the reader first catches up.
	var tail []lifecycle.Line
	holding := options.TailLines != nil
	err := log(ctx, options.Follow, func(line lifecycle.Line) error {
		switch caughtUp := line.Text == nil; {
		case caughtUp:
			for _, held := range tail {
				if err := out.print(held); err != nil {
					return err
				}
			}
			tail, holding = nil, false
			return flush()
		case !holding:
			return out.print(line)
		}
		if last := len(tail) - 1; last >= 0 && !bytes.HasSuffix(tail[last].Text, []byte("\n")) {
			tail[last].Text = append(tail[last].Text, line.Text...)
		} else if tail = append(tail, lifecycle.Line{At: line.At, Text: bytes.Clone(line.Text)}); int64(len(tail)) > *options.TailLines {
			tail = tail[1:]
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

type printer struct {
	w      io.Writer
	stamps bool
	since  time.Time
	// room is how many more bytes may be written.
	room    int64
	midLine bool
}

func (p *printer) print(line lifecycle.Line) error {
	if line.At.Before(p.since) {
		return nil
	}
	text := line.Text
	if p.stamps && !p.midLine {
		text = append(append(line.At.UTC().AppendFormat(nil, stampLayout), ' '), text...)
	}
	p.midLine = !bytes.HasSuffix(text, []byte("\n"))
	n, err := p.w.Write(text[:min(int64(len(text)), p.room)])
	if p.room -= int64(n); err == nil && p.room == 0 {
		return errEnough
	}
	return err
}
