package launcher

import (
	"context"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// Dial returns the administrator's gRPC client, which stays connected until ctx ends.
func (c *Cluster) Dial(ctx context.Context) (*client.Client, error) {
	spec, err := c.Spec()
	if err != nil {
		return nil, err
	}
	var config client.Config
	for _, member := range spec.Role(api.RoleAPIServer) {
		config.APIServers = append(config.APIServers, member.GRPC)
	}
	if config.Credentials, err = pki.Load(c.CredentialsDir(pki.Admin)); err != nil {
		return nil, err
	}
	if err := config.Timings.Set(spec.Timings); err != nil {
		return nil, err
	}
	return client.Dial(ctx, config)
}
