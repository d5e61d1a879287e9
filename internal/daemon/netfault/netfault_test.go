package netfault

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// pair returns a connection that is subject to faults, and its plain other end.
func pair(t *testing.T) (ours, theirs net.Conn) {
	t.Helper()
	t.Cleanup(func() { Set(Faults{}) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if ours, err = Dial(t.Context(), listener.Addr().String()); err == nil {
		theirs, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = ours.Close(), theirs.Close() })
	return ours, theirs
}

func TestACutHoldsBytesAndTheCloseUntilItHeals(t *testing.T) {
	ours, theirs := pair(t)
	Set(Faults{Cut: []string{"them"}, Addresses: []string{theirs.LocalAddr().String()}})
	_, _ = io.WriteString(ours, "late")
	_ = ours.Close()
	_ = theirs.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	if n, err := theirs.Read(make([]byte, 9)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("%d bytes and %v crossed the cut", n, err)
	}
	Set(Faults{})
	_ = theirs.SetReadDeadline(time.Time{})
	if got, err := io.ReadAll(theirs); string(got) != "late" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestADelayAppliesEachWayAndKeepsOrder(t *testing.T) {
	const delay = 40 * time.Millisecond
	ours, theirs := pair(t)
	go func() { _, _ = io.Copy(theirs, theirs) }()
	Set(Faults{Delay: delay})
	began, echo := time.Now(), make([]byte, 3)
	for _, part := range []string{"a", "b", "c"} {
		_, _ = io.WriteString(ours, part)
	}
	if _, err := io.ReadFull(ours, echo); err != nil || string(echo) != "abc" || time.Since(began) < 2*delay {
		t.Errorf("got %q, %v after %s", echo, err, time.Since(began))
	}
}
