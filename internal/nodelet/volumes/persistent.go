package volumes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Local is the node's folder for the volumes that are said to be in api.LocalVolumeRoot.
type Local string

func (s *Set) mountClaim(ctx context.Context, pod *corev1.Pod, claim string, readOnly bool) (folder, error) {
	volume, err := s.reader.Claimed(ctx, claim)
	if err != nil {
		return folder{}, err
	}
	ready := folder{readOnly: readOnly}
	switch source := volume.Spec.PersistentVolumeSource; {
	case ptr.Deref(volume.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock:
		return ready, fmt.Errorf("persistentvolume %q is a block device, which skiff cannot mount", volume.Name)
	case s.local.folderOf(volume) != "":
		ready.path = s.local.folderOf(volume)
		err = makeFolder(ready.path, 0o777, false, nil)
	case source.HostPath != nil:
		return folder{source.HostPath.Path, readOnly}, checkHostPath(source.HostPath)
	case source.Local != nil:
		ready.path = source.Local.Path
		err = checkHostPath(&corev1.HostPathVolumeSource{Path: ready.path, Type: new(corev1.HostPathDirectory)})
	default:
		return ready, fmt.Errorf("persistentvolume %q is of a type that skiff cannot mount: it mounts only hostPath and local ones", volume.Name)
	}
	if err == nil && !readOnly {
		err = giveToGroup(ready.path, pod)
	}
	return ready, err
}

// folderOf returns where a volume of the local provisioner's is kept, or nothing for any other.
func (l Local) folderOf(volume *corev1.PersistentVolume) string {
	if at := volume.Spec.HostPath; at != nil && filepath.Dir(filepath.Clean(at.Path)) == api.LocalVolumeRoot {
		return filepath.Join(string(l), filepath.Base(filepath.Clean(at.Path)))
	}
	return ""
}

// hostPathKinds gives, for each type of hostPath, what must be there.
var hostPathKinds = map[corev1.HostPathType]struct {
	mode fs.FileMode
	name string
}{
	corev1.HostPathDirectory: {fs.ModeDir, "directory"}, corev1.HostPathDirectoryOrCreate: {fs.ModeDir, "directory"},
	corev1.HostPathFile: {0, "file"}, corev1.HostPathFileOrCreate: {0, "file"},
	corev1.HostPathSocket: {fs.ModeSocket, "socket file"}, corev1.HostPathBlockDev: {fs.ModeDevice, "block device"},
	corev1.HostPathCharDev: {fs.ModeDevice | fs.ModeCharDevice, "character device"},
}

func checkHostPath(source *corev1.HostPathVolumeSource) error {
	kind := ptr.Deref(source.Type, corev1.HostPathUnset)
	info, err := os.Stat(source.Path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && (kind == corev1.HostPathDirectoryOrCreate || kind == corev1.HostPathUnset):
		return os.MkdirAll(source.Path, 0o755)
	case missing && kind == corev1.HostPathFileOrCreate:
		return os.WriteFile(source.Path, nil, 0o644)
	case err != nil && !missing:
		return err
	case kind != corev1.HostPathUnset && (missing || info.Mode().Type() != hostPathKinds[kind].mode):
		return fmt.Errorf("hostPath type check failed: %s is not a %s", source.Path, hostPathKinds[kind].name)
	}
	return nil
}

func fsGroup(pod *corev1.Pod) *int64 {
	if security := pod.Spec.SecurityContext; security != nil {
		return security.FSGroup
	}
	return nil
}

// giveToGroup lets the pod's fsGroup write to all in dir, and own what is made there later.
func giveToGroup(dir string, pod *corev1.Pod) error {
	group := fsGroup(pod)
	if group == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	onlyOnce := ptr.Deref(pod.Spec.SecurityContext.FSGroupChangePolicy, "") == corev1.FSGroupChangeOnRootMismatch
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil && info.Mode().Type() != fs.ModeSymlink {
			mode := info.Mode() | 0o660
			if info.IsDir() {
				mode |= 0o110 | fs.ModeSetgid
			}
			if name == "." && onlyOnce && mode == info.Mode() && groupOf(info) == *group {
				return fs.SkipAll
			}
			err = errors.Join(root.Lchown(name, -1, int(*group)), root.Chmod(name, mode))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // a running container has just removed it
		}
		return err
	})
}
