package launcher

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/atomicfile"
	"github.com/skiff-k8s/skiff/internal/pki"
	"github.com/skiff-k8s/skiff/internal/snapshot"
)

// SaveSnapshot writes every acknowledged write to a file. If from names an apiserver, it
// takes whatever that one has instead, which needs no quorum.
func (c *Cluster) SaveSnapshot(ctx context.Context, path, from string) (header snapshot.Header, err error) {
	spec, err := c.Spec()
	if err != nil {
		return header, err
	}
	if spec.joined() {
		return header, errJoinedHost
	}
	if info, err := os.Stat(path); err == nil {
		if _, err := snapshot.Read(path, io.Discard); !info.Mode().IsRegular() || err != nil && info.Size() > 0 {
			return header, fmt.Errorf("%s exists, and is not a snapshot to replace: choose another name", path)
		}
	}
	source, err := snapshotSource(c.surveyMembers(ctx, spec), from)
	if err != nil {
		return header, err
	}
	member, _ := spec.Process(source)
	admin, err := c.Admin(member)
	if err != nil {
		return header, err
	}
	request := "/snapshot"
	if from != "" {
		request += "?stale"
	}
	err = atomicfile.Fill(path, 0o600, func(file *os.File) error {
		if err := admin.Stream(ctx, http.MethodGet, request, nil, file); err != nil {
			return err
		}
		header, err = snapshot.Read(file.Name(), io.Discard)
		return err
	})
	if err != nil {
		err = fmt.Errorf("save %s: %w", path, err)
	}
	return header, err
}

func snapshotSource(members []ProcessStatus, from string) (string, error) {
	var furthest ProcessStatus
	for _, member := range members {
		if member.Answered && member.Name == from || member.Ready && member.State == Running && from == "" && quorumOf(members).Held {
			return member.Name, nil
		}
		if member.Answered && member.RaftIndex >= furthest.RaftIndex {
			furthest = member
		}
	}
	switch {
	case from != "":
		return "", fmt.Errorf("%s is not an apiserver that answers", from)
	case furthest.Name == "":
		return "", errors.New("no apiserver answers: start one first")
	}
	return "", fmt.Errorf("there is no quorum: --from %s saves what the furthest member has, which may lack the last writes", furthest.Name)
}

// Restore takes the cluster back to a snapshot, whatever state its members are in, and
// brings it up. foreign allows one that was taken from another cluster.
//
// The new folders are made first, so that a bad file or a full disk changes nothing. Then
// all the old ones are set aside before any new one is put in place: if this is cut short,
// members of the two histories never run side by side, and running it again finishes it.
func (c *Cluster) Restore(ctx context.Context, path string, foreign bool, launch Launch) (header snapshot.Header, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return header, err
	}
	err = c.steering(ctx, func(spec *Spec) error {
		if header, err = c.checkSnapshot(path, foreign); err != nil {
			return err
		}
		spec.ID, spec.Restored = strings.ToLower(rand.Text()), snapshot.NextRevision(header.Revision, spec.Restored)
		if err := c.dropRemoteMembers(ctx, spec, launch); err != nil {
			return err
		}
		members := spec.Role(api.RoleAPIServer)
		staging := filepath.Join(c.Dir, "restoring")
		defer os.RemoveAll(staging)
		launch.report(false, "Unpacking the snapshot")
		if err := c.stage(ctx, spec, path, staging); err != nil {
			return err
		}
		launch.report(true, "snapshot unpacked for %s", Count(len(members), "member"))
		if err := c.Stop(context.WithoutCancel(ctx), namesOf(members)...); err != nil {
			return err
		}
		if err := c.save(spec); err != nil {
			return err
		}
		return errors.Join(c.swapIn(namesOf(members), staging), c.refreshKubeconfigs(spec))
	})
	if err != nil {
		return header, err
	}
	return header, c.Up(ctx, Options{}, launch)
}

// dropRemoteMembers leaves this host's members to found the restored store alone.
func (c *Cluster) dropRemoteMembers(ctx context.Context, spec *Spec, launch Launch) error {
	members := spec.Role(api.RoleAPIServer)
	if len(spec.local(members)) == 0 {
		return errors.New("no member runs on this host: restore into a new cluster, with --foreign")
	}
	if err := c.requireSilent(ctx, spec, members); err != nil {
		return err
	}
	spec.Processes = slices.DeleteFunc(spec.Processes, func(p Process) bool {
		dropped := p.Role == api.RoleAPIServer && spec.remote(p)
		if dropped {
			launch.report(true, "%s is left out: do not start it again, but have %s join anew", p.Name, p.Host)
		}
		return dropped
	})
	return nil
}

func (c *Cluster) checkSnapshot(path string, foreign bool) (snapshot.Header, error) {
	header, err := snapshot.Read(path, io.Discard)
	if err != nil {
		return header, err
	}
	admin, err := pki.Load(c.CredentialsDir(pki.Admin))
	if err == nil && !foreign && header.Cluster != snapshot.ClusterOf(admin.AuthorityPEM) {
		err = fmt.Errorf("%s was taken from another cluster: --foreign restores it all the same", path)
	}
	return header, err
}

// stage has the apiserver program make each member's new folder.
func (c *Cluster) stage(ctx context.Context, spec *Spec, path, staging string) error {
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	for _, member := range spec.Role(api.RoleAPIServer) {
		cmd, err := c.command(spec, member)
		if err != nil {
			return err
		}
		cmd.Args = slices.Concat(cmd.Args, []string{ // The last of a flag counts.
			"--data-dir=" + filepath.Join(staging, member.Name), "--admin-address=" + loopback(0).String(), "--log-level=error",
			"--restore=" + path, fmt.Sprint("--restore-revision=", spec.Restored),
		})
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("unpack %s for %s: %w\n%s", path, member.Name, err, LastLines(output, 10))
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// BeforeRestoreDir holds the members' folders as the last restore found them.
func (c *Cluster) BeforeRestoreDir() string { return filepath.Join(c.Dir, "before-restore") }

func (c *Cluster) swapIn(members []string, staging string) error {
	if err := errors.Join(os.MkdirAll(c.BeforeRestoreDir(), 0o700), os.MkdirAll(c.DataDir(""), 0o700)); err != nil {
		return err
	}
	for _, name := range members {
		if _, err := os.Stat(c.DataDir(name)); err != nil {
			continue
		}
		aside := filepath.Join(c.BeforeRestoreDir(), name)
		if err := errors.Join(os.RemoveAll(aside), os.Rename(c.DataDir(name), aside)); err != nil {
			return err
		}
	}
	for _, name := range members {
		if err := os.Rename(filepath.Join(staging, name), c.DataDir(name)); err != nil {
			return err
		}
	}
	return nil
}
