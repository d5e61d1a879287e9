// Package kubeconfig puts a cluster into users' kubeconfig files, and takes it out again.
//
// A file is edited as a YAML tree, not read into a struct and written back, so other
// entries keep their order, their comments and any fields that skiff does not know.
package kubeconfig

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/skiff-k8s/skiff/internal/pki"
)

// Prefix begins the name of every entry that skiff makes.
const Prefix = "skiff-"

// Context is the name of a cluster's main context, and of its user.
func Context(cluster string) string { return Prefix + cluster }

// Belongs reports whether an entry's name is one of the cluster's: its main context,
// or that of an apiserver. A cluster's name has no dot, so no two clusters share one.
func Belongs(entry, cluster string) bool {
	return entry == Context(cluster) || strings.HasPrefix(entry, Context(cluster)+".apiserver-")
}

// Server is a way into the cluster. The main one has no name.
type Server struct{ Name, Address string }

// Cluster is the entries of one cluster: a user, and for each server a context.
type Cluster struct {
	name    string
	servers []Server
	// These are in base64, as a kubeconfig has them.
	authority, certificate, key string
}

// New returns the entries for the holder of the credentials in dir.
func New(name, dir string, servers []Server) (Cluster, error) {
	c := Cluster{name: name, servers: servers}
	for file, field := range map[string]*string{pki.CAFile: &c.authority, pki.CertFile: &c.certificate, pki.KeyFile: &c.key} {
		content, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			return c, fmt.Errorf("read credentials: %w", err)
		}
		*field = base64.StdEncoding.EncodeToString(content)
	}
	return c, nil
}

// Marshal returns a kubeconfig with this cluster alone.
func (c Cluster) Marshal() ([]byte, error) { return rewrite(nil, c.merge) }

// MergeInto adds the cluster to the file at path, and selects it. The file is created
// if need be. Since it then holds a private key, only its owner may read it.
func (c Cluster) MergeInto(path string) error { return edit(path, c.merge) }

// Refresh brings the cluster's entries up to date if the file at path has them, and keeps its selection.
func (c Cluster) Refresh(path string) error {
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	return edit(path, func(root *yaml.Node) bool {
		if text(field(field(find(field(root, "clusters"), Context(c.name)), "cluster"), "certificate-authority-data")) != c.authority {
			return false
		}
		selected := text(field(root, "current-context"))
		c.merge(root)
		if !Belongs(selected, c.name) || find(field(root, "contexts"), selected) != nil {
			setText(root, "current-context", selected)
		}
		return true
	})
}

// RemoveFrom takes the cluster out of the file at path, if it is there.
func (c Cluster) RemoveFrom(path string) error {
	content, err := read(path)
	if err != nil || !strings.Contains(string(content), Context(c.name)) {
		return nil
	}
	return edit(path, c.remove)
}

func (c Cluster) merge(root *yaml.Node) (changed bool) {
	setText(root, "apiVersion", "v1")
	setText(root, "kind", "Config")
	user := Context(c.name)
	var names []string
	for _, server := range c.servers {
		name := user
		if server.Name != "" {
			name += "." + server.Name
		}
		names = append(names, name)
		*entry(root, "cluster", name) = mapping("server", "https://"+server.Address, "certificate-authority-data", c.authority)
		// A namespace that the user has chosen for the context stays.
		context := entry(root, "context", name)
		setText(context, "cluster", name)
		setText(context, "user", user)
	}
	*entry(root, "user", user) = mapping("client-certificate-data", c.certificate, "client-key-data", c.key)
	setText(root, "current-context", user)
	c.drop(root, func(name string) bool { return !slices.Contains(names, name) })
	return true
}

func (c Cluster) remove(root *yaml.Node) (changed bool) {
	// A cluster of the same name in another SKIFF_HOME may have taken the entries over.
	main := find(field(root, "clusters"), Context(c.name))
	if main != nil && text(field(field(main, "cluster"), "certificate-authority-data")) != c.authority {
		return false
	}
	if current := field(root, "current-context"); Belongs(text(current), c.name) {
		setText(root, "current-context", "")
		changed = true
	}
	return c.drop(root, func(string) bool { return true }) || changed
}

// drop removes those of the cluster's entries whose names are chosen.
func (c Cluster) drop(root *yaml.Node, chosen func(name string) bool) (changed bool) {
	for _, section := range sections {
		if list := field(root, section); list != nil {
			before := len(list.Content)
			list.Content = slices.DeleteFunc(list.Content, func(item *yaml.Node) bool {
				name := text(field(item, "name"))
				return Belongs(name, c.name) && chosen(name)
			})
			changed = changed || len(list.Content) < before
		}
	}
	return changed
}
