package cli

import (
	"fmt"
	"io"
	"time"
)

// progress shows steps: with a spinner on a terminal, and as plain lines in a pipe.
type progress struct {
	out io.Writer
	// halt ends the display of the step under way.
	halt func()
}

// step begins a step, or ends one with its outcome.
func (p *progress) step(text string, done bool) {
	p.stop()
	if done {
		fmt.Fprintf(p.out, " %s %s\n", paletteFor(p.out).paint(green, "✓"), text)
		return
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	p.halt = func() { close(stop); <-stopped }
	go func() {
		defer close(stopped)
		if isTerminal(p.out) {
			spin(p.out, text, stop)
			return
		}
		select {
		case <-stop:
		case <-time.After(2 * time.Second): // A quick step needs only its outcome.
			fmt.Fprintf(p.out, "   %s ...\n", text)
		}
	}()
}

func (p *progress) stop() {
	if p.halt != nil {
		p.halt()
		p.halt = nil
	}
}

func spin(out io.Writer, text string, stop <-chan struct{}) {
	const clearLine = "\r\x1b[K"
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	for i := 0; ; i++ {
		fmt.Fprintf(out, "%s %c %s", clearLine, frames[i%len(frames)], text)
		select {
		case <-stop:
			fmt.Fprint(out, clearLine)
			return
		case <-time.After(80 * time.Millisecond):
		}
	}
}
