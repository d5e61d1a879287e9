package kinds

import (
	"bytes"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

var _ = define(api.Secrets, Rules[*corev1.Secret]{
	Default:  defaultSecret,
	Validate: checked(validateSecret),
	Fields:   map[string]func(*corev1.Secret) string{"type": secretType},
	Columns: columns(
		text("Type", "What the secret is for.", secretType),
		number("Data", "How many keys it has.", func(secret *corev1.Secret) int { return len(secret.Data) }),
	),
})

func secretType(secret *corev1.Secret) string { return string(secret.Type) }

func defaultSecret(secret *corev1.Secret) {
	fill.Zero(&secret.Type, corev1.SecretTypeOpaque)
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

func validateSecret(root *check.Field, secret, old *corev1.Secret) {
	data := root.Child("data")
	data.MaxBytes(validateData(data, secret.Data), corev1.MaxSecretSize)
	validateSecretKeys(root, secret)
	if old == nil {
		return
	}
	immutable(root.Child("type"), secret.Type, old.Type)
	if ptr.Deref(old.Immutable, false) {
		frozen(root.Child("immutable"), ptr.Deref(secret.Immutable, false))
		frozen(data, maps.EqualFunc(secret.Data, old.Data, bytes.Equal))
	}
}

// validateSecretKeys checks that a secret has what its type calls for. It never shows a value.
func validateSecretKeys(root *check.Field, secret *corev1.Secret) {
	data := root.Child("data")
	has := func(key string) bool { _, found := secret.Data[key]; return found }
	require := func(key string) bool {
		if !has(key) {
			data.Key(key).Required("")
		}
		return has(key)
	}
	requireJSON := func(key string) {
		var object map[string]json.RawMessage
		if require(key) && json.Unmarshal(secret.Data[key], &object) != nil {
			data.Key(key).Invalid("<secret contents redacted>", "must be a JSON object")
		}
	}
	switch secret.Type {
	case corev1.SecretTypeServiceAccountToken:
		root.Child("metadata").Child("annotations").Key(corev1.ServiceAccountNameKey).Present(secret.Annotations[corev1.ServiceAccountNameKey])
	case corev1.SecretTypeDockercfg:
		requireJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		requireJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		if !has(corev1.BasicAuthUsernameKey) && !has(corev1.BasicAuthPasswordKey) {
			require(corev1.BasicAuthUsernameKey)
			require(corev1.BasicAuthPasswordKey)
		}
	case corev1.SecretTypeSSHAuth:
		data.Key(corev1.SSHAuthPrivateKey).Present(string(secret.Data[corev1.SSHAuthPrivateKey]))
	case corev1.SecretTypeTLS:
		require(corev1.TLSCertKey)
		require(corev1.TLSPrivateKeyKey)
	}
}
