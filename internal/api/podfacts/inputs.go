package podfacts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Inputs returns the names of the Secrets and ConfigMaps that a pod reads, with repeats.
func Inputs(spec *corev1.PodSpec) (secrets, configMaps []string) {
	for _, pull := range spec.ImagePullSecrets {
		secrets = append(secrets, pull.Name)
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, source := range container.EnvFrom {
			if source.SecretRef != nil {
				secrets = append(secrets, source.SecretRef.Name)
			}
			if source.ConfigMapRef != nil {
				configMaps = append(configMaps, source.ConfigMapRef.Name)
			}
		}
		for _, env := range container.Env {
			if from := env.ValueFrom; from != nil && from.SecretKeyRef != nil {
				secrets = append(secrets, from.SecretKeyRef.Name)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				configMaps = append(configMaps, from.ConfigMapKeyRef.Name)
			}
		}
	}
	for _, volume := range spec.Volumes {
		switch {
		case volume.Secret != nil:
			secrets = append(secrets, volume.Secret.SecretName)
		case volume.ConfigMap != nil:
			configMaps = append(configMaps, volume.ConfigMap.Name)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if source.Secret != nil {
					secrets = append(secrets, source.Secret.Name)
				} else if source.ConfigMap != nil {
					configMaps = append(configMaps, source.ConfigMap.Name)
				}
			}
		}
	}
	return secrets, configMaps
}
