package skifftest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// EnvPrograms is the environment variable that names the folder with skiff's five programs.
const EnvPrograms = "SKIFF_BIN"

const module = "github.com/skiff-k8s/skiff"

// Programs returns the folder with the programs that clusters run.
func Programs() (string, error) {
	if dir := os.Getenv(EnvPrograms); dir != "" {
		return filepath.Abs(dir)
	}
	if skiff, err := exec.LookPath("skiff"); err == nil {
		skiff, err = filepath.EvalSymlinks(skiff)
		return filepath.Dir(skiff), err
	}
	return Build()
}

// Build builds the programs from the version of this module that the test uses, once a
// process, and returns their folder. It is kept, so a later run links only what has changed.
func Build() (string, error) { return buildOnce() }

var buildOnce = sync.OnceValues(func() (string, error) {
	listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("find the source of %s (or set %s): %w", module, EnvPrograms, err)
	}
	source := strings.TrimSpace(string(listed))
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a folder to build in (or set %s): %w", EnvPrograms, err)
	}
	dir := filepath.Join(cache, "skiff", fmt.Sprintf("programs-%.6x", sha256.Sum256([]byte(source))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// `go test` runs several packages at once, and each may come here.
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", dir+"/", "./cmd/...")
	build.Dir, build.Env = source, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build skiff's programs: %w\n%s", err, output)
	}
	return dir, nil
})
