package images

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestLoginsGoOnlyToTheirRegistry(t *testing.T) {
	secret := &corev1.Secret{Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(`{"auths": {
		"https://index.docker.io/v1/": {"username": "hub"}, "r.test": {"username": "all"}, "r.test/team": {"username": "team"},
		"r.test:5000": {"username": "port"}, "*.wild.test": {"username": "wild"}}}`)}}
	for image, want := range map[string]string{
		"nginx": "hub", "someone/app:1": "hub", "r.test/team/app": "team all", "r.test/teammate": "all", "r.test:5000/app": "port",
		"a.wild.test/app": "wild", "a.b.wild.test/app": "", "r.test.other.test/app": "", "localhost/app": "",
	} {
		logins, err := Logins(secret, image)
		var users []string
		for _, login := range logins {
			users = append(users, login.Username)
		}
		if got := strings.Join(users, " "); got != want || err != nil {
			t.Errorf("%s: got %q (%v), want %q", image, got, err, want)
		}
	}
}
