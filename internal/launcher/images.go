package launcher

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/skiff-k8s/skiff/internal/launcher/box"
)

// ImageNodes returns the nodes that LoadImage can reach, and fails unless that is all of them.
func (c *Cluster) ImageNodes() ([]string, error) {
	spec, err := c.Spec()
	switch {
	case err != nil:
		return nil, err
	case spec.Compose:
		return nil, errors.New("one container cannot reach into another. On the host, run for each real node: docker save NAME | docker compose exec -T nodelet-4 ctr images import -")
	case !spec.boxed():
		return nil, fmt.Errorf("cluster %q has fake nodes, which pretend to have every image: `up --runtime containerd` makes real ones", c.Name)
	}
	nodes := spec.NodeNames()
	var containerds []string
	for _, node := range nodes {
		containerds = append(containerds, containerdOf(node))
	}
	return nodes, errors.Join(c.refuse(Stopped, slices.Concat(nodes, containerds)), c.refuse(Frozen, containerds))
}

// LoadImage gives each of the nodes the images in an archive, which may be gzipped.
func (c *Cluster) LoadImage(ctx context.Context, nodes []string, archive *io.SectionReader) error {
	return inParallel(nodes, func(node string) error {
		var content io.Reader = io.NewSectionReader(archive, 0, archive.Size())
		if unzipped, err := gzip.NewReader(io.NewSectionReader(archive, 0, archive.Size())); err == nil {
			content = unzipped
		}
		if err := box.Import(ctx, c.socket(node), content); err != nil {
			return fmt.Errorf("%s: %w", node, err)
		}
		return nil
	})
}
