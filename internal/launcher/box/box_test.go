package box

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestHierarchies(t *testing.T) {
	for _, test := range []struct {
		own, want string
		onlyV2    bool
	}{
		{"0::/user.slice/session-1.scope\n", "[{ ~ ~}]", true},
		{"9:name=systemd:/a\n2:cpu,cpuacct:/\n0::/a:b\n", "[{name=systemd ~/systemd ~/systemd/a} {cpu,cpuacct ~/cpu,cpuacct ~/cpu,cpuacct} { ~/unified ~/unified/a:b}]", false},
	} {
		if got := strings.ReplaceAll(fmt.Sprint(hierarchies(test.own, test.onlyV2)), cgroupRoot, "~"); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}

func TestCheckNamesEachPackage(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	want := "apt-get install .*some-package"
	if runtime.GOOS != "linux" {
		want = "needs Linux"
	}
	err := Check(t.TempDir(), Need{"some-program", "some-package"})
	if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}

func TestPauseSleepsAndIgnoresChildren(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it is a Linux program")
	}
	path := filepath.Join(t.TempDir(), "pause")
	if err := os.WriteFile(path, pauseProgram(), 0o700); err != nil {
		t.Fatal(err)
	}
	pause := exec.Command(path)
	if err := pause.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = pause.Process.Kill(), pause.Wait() }()
	asleep := regexp.MustCompile(`(?s)State:\tS.*SigIgn:\t\w{11}[13579bdf]`) // SIGCHLD is bit 16
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pause.Process.Pid))
		if asleep.Match(status) {
			return
		} else if time.Since(began) > 30*time.Second {
			t.Fatalf("got:\n%s", status)
		}
	}
}
