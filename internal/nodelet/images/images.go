// Package images knows how images are named.
package images

import "strings"

const defaultRegistry = "docker.io"

// FullName spells out the registry and tag that a name leaves unsaid:
// "nginx" is "docker.io/library/nginx:latest".
func FullName(name string) string {
	registry, path, found := strings.Cut(name, "/")
	if !found || !strings.ContainsAny(registry, ".:") && registry != "localhost" {
		registry, path = defaultRegistry, name
	}
	if registry == "index."+defaultRegistry {
		registry = defaultRegistry
	}
	if registry == defaultRegistry && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	if !strings.Contains(path, ":") {
		path += ":latest"
	}
	return registry + "/" + path
}
