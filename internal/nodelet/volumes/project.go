package volumes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
)

// dataLink points to the folder with a projected volume's present files. Programs that
// reload their configuration watch for this name.
const dataLink = "..data"

// token is one of the pod's ServiceAccount tokens.
type token struct {
	text  string
	renew time.Time
}

func (s *Set) project(ctx context.Context, facts inputs.Facts, dir string, projection *corev1.ProjectedVolumeSource) error {
	all := inputs.Files{}
	for _, source := range projection.Sources {
		var files inputs.Files
		var err error
		if request := source.ServiceAccountToken; request != nil {
			var text string
			text, err = s.token(ctx, facts.Pod, path.Join(dir, request.Path), request)
			files = inputs.Files{request.Path: {Content: []byte(text), Mode: inputs.Mode(nil, projection.DefaultMode)}}
		} else {
			files, err = s.reader.Files(ctx, facts, source, projection.DefaultMode)
		}
		if err != nil {
			return err
		}
		maps.Copy(all, files)
	}
	return writeFiles(dir, all, fsGroup(facts.Pod))
}

// token asks for a new token once four fifths of the last one's life are over. Until it
// gets one, the old one is the best there is.
func (s *Set) token(ctx context.Context, pod *corev1.Pod, file string, request *corev1.ServiceAccountTokenProjection) (string, error) {
	have, now := s.tokens[file], time.Now()
	if now.Before(have.renew) {
		return have.text, nil
	}
	spec := authenticationv1.TokenRequestSpec{
		ExpirationSeconds: request.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: api.Pods.Kind, Name: pod.Name, UID: pod.UID},
	}
	if request.Audience != "" {
		spec.Audiences = []string{request.Audience}
	}
	issued, err := s.source.Token(ctx, api.Key{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}, spec)
	if err != nil {
		if have.text != "" {
			return have.text, nil
		}
		return "", fmt.Errorf("get a token: %w", err)
	}
	s.tokens[file] = token{issued.Token, now.Add(issued.ExpirationTimestamp.Sub(now) / 5 * 4)}
	return issued.Token, nil
}

// writeFiles makes files the contents of dir, all in one step. They go into a hidden folder
// named after their hash, dataLink is turned to it, and each visible name is a link through that.
func writeFiles(dir string, files inputs.Files, group *int64) error {
	hash, keep := sha256.New(), map[string]bool{dataLink: true}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		top, _, _ := strings.Cut(path.Clean(name), "/")
		if !filepath.IsLocal(name) || top == "." || strings.HasPrefix(top, "..") {
			return fmt.Errorf("%q is not a path inside the volume", name)
		}
		keep[top] = true
		fmt.Fprintf(hash, "%q %o %d %s", name, files[name].Mode, len(files[name].Content), files[name].Content)
	}
	version := fmt.Sprintf("..%x", hash.Sum(nil)[:10])

	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if present, _ := root.Readlink(dataLink); present != version {
		if err := writeVersion(root, version, files, group); err != nil {
			return err
		}
	}
	for top := range keep {
		if err := root.Symlink(path.Join(dataLink, top), top); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if name := entry.Name(); !keep[name] && name != version {
			err = errors.Join(err, root.RemoveAll(name))
		}
	}
	return err
}

func writeVersion(root *os.Root, version string, files inputs.Files, group *int64) error {
	const nextLink = dataLink + "_tmp"
	if err := errors.Join(root.RemoveAll(version), root.RemoveAll(nextLink), root.Mkdir(version, 0o755)); err != nil {
		return err
	}
	for name, file := range files {
		name = path.Join(version, name)
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o755), root.WriteFile(name, file.Content, 0o600)); err != nil {
			return err
		}
		if group != nil {
			if err := root.Chown(name, -1, int(*group)); err != nil {
				return err
			}
			file.Mode |= 0o440
		}
		if err := root.Chmod(name, file.Mode); err != nil {
			return err
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if err := root.Chmod(dir, 0o755); err != nil { // whatever the umask
				return err
			}
		}
	}
	if err := root.Symlink(version, nextLink); err != nil {
		return err
	}
	return root.Rename(nextLink, dataLink)
}
