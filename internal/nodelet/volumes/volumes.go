// Package volumes gives a real pod its volumes, as folders on the node.
//
// No key, path or link may lead outside a volume's folder. The paths of projected files
// come from the spec, and are written through an os.Root (project.go). A subPath may
// cross links that a container has made and can change at any moment, so the kernel
// resolves it beneath the volume, and what it found is pinned by a bind mount
// (mount_linux.go). TestPathsStayInsideTheVolume and TestSubPathCannotLeaveItsVolume guard this.
package volumes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
)

// Set is the volumes of one pod. It is safe for concurrent use.
type Set struct {
	dir    string
	local  Local
	source inputs.Source
	reader *inputs.Reader

	mu      sync.Mutex
	mounted map[string]folder
	tokens  map[string]token
}

// folder is a volume that is ready for use.
type folder struct {
	path     string
	readOnly bool
}

// NewSet returns a pod's volumes, which live in dir. What an earlier nodelet left there is kept.
func NewSet(dir string, local Local, source inputs.Source, reader *inputs.Reader) *Set {
	return &Set{dir: dir, local: local, source: source, reader: reader, mounted: map[string]folder{}, tokens: map[string]token{}}
}

// Mount makes ready each volume that is not yet, and that some container uses.
func (s *Set) Mount(ctx context.Context, facts inputs.Facts) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	used := map[string]bool{}
	for _, containers := range [][]corev1.Container{facts.Pod.Spec.InitContainers, facts.Pod.Spec.Containers} {
		for i := range containers {
			for _, mount := range containers[i].VolumeMounts {
				used[mount.Name] = true
			}
		}
	}
	for i := range facts.Pod.Spec.Volumes {
		volume := &facts.Pod.Spec.Volumes[i]
		if _, done := s.mounted[volume.Name]; done || !used[volume.Name] {
			continue
		}
		ready, err := s.mount(ctx, facts, volume)
		if err != nil {
			return inputs.MountError(volume.Name, err)
		}
		s.mounted[volume.Name] = ready
	}
	return nil
}

func (s *Set) mount(ctx context.Context, facts inputs.Facts, volume *corev1.Volume) (folder, error) {
	pod, own := facts.Pod, filepath.Join(s.dir, "volumes", volume.Name)
	switch projection := inputs.Projection(volume); {
	case projection != nil:
		// Secrets and tokens stay off the disk.
		if err := makeFolder(own, 0o755, volume.Secret != nil || volume.Projected != nil, nil); err != nil {
			return folder{}, err
		}
		return folder{own, true}, s.project(ctx, facts, own, projection)
	case volume.EmptyDir != nil:
		medium := volume.EmptyDir.Medium
		if medium != corev1.StorageMediumDefault && medium != corev1.StorageMediumMemory {
			return folder{}, fmt.Errorf("skiff cannot make an emptyDir of medium %s", medium)
		}
		if err := makeFolder(own, 0o777, medium == corev1.StorageMediumMemory, volume.EmptyDir.SizeLimit); err != nil {
			return folder{}, err
		}
		return folder{path: own}, giveToGroup(own, pod)
	case volume.HostPath != nil:
		return folder{path: volume.HostPath.Path}, checkHostPath(volume.HostPath)
	case volume.PersistentVolumeClaim != nil:
		return s.mountClaim(ctx, pod, volume.PersistentVolumeClaim.ClaimName, volume.PersistentVolumeClaim.ReadOnly)
	case volume.Ephemeral != nil:
		return s.mountClaim(ctx, pod, pod.Name+"-"+volume.Name, false)
	}
	return folder{}, errors.New("skiff mounts only emptyDir, hostPath, configMap, secret, downwardAPI, projected, ephemeral and persistentVolumeClaim volumes")
}

// makeFolder keeps a folder that is there already, with all that it holds.
func makeFolder(path string, mode fs.FileMode, inMemory bool, limit *resource.Quantity) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	err := os.Mkdir(path, mode)
	if err == nil {
		err = os.Chmod(path, mode) // whatever the umask
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if !inMemory {
		return nil
	}
	options := fmt.Sprintf("mode=%o", mode)
	if limit != nil && limit.Sign() > 0 {
		options += ",size=" + strconv.FormatInt(limit.Value(), 10)
	}
	return mountMemory(path, options)
}

// Path returns what to bind into a container for the index-th of its mounts, and
// whether that must be read-only. subPath is the mount's, with its variables expanded.
func (s *Set) Path(container string, index int, mount *corev1.VolumeMount, subPath string) (path string, readOnly bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	volume, ready := s.mounted[mount.Name]
	if !ready {
		return "", false, fmt.Errorf("volume %q is not mounted", mount.Name)
	}
	if path = volume.path; subPath != "" {
		path = filepath.Join(s.dir, "subpaths", container, strconv.Itoa(index))
		if err := pinSubPath(volume.path, subPath, path); err != nil {
			return "", false, fmt.Errorf("subPath %q of volume %q: %w", subPath, mount.Name, err)
		}
	}
	return path, volume.readOnly || mount.ReadOnly, nil
}

func pinSubPath(volume, subPath, at string) error {
	if !filepath.IsLocal(subPath) {
		return errors.New("it must be a relative path that stays inside the volume")
	}
	root, err := os.OpenRoot(volume)
	if err != nil {
		return err
	}
	defer root.Close()
	// A missing subPath is made a folder, as open to others as the volume itself.
	if _, err := root.Lstat(subPath); errors.Is(err, fs.ErrNotExist) {
		top, err := root.Stat(".")
		if err != nil {
			return err
		}
		if err := root.MkdirAll(subPath, top.Mode().Perm()); err != nil {
			return err
		}
		if err := root.Chmod(subPath, top.Mode()&(fs.ModePerm|fs.ModeSetgid)); err != nil {
			return err
		}
	}
	if err := remove(at); err != nil {
		return err
	}
	return bindBeneath(volume, subPath, at)
}

// Refresh brings the projected volumes up to date. A volume whose source has gone keeps its files.
func (s *Set) Refresh(ctx context.Context, facts inputs.Facts) (problem error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range facts.Pod.Spec.Volumes {
		volume := &facts.Pod.Spec.Volumes[i]
		if ready, projection := s.mounted[volume.Name], inputs.Projection(volume); ready.path != "" && projection != nil {
			if err := s.project(ctx, facts, ready.path, projection); err != nil {
				problem = inputs.MountError(volume.Name, err)
			}
		}
	}
	return problem
}

// Overfull says which of a pod's emptyDir volumes is past its sizeLimit, if any is.
func (s *Set) Overfull(pod *corev1.Pod) error {
	for i := range pod.Spec.Volumes {
		name, emptyDir := pod.Spec.Volumes[i].Name, pod.Spec.Volumes[i].EmptyDir
		if emptyDir == nil || emptyDir.SizeLimit == nil || emptyDir.SizeLimit.IsZero() {
			continue
		}
		var size int64
		_ = filepath.WalkDir(filepath.Join(s.dir, "volumes", name), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if info, err := entry.Info(); err == nil {
					size += info.Size()
				}
			}
			return nil // files come and go under a running container
		})
		if emptyDir.SizeLimit.CmpInt64(size) < 0 {
			return fmt.Errorf("usage of emptyDir volume %q exceeds the limit %q", name, emptyDir.SizeLimit)
		}
	}
	return nil
}

// Remove unmounts and deletes the volumes that end with the pod.
func (s *Set) Remove() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.mounted)
	return errors.Join(remove(filepath.Join(s.dir, "subpaths")), remove(filepath.Join(s.dir, "volumes")))
}

// remove deletes nothing until all beneath path is unmounted: a bind mount that stayed
// would lead into a volume that outlives the pod.
func remove(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := unmountBeneath(path); err != nil {
		return err
	}
	return os.RemoveAll(path)
}
