package cli

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/pki"
)

func (a *app) probeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "probe CREDENTIALS_FOLDER",
		Short:  "Fail unless this container's process is ready; the health check of docker-compose.yaml",
		Args:   cobra.ExactArgs(1),
		Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			own, err := pki.Load(args[0])
			if err != nil {
				return err
			}
			_, err = daemon.NewClient(own, own.Certificate.Leaf.DNSNames[0], launcher.ComposeOwnAdmin).Call(cmd.Context(), http.MethodGet, "/readyz", nil)
			return err
		},
	}
}
