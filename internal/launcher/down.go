package launcher

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/launcher/kubeconfig"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// Down stops every process and keeps the data.
func (c *Cluster) Down(ctx context.Context) error {
	return c.locked(ctx, func(spec *Spec) error {
		// The apiservers go last, so that leaders can resign through them, and the next
		// `up` has no lease to wait out.
		components := slices.DeleteFunc(slices.Clone(spec.Processes), func(p Process) bool { return p.Role == api.RoleAPIServer })
		if err := c.Stop(ctx, namesOf(components)...); err != nil {
			return err
		}
		return errors.Join(c.Stop(ctx, namesOf(spec.Role(api.RoleAPIServer))...), c.powerOff(ctx, namesOf(spec.machinery())...))
	})
}

// Delete ends every process and removes the data, even if the Spec is damaged. It takes
// the cluster out of the kubeconfigs that it was merged into, and out of those given.
// If one of those cannot be changed, the rest is still done.
func (c *Cluster) Delete(ctx context.Context, kubeconfigs ...string) error {
	defer c.Close()
	unlock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if spec, err := c.Spec(); err == nil {
		if spec.Compose {
			return errCompose
		}
		kubeconfigs = append(kubeconfigs, spec.Kubeconfigs...)
	}
	records, _ := os.ReadDir(c.runDir())
	var names []string
	for _, record := range records {
		names = append(names, strings.TrimSuffix(record.Name(), ".json"))
	}
	if err := c.powerOff(ctx, names...); err != nil {
		return err
	}
	if entries, missing := kubeconfig.New(c.Name, c.CredentialsDir(pki.Admin), nil); missing == nil {
		slices.Sort(kubeconfigs)
		for _, path := range slices.Compact(kubeconfigs) {
			err = errors.Join(err, entries.RemoveFrom(path))
		}
	}
	return errors.Join(err, os.RemoveAll(c.Dir))
}
