package inputs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// File is one file of a volume.
type File struct {
	Content []byte
	Mode    fs.FileMode
}

// Files are keyed by their paths within the volume.
type Files map[string]File

// Projection restates a configMap, secret or downwardAPI volume as the projected one
// that it equals. It returns nil for a volume of any other type.
func Projection(volume *corev1.Volume) *corev1.ProjectedVolumeSource {
	only := func(mode *int32, source corev1.VolumeProjection) *corev1.ProjectedVolumeSource {
		return &corev1.ProjectedVolumeSource{DefaultMode: mode, Sources: []corev1.VolumeProjection{source}}
	}
	if v := volume.ConfigMap; v != nil {
		return only(v.DefaultMode, corev1.VolumeProjection{
			ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: v.LocalObjectReference, Items: v.Items, Optional: v.Optional},
		})
	}
	if v := volume.Secret; v != nil {
		return only(v.DefaultMode, corev1.VolumeProjection{
			Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: v.SecretName}, Items: v.Items, Optional: v.Optional},
		})
	}
	if v := volume.DownwardAPI; v != nil {
		return only(v.DefaultMode, corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: v.Items}})
	}
	return volume.Projected
}

// Files returns what one source of a projected volume holds, unless that is a token.
func (r *Reader) Files(ctx context.Context, facts Facts, source corev1.VolumeProjection, defaultMode *int32) (Files, error) {
	switch {
	case source.ConfigMap != nil:
		from := source.ConfigMap
		configMap, err := r.configMap(ctx, from.Name)
		if err != nil {
			return nil, unlessOptional(err, from.Optional)
		}
		data := map[string][]byte{}
		maps.Copy(data, configMap.BinaryData)
		for key, text := range configMap.Data {
			data[key] = []byte(text)
		}
		return choose("configmap "+from.Name, data, from.Items, from.Optional, defaultMode)
	case source.Secret != nil:
		from := source.Secret
		secret, err := r.Secret(ctx, from.Name)
		if err != nil {
			return nil, unlessOptional(err, from.Optional)
		}
		return choose("secret "+from.Name, secret.Data, from.Items, from.Optional, defaultMode)
	case source.DownwardAPI != nil:
		return facts.files(source.DownwardAPI.Items, defaultMode)
	}
	return nil, errors.New("skiff projects only configMap, secret, downwardAPI and serviceAccountToken sources")
}

// choose makes files of the keys that items name, or of all if there are none.
func choose(origin string, data map[string][]byte, items []corev1.KeyToPath, optional *bool, defaultMode *int32) (Files, error) {
	files := Files{}
	if len(items) == 0 {
		for key, content := range data {
			files[key] = File{content, Mode(nil, defaultMode)}
		}
	}
	for _, item := range items {
		if content, found := data[item.Key]; found {
			files[item.Path] = File{content, Mode(item.Mode, defaultMode)}
		} else if !ptr.Deref(optional, false) {
			return nil, fmt.Errorf("%s has no key %q", origin, item.Key)
		}
	}
	return files, nil
}

func (f Facts) files(items []corev1.DownwardAPIVolumeFile, defaultMode *int32) (Files, error) {
	files := Files{}
	for _, item := range items {
		var text string
		var err error
		if item.FieldRef != nil {
			text, err = f.field(item.FieldRef.FieldPath)
		} else if item.ResourceFieldRef != nil {
			text, err = f.resource(&f.Pod.Spec.Containers[0], item.ResourceFieldRef)
		}
		if err != nil {
			return nil, err
		}
		files[item.Path] = File{[]byte(text), Mode(item.Mode, defaultMode)}
	}
	return files, nil
}

// Mode is a file's own mode, or else its volume's.
func Mode(own, defaultMode *int32) fs.FileMode {
	return fs.FileMode(ptr.Deref(own, ptr.Deref(defaultMode, corev1.ProjectedVolumeSourceDefaultMode))).Perm()
}

// MountError words a volume's failure as people know it from `kubectl describe pod`.
func MountError(volume string, err error) error {
	return fmt.Errorf("MountVolume.SetUp failed for volume %q : %w", volume, err)
}
