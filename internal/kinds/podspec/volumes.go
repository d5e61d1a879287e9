package podspec

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

func validateVolumes(list *check.Field, volumes []corev1.Volume, names *check.Seen[string]) {
	for i := range volumes {
		f, volume := list.Index(i), &volumes[i]
		f.Child("name").RequiredIs(volume.Name, check.DNSLabel)
		if volume.Name != "" && names.Again(volume.Name) {
			f.Child("name").Duplicate(volume.Name)
		}
		// Nearly every pod has one projected volume, which is spared the reflection.
		if volume.Projected == nil || volume.VolumeSource != (corev1.VolumeSource{Projected: volume.Projected}) {
			ValidateOneSource(f, &volume.VolumeSource)
		}
		validateFileVolume(f, &volume.VolumeSource)
		validateStorageVolume(f, &volume.VolumeSource)
	}
}

// sourceNames returns the names of the fields that are set among a volume's thirty or so types.
func sourceNames[S corev1.VolumeSource | corev1.PersistentVolumeSource](source *S) (names []string) {
	value := reflect.ValueOf(source).Elem()
	for i := range value.NumField() {
		if !value.Field(i).IsNil() {
			name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

// ValidateOneSource checks that a volume has exactly one type.
func ValidateOneSource[S corev1.VolumeSource | corev1.PersistentVolumeSource](f *check.Field, source *S) {
	names := sourceNames(source)
	if len(names) == 0 {
		f.Required("must specify a volume type")
		return
	}
	// Of an emptyDir and another, it is the other that Kubernetes blames.
	if i := slices.Index(names, "emptyDir"); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	for _, extra := range names[1:] {
		f.Child(extra).Forbidden("may not specify more than 1 volume type")
	}
}

// validateFileVolume checks a volume whose files the nodelet writes.
func validateFileVolume(f *check.Field, source *corev1.VolumeSource) {
	if secret, at := source.Secret, f.Child("secret"); secret != nil {
		at.Child("secretName").Present(secret.SecretName)
		validateMode(at.Child("defaultMode"), secret.DefaultMode)
		validateKeyFiles(at, secret.Items)
	}
	if configMap, at := source.ConfigMap, f.Child("configMap"); configMap != nil {
		at.Child("name").Present(configMap.Name)
		validateMode(at.Child("defaultMode"), configMap.DefaultMode)
		validateKeyFiles(at, configMap.Items)
	}
	if downward, at := source.DownwardAPI, f.Child("downwardAPI"); downward != nil {
		validateMode(at.Child("defaultMode"), downward.DefaultMode)
		validateDownwardFiles(at, downward.Items)
	}
	if source.Projected != nil {
		validateProjected(f.Child("projected"), source.Projected)
	}
}

func validateMode(f *check.Field, mode *int32) {
	if mode != nil && (*mode < 0 || *mode > 0o777) {
		f.Invalid(*mode, "must be a number between 0 and 0777 (octal), both inclusive")
	}
}

// filePath is the format of a file's place within a volume.
func filePath(path string) []string {
	if strings.HasPrefix(path, "..") {
		return []string{"must not start with '..'"}
	}
	return check.RelativePath(path)
}

func validateKeyFiles(source *check.Field, items []corev1.KeyToPath) {
	for i := range items {
		f := source.Child("items").Index(i)
		f.Child("key").Present(items[i].Key)
		f.Child("path").RequiredIs(items[i].Path, filePath)
		validateMode(f.Child("mode"), items[i].Mode)
	}
}

// validateDownwardFiles reports, as Kubernetes does, without the file's index.
func validateDownwardFiles(f *check.Field, files []corev1.DownwardAPIVolumeFile) {
	for i := range files {
		file := &files[i]
		f.Child("path").RequiredIs(file.Path, filePath)
		validateMode(f.Child("mode"), file.Mode)
		validateFieldRef(f.Child("fieldRef"), file.FieldRef, fileFields)
		validateResourceRef(f.Child("resourceFieldRef"), file.ResourceFieldRef)
		switch {
		case file.FieldRef == nil && file.ResourceFieldRef == nil:
			f.Required("one of fieldRef and resourceFieldRef is required")
		case file.FieldRef != nil && file.ResourceFieldRef != nil:
			f.Invalid(file.Path, "cannot have both fieldRef and resourceFieldRef")
		case file.ResourceFieldRef != nil:
			f.Child("resourceFieldRef").Child("containerName").Present(file.ResourceFieldRef.ContainerName)
		}
	}
}

func validateProjected(f *check.Field, projected *corev1.ProjectedVolumeSource) {
	validateMode(f.Child("defaultMode"), projected.DefaultMode)
	var paths check.Seen[string]
	write := func(path string) {
		if path != "" && paths.Again(path) {
			f.Invalid(path, "conflicting duplicate paths")
		}
	}
	keyed := func(at *check.Field, name string, items []corev1.KeyToPath) {
		at.Child("name").Present(name)
		validateKeyFiles(at, items)
		for _, item := range items {
			write(item.Path)
		}
	}
	for i, source := range projected.Sources {
		at := f.Child("sources").Index(i)
		if check.Count(source.Secret != nil, source.ConfigMap != nil, source.DownwardAPI != nil, source.ServiceAccountToken != nil) > 1 {
			at.Forbidden("may not specify more than 1 volume type per source")
		}
		if source.Secret != nil {
			keyed(at.Child("secret"), source.Secret.Name, source.Secret.Items)
		}
		if source.ConfigMap != nil {
			keyed(at.Child("configMap"), source.ConfigMap.Name, source.ConfigMap.Items)
		}
		if source.DownwardAPI != nil {
			validateDownwardFiles(at.Child("downwardAPI"), source.DownwardAPI.Items)
			for _, item := range source.DownwardAPI.Items {
				write(item.Path)
			}
		}
		if token := source.ServiceAccountToken; token != nil {
			check.Between(at.Child("serviceAccountToken").Child("expirationSeconds"), token.ExpirationSeconds, 600, 1<<32)
			f.Child("path").RequiredIs(token.Path, filePath)
		}
	}
}

// validateStorageVolume checks a volume whose files are kept elsewhere.
func validateStorageVolume(f *check.Field, source *corev1.VolumeSource) {
	ValidateHostPath(f.Child("hostPath"), source.HostPath)
	ValidateNFS(f.Child("nfs"), source.NFS)
	if source.EmptyDir != nil && source.EmptyDir.SizeLimit != nil && source.EmptyDir.SizeLimit.Sign() < 0 {
		f.Child("emptyDir").Child("sizeLimit").Forbidden("must not be negative")
	}
	if source.PersistentVolumeClaim != nil {
		f.Child("persistentVolumeClaim").Child("claimName").Present(source.PersistentVolumeClaim.ClaimName)
	}
	if source.CSI != nil {
		f.Child("csi").Child("driver").Present(source.CSI.Driver)
	}
	if source.RBD != nil {
		ValidateRBD(f.Child("rbd"), source.RBD.CephMonitors, source.RBD.RBDImage)
	}
	if source.Ephemeral != nil {
		if at, template := f.Child("ephemeral").Child("volumeClaimTemplate"), source.Ephemeral.VolumeClaimTemplate; template == nil {
			at.Required("")
		} else {
			ValidateClaim(at.Child("spec"), &template.Spec)
		}
	}
}

// ValidateHostPath checks a node's directory, if there is one, in a pod or in a PersistentVolume.
func ValidateHostPath(f *check.Field, source *corev1.HostPathVolumeSource) {
	if source == nil {
		return
	}
	f.Child("path").RequiredIs(source.Path, check.NoBacksteps)
	check.OptionalOneOf(f.Child("type"), source.Type, corev1.HostPathUnset, corev1.HostPathBlockDev, corev1.HostPathCharDev,
		corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate, corev1.HostPathFile, corev1.HostPathFileOrCreate, corev1.HostPathSocket)
}

// ValidateNFS is ValidateHostPath for an NFS export.
func ValidateNFS(f *check.Field, source *corev1.NFSVolumeSource) {
	if source == nil {
		return
	}
	f.Child("server").Present(source.Server)
	if f.Child("path").Present(source.Path) && !strings.HasPrefix(source.Path, "/") {
		f.Child("path").Invalid(source.Path, "must be an absolute path")
	}
}

// ValidateRBD checks a Ceph block device, in a pod or in a PersistentVolume.
func ValidateRBD(f *check.Field, monitors []string, image string) {
	if len(monitors) == 0 {
		f.Child("monitors").Required("")
	}
	f.Child("image").Present(image)
}

// ValidateClaim checks the spec of a PersistentVolumeClaim, or of a template for one.
func ValidateClaim(f *check.Field, spec *corev1.PersistentVolumeClaimSpec) {
	ValidateAccess(f, spec.AccessModes, spec.VolumeMode)
	f.Child("selector").Selector(spec.Selector)
	at := f.Child("resources").Key(string(corev1.ResourceStorage))
	if size, given := spec.Resources.Requests[corev1.ResourceStorage]; given {
		at.Positive(&size)
	} else {
		at.Required("")
	}
	if spec.StorageClassName != nil {
		f.Child("storageClassName").OptionalIs(*spec.StorageClassName, check.DNSSubdomain)
	}
}

// ValidateAccess checks how a volume, or the one that a claim asks for, is to be used.
func ValidateAccess(spec *check.Field, modes []corev1.PersistentVolumeAccessMode, volumeMode *corev1.PersistentVolumeMode) {
	f := spec.Child("accessModes")
	if len(modes) == 0 {
		f.Required("at least 1 access mode is required")
	}
	for _, mode := range modes {
		check.OneOf(f, mode, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
	}
	if len(modes) > 1 && slices.Contains(modes, corev1.ReadWriteOncePod) {
		f.Forbidden("may not use ReadWriteOncePod with other access modes")
	}
	check.OptionalOneOf(spec.Child("volumeMode"), volumeMode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
}
