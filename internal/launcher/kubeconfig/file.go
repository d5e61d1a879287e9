package kubeconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

	"github.com/skiff-k8s/skiff/internal/atomicfile"
)

// lockPatience is how long to wait for another program that is changing a kubeconfig.
const lockPatience = 5 * time.Second

// UserFiles lists the files that kubectl reads: those in $KUBECONFIG, or ~/.kube/config.
func UserFiles() (paths []string) {
	for _, path := range filepath.SplitList(os.Getenv("KUBECONFIG")) {
		if absolute, err := filepath.Abs(path); err == nil && path != "" {
			paths = append(paths, absolute)
		}
	}
	if home, err := os.UserHomeDir(); err == nil && len(paths) == 0 {
		paths = []string{filepath.Join(home, ".kube", "config")}
	}
	return paths
}

// Choose picks the file to merge into, and checks that it can be done. That is the first
// one that exists, since kubectl lets it override the later ones, or else the first.
// It returns "" if there are only devices, as with KUBECONFIG=/dev/null.
func Choose(paths []string) (string, error) {
	var absent string
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			if absent == "" {
				absent = path
			}
		case err != nil:
			return "", cannotUse(path, err)
		case info.Mode()&fs.ModeDevice == 0:
			content, err := read(path)
			if err == nil {
				_, err = parse(content)
			}
			if err == nil {
				err = unix.Access(path, unix.W_OK)
			}
			return path, cannotUse(path, err)
		}
	}
	return absent, nil
}

func cannotUse(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot change the kubeconfig %s: %w", path, err)
}

// read returns nothing for a file that does not exist.
func read(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a file")
	}
	return os.ReadFile(path)
}

func edit(path string, change func(root *yaml.Node) bool) (err error) {
	defer func() { err = cannotUse(path, err) }()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	unlock, err := lock(path)
	if err != nil {
		return err
	}
	defer unlock()
	before, err := read(path)
	if err != nil {
		return err
	}
	after, err := rewrite(before, change)
	if err != nil || after == nil || bytes.Equal(before, after) {
		return err
	}
	return replace(path, after)
}

// replace writes through a symbolic link, and keeps the owner when root is the writer.
func replace(path string, content []byte) error {
	// Creating the file first gives a dangling link something to point at.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	if err := atomicfile.Write(path, content, 0o600); err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return os.Chown(path, int(owner.Uid), int(owner.Gid))
}

// lock takes the lock that kubectl takes: it creates PATH.lock.
func lock(path string) (unlock func(), err error) {
	path += ".lock"
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(5 * time.Millisecond) {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
		switch {
		case err == nil:
			return func() { _ = os.Remove(path) }, file.Close()
		case !errors.Is(err, fs.ErrExist):
			return nil, err
		case time.Now().After(deadline):
			return nil, fmt.Errorf("it is locked: if no other program is changing it, remove %s", path)
		}
	}
}
