// Package atomicfile replaces files so that a reader, or a crash, finds the old
// content or the new and never a part of either.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path. The content is on disk before it takes the name.
func Write(path string, content []byte, mode fs.FileMode) error {
	return Fill(path, mode, func(temp *os.File) error {
		_, err := temp.Write(content)
		return err
	})
}

// Fill is Write for content that fill produces. If fill fails, nothing is replaced.
func Fill(path string, mode fs.FileMode, fill func(*os.File) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	if err = errors.Join(fill(temp), temp.Chmod(mode), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
