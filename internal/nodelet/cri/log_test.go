package cri

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

func TestFollowingALogAcrossRotations(t *testing.T) {
	const stamp = "2030-01-01T00:00:00.5Z stdout "
	path, ended := filepath.Join(t.TempDir(), logName), make(chan struct{})
	write := func(text string) {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		_, _ = file.WriteString(text)
	}
	rotate := func() { _ = os.Rename(path, path+rotated) }
	write(stamp + "F old\n")
	rotate()
	write(stamp + "P ha\nrubbish\n" + stamp + "F l")
	// Each of these happens when the reader has caught up.
	moves := []func(){
		func() { write("f\n" + stamp + "F \n"); rotate() },
		func() { write(stamp + "F one\n") },
		func() { rotate(); write(stamp + "F two\n"); rotate(); write(stamp + "F three\n") },
		func() { write(stamp + "F last\n"); close(ended) },
	}
	got := ""
	err := readLog(t.Context(), path, ended, func(line lifecycle.Line) error {
		if got += string(line.Text); line.Text == nil && len(moves) > 0 {
			moves[0]()
			moves = moves[1:]
		}
		return nil
	})
	if want := "old\nhalf\n\none\ntwo\nthree\nlast\n"; got != want || err != nil {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}
