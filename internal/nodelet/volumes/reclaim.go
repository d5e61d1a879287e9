package volumes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
)

// Reclaim deletes the folders of node's volumes that await it, and then lets those volumes go.
//
// A volume that is gone cannot say what its policy was, and one that the node remembers
// may have changed since. So a folder is deleted only on the word of a volume that still
// exists, in a linearizable list made just before. A finalizer keeps the volume until
// then, however long the node is away. TestFolderGoesOnlyOnItsVolumesWord guards this.
func (l Local) Reclaim(ctx context.Context, source inputs.Source, node string) (problems error) {
	tried := map[string]bool{}
	for {
		// Deleting a folder can take long, so each gets a list of its own.
		volumes, err := source.Volumes(ctx)
		if err != nil {
			return errors.Join(problems, err)
		}
		i := slices.IndexFunc(volumes, func(v *corev1.PersistentVolume) bool {
			return storagefacts.AwaitsWipe(v) && storagefacts.NodeOf(v) == node && !tried[v.Name]
		})
		if i < 0 {
			return problems
		}
		due, path := volumes[i], l.folderOf(volumes[i])
		tried[due.Name] = true
		// An administrator may have made another volume of the same folder.
		shares := func(v *corev1.PersistentVolume) bool { return l.folderOf(v) == path && !storagefacts.AwaitsWipe(v) }
		if path != "" && !slices.ContainsFunc(volumes, shares) {
			err = remove(path)
		}
		if err == nil {
			err = source.UpdateVolume(ctx, storagefacts.Wiped(due))
		}
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("volume %s: %w", due.Name, err))
		}
	}
}
