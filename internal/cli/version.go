package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/skiff-k8s/skiff/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print skiff's version, and the Kubernetes release that it follows", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			fmt.Fprintf(a.out, "skiff version %s\nKubernetes %s.%s, with kubectl %s built in\n%s %s/%s\n", version.Skiff,
				version.Major, version.Minor, builtInKubectl().GitVersion, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
