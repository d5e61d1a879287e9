package volumes

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
)

type volumeList struct {
	inputs.Source
	volumes  []*corev1.PersistentVolume
	err      error
	released []string
	// afterUpdate is what else happens in the cluster meanwhile.
	afterUpdate func()
}

func (l *volumeList) Volumes(context.Context) (copies []*corev1.PersistentVolume, _ error) {
	for _, v := range l.volumes {
		copies = append(copies, v.DeepCopy())
	}
	return copies, l.err
}

func (l *volumeList) UpdateVolume(_ context.Context, v *corev1.PersistentVolume) error {
	if !slices.Contains(v.Finalizers, api.FinalizerLocalFolder) {
		l.released = append(l.released, v.Name)
	}
	if l.afterUpdate != nil {
		l.afterUpdate()
	}
	return nil
}

func volumeOn(node, name string) *corev1.PersistentVolume {
	v := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{api.FinalizerLocalFolder}}}
	v.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	v.Spec.HostPath = &corev1.HostPathVolumeSource{Path: path.Join(api.LocalVolumeRoot, name)}
	v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}}
	return v
}

func TestFolderGoesOnlyOnItsVolumesWord(t *testing.T) {
	deleted := func(v *corev1.PersistentVolume) *corev1.PersistentVolume {
		v.DeletionTimestamp = new(metav1.Now())
		return v
	}
	retain := func(v *corev1.PersistentVolume) {
		v.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	}
	for name, c := range map[string]struct {
		change         func(l *volumeList, v *corev1.PersistentVolume)
		kept, released bool
	}{
		"deleted":                     {func(_ *volumeList, v *corev1.PersistentVolume) { deleted(v) }, false, true},
		"not deleted":                 {func(*volumeList, *corev1.PersistentVolume) {}, true, false},
		"retained and deleted":        {func(_ *volumeList, v *corev1.PersistentVolume) { retain(deleted(v)) }, true, false},
		"gone since it was last seen": {func(l *volumeList, _ *corev1.PersistentVolume) { l.volumes = nil }, true, false},
		"still held by a claim": {func(_ *volumeList, v *corev1.PersistentVolume) {
			deleted(v).Finalizers = append(v.Finalizers, api.FinalizerVolumeProtection)
		}, true, false},
		"another node's": {func(l *volumeList, _ *corev1.PersistentVolume) { l.volumes[0] = deleted(volumeOn("there", "data")) }, true, false},
		"the list fails": {func(l *volumeList, v *corev1.PersistentVolume) { deleted(v); l.err = errors.New("no quorum") }, true, false},
		"another volume has the folder": {func(l *volumeList, v *corev1.PersistentVolume) {
			twin := v.DeepCopy()
			twin.Name, l.volumes = "twin", append(l.volumes, twin)
			deleted(v)
		}, true, true},
		"retained while another is wiped": {func(l *volumeList, v *corev1.PersistentVolume) {
			l.volumes, l.afterUpdate = []*corev1.PersistentVolume{deleted(volumeOn("here", "first")), deleted(v)}, func() { retain(v) }
		}, true, false},
	} {
		local, v := Local(t.TempDir()), volumeOn("here", "data")
		folder, list := local.folderOf(v), &volumeList{volumes: []*corev1.PersistentVolume{v}}
		if err := errors.Join(os.Mkdir(folder, 0o700), local.Reclaim(t.Context(), list, "here")); err != nil {
			t.Fatal(err)
		}
		c.change(list, v)
		if err := local.Reclaim(t.Context(), list, "here"); !errors.Is(err, list.err) {
			t.Errorf("%s: %v", name, err)
		}
		_, err := os.Stat(folder)
		if kept, released := err == nil, slices.Contains(list.released, "data"); kept != c.kept || released != c.released {
			t.Errorf("%s: folder kept %t, volume released %t; want %t, %t", name, kept, released, c.kept, c.released)
		}
	}
}
