package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/launcher"
)

func (a *app) loadCommand() *cobra.Command {
	return family("load", "Put an image on every real node", &cobra.Command{
		Use:   "image ARCHIVE|NAME...",
		Short: "Put an image archive, or an image of the local Docker, on every real node",
		Long: `An ARCHIVE is a tar file as ` + "`docker save`" + ` writes it, or an OCI one, and may be gzipped.
Anything that is not a file is taken for the NAME of an image in the local Docker.

A pod whose image has the tag latest, or none, pulls it even so, unless its imagePullPolicy says otherwise.`,
		Example: "  skiff load image app.tar\n  skiff load image app:1",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, images []string) error {
			nodes, err := cluster.ImageNodes()
			if err != nil {
				return err
			}
			for _, image := range images {
				if err := loadImage(ctx, cluster, nodes, image); err != nil {
					return fmt.Errorf("%s: %w", image, err)
				}
				fmt.Fprintf(a.out, "Loaded %s on %s.\n", image, launcher.Count(len(nodes), "node"))
			}
			return nil
		}),
	})
}

func loadImage(ctx context.Context, cluster *launcher.Cluster, nodes []string, image string) error {
	archive, err := os.Open(image)
	if errors.Is(err, fs.ErrNotExist) {
		archive, err = saveFromDocker(ctx, cluster.Dir, image)
	}
	if err != nil {
		return err
	}
	defer archive.Close()
	info, err := archive.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("an image archive must be a plain file, since each node reads it")
	}
	return cluster.LoadImage(ctx, nodes, io.NewSectionReader(archive, 0, info.Size()))
}

// saveFromDocker returns an archive that has no name, and so is gone once it is closed.
func saveFromDocker(ctx context.Context, dir, name string) (*os.File, error) {
	archive, err := os.CreateTemp(dir, "image-")
	if err != nil {
		return nil, err
	}
	var complaint bytes.Buffer
	save := exec.CommandContext(ctx, "docker", "save", "--", name)
	save.Stdout, save.Stderr = archive, &complaint
	if err := errors.Join(os.Remove(archive.Name()), save.Run()); err != nil {
		_ = archive.Close()
		return nil, fmt.Errorf("there is no such file, and Docker gives no such image (%w) %s", err, strings.TrimSpace(complaint.String()))
	}
	return archive, nil
}
