package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	kubectlversion "k8s.io/kubectl/pkg/cmd/version"
	"sigs.k8s.io/yaml"
)

// mendVersion replaces the body of `kubectl version`. kubectl's own needs a number that
// only its release builds are linked with, and fails without it.
func mendVersion(root *cobra.Command, flags *genericclioptions.ConfigFlags) {
	cmd, _, err := root.Find([]string{"version"})
	if err != nil {
		return
	}
	cmd.Run, cmd.Args = nil, cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		clientOnly, _ := cmd.Flags().GetBool("client")
		output, _ := cmd.Flags().GetString("output")
		versions := kubectlversion.Version{ClientVersion: builtInKubectl()}
		var unreachable error
		if !clientOnly {
			discovery, err := flags.ToDiscoveryClient()
			if err != nil {
				return err
			}
			versions.ServerVersion, unreachable = discovery.ServerVersion()
		}
		switch out := cmd.OutOrStdout(); output {
		case "json":
			_ = printJSON(out, versions)
		case "yaml":
			text, _ := yaml.Marshal(versions)
			_, _ = out.Write(text)
		case "":
			fmt.Fprintln(out, "Client Version:", versions.ClientVersion.GitVersion)
			if versions.ServerVersion != nil {
				fmt.Fprintln(out, "Server Version:", versions.ServerVersion.GitVersion)
			}
		default:
			return fmt.Errorf("--output must be yaml or json, not %q", output)
		}
		return unreachable
	}
}

// builtInKubectl gives the release of the linked library, whose v0.N.P is kubectl 1.N.P.
func builtInKubectl() *version.Info {
	info := &version.Info{Major: "1", GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if release, ok := strings.CutPrefix(module.Version, "v0."); ok && module.Path == "k8s.io/kubectl" {
				info.GitVersion = "v1." + release
				info.Minor, _, _ = strings.Cut(release, ".")
			}
		}
	}
	return info
}
