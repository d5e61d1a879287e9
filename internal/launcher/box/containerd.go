package box

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// containerdConfig is in the format of containerd 1.6, which containerd 2 converts as it
// starts. Without restrict_oom_score_adj no pod starts where root may not lower that score.
const containerdConfig = `version = 2
root = %q
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = %q

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = %q
conf_dir = %q
`

// Containerd configures the containerd of the box whose disk is dir, and returns its command line.
func Containerd(dir string) ([]string, error) {
	path := filepath.Join(dir, "containerd.toml")
	config := fmt.Sprintf(containerdConfig, filepath.Join(dir, "containerd"), Socket, PauseImage, pluginDir(), CNIConfigDir)
	return []string{"containerd", "--config", path}, os.WriteFile(path, []byte(config), 0o600)
}

// Prime waits for a containerd that is starting, and gives it the pause image.
func Prime(ctx context.Context, socket string) error {
	for {
		if conn, err := net.Dial("unix", socket); err == nil {
			_ = conn.Close()
			return Import(ctx, socket, bytes.NewReader(pauseArchive()))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Import gives a containerd the images in an uncompressed Docker or OCI archive.
func Import(ctx context.Context, socket string, archive io.Reader) error {
	cmd := exec.CommandContext(ctx, "ctr", "--address", socket, "--namespace", "k8s.io", "images", "import", "-")
	cmd.Stdin = archive
	switch output, err := cmd.CombinedOutput(); {
	case err != nil:
		return fmt.Errorf("import the image: %w: %s", err, bytes.TrimSpace(output))
	case len(output) == 0: // ctr names each image that it unpacks
		return errors.New("the archive gives its image no name: save it by name, as in `docker save NAME:TAG`")
	}
	return nil
}
