package images

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Login is one entry of a Docker configuration file.
type Login struct {
	Username, Password string
	// Auth is "USER:PASSWORD" in base64.
	Auth          string
	IdentityToken string
}

// Logins returns those in a pull secret that apply to image, the most particular first.
func Logins(secret *corev1.Secret, image string) (logins []Login, err error) {
	var file struct{ Auths map[string]Login }
	switch secret.Type {
	case corev1.SecretTypeDockerConfigJson:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &file)
	case corev1.SecretTypeDockercfg:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &file.Auths)
	default:
		return nil, errors.New("it is not of type " + string(corev1.SecretTypeDockerConfigJson))
	}
	if err != nil {
		return nil, errors.New("it does not hold a Docker configuration") // the decoder's words could quote a password
	}
	scopes := slices.SortedFunc(maps.Keys(file.Auths), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	for _, scope := range scopes {
		if covers(scope, FullName(image)) {
			logins = append(logins, file.Auths[scope])
		}
	}
	return logins, nil
}

// covers reports whether a scope such as "https://*.example.com/team" takes in an image.
// A star stands for one label of the host name.
func covers(scope, image string) bool {
	scope = strings.TrimPrefix(strings.TrimPrefix(scope, "https://"), "http://")
	host, folder, _ := strings.Cut(strings.TrimSuffix(scope, "/"), "/")
	if folder == "v1" || folder == "v2" {
		folder = ""
	}
	if host == "index."+defaultRegistry {
		host = defaultRegistry
	}
	registry, repository, _ := strings.Cut(image, "/")
	sameHost, _ := path.Match(strings.ReplaceAll(host, ".", "/"), strings.ReplaceAll(registry, ".", "/"))
	rest, within := strings.CutPrefix(repository, folder)
	return sameHost && within && (folder == "" || rest == "" || strings.ContainsAny(rest[:1], "/:@"))
}
