package launcher

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// maxLogSize is the size past which a log is set aside when its process next starts.
const maxLogSize = 32 << 20

// LogPath is the file with all that the named process has printed, over all its runs.
func (c *Cluster) LogPath(name string) string { return filepath.Join(c.Dir, "logs", name+".log") }

func (c *Cluster) openLog(name string) (log *os.File, size int64, err error) {
	path := c.LogPath(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, 0, err
	}
	if info, err := os.Stat(path); err == nil {
		if size = info.Size(); size > maxLogSize && os.Rename(path, path+".old") == nil {
			size = 0
		}
	}
	log, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return log, size, err
}

// LastLines returns the end of text, from the start of its last n lines.
func LastLines(text []byte, n int) []byte {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
	}
	return text[start:]
}

// withLog adds to err what the latest run of the named process printed last.
func (c *Cluster) withLog(name string, err error) error {
	log, openErr := os.Open(c.LogPath(name))
	if openErr != nil {
		return err
	}
	defer log.Close()
	output, _ := io.ReadAll(io.NewSectionReader(log, c.incarnation(name).LogOffset, maxLogSize))
	// A crash names its cause first, and then lists every goroutine.
	output, _, _ = bytes.Cut(output, []byte("\n\ngoroutine "))
	tail := strings.TrimSpace(string(LastLines(output, 8)))
	if tail == "" {
		return err
	}
	return fmt.Errorf("%w. Its log ends:\n    %s", err, strings.ReplaceAll(tail, "\n", "\n    "))
}
