package cli

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"
	basecli "k8s.io/component-base/cli"
	kubectl "k8s.io/kubectl/pkg/cmd"
	"k8s.io/kubectl/pkg/cmd/plugin"
	kubectlutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/launcher/kubeconfig"
)

func (a *app) kubectlCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "kubectl [--name CLUSTER] ...",
		Short:              "Run kubectl, which is built in, on the cluster",
		DisableFlagParsing: true,
		Annotations:        map[string]string{ownSignals: "true"},
		RunE: func(_ *cobra.Command, args []string) error {
			name, args, err := cutName(args)
			if err != nil {
				return err
			}
			if err := a.aimKubectl(name, args); err != nil {
				return err
			}
			return exitCode(runKubectl(args))
		},
	}
}

// cutName takes skiff's --name off the front of args. Further on, it is kubectl's.
func cutName(args []string) (name string, rest []string, err error) {
	switch {
	case len(args) == 1 && args[0] == "--name":
		return "", nil, errors.New("--name needs a cluster's name")
	case len(args) > 1 && args[0] == "--name":
		return args[1], args[2:], nil
	case len(args) > 0 && strings.HasPrefix(args[0], "--name="):
		return strings.TrimPrefix(args[0], "--name="), args[1:], nil
	}
	return "", args, nil
}

// aimKubectl sets $KUBECONFIG so that kubectl acts on the named cluster, and never on
// whatever else the user has selected. If that is this cluster, their settings all apply.
func (a *app) aimKubectl(name string, args []string) error {
	if name != "" {
		a.name = name
	}
	cluster, err := a.cluster()
	if err != nil {
		return err
	}
	var selected, server string
	files := kubeconfig.UserFiles()
	if theirs, err := (&clientcmd.ClientConfigLoadingRules{Precedence: files}).Load(); err != nil {
		files = nil
	} else if context := theirs.Contexts[theirs.CurrentContext]; context != nil && theirs.Clusters[context.Cluster] != nil {
		selected, server = context.Cluster, theirs.Clusters[context.Cluster].Server
	}
	spec, missing := cluster.Spec()
	switch {
	case missing == nil && slices.ContainsFunc(spec.Processes, func(p launcher.Process) bool { return server == "https://"+p.REST }):
		return nil
	case missing == nil:
	case name == "" && strings.HasPrefix(selected, kubeconfig.Prefix):
		return nil
	case name == "" && needsNoCluster(args):
		files = nil
	default:
		return missing
	}
	return os.Setenv("KUBECONFIG", strings.Join(append([]string{cluster.KubeconfigPath()}, files...), string(os.PathListSeparator)))
}

// needsNoCluster reports whether kubectl is only asked about itself, or is told where to go.
func needsNoCluster(args []string) bool {
	return len(args) == 0 || slices.Contains([]string{"help", "options", "completion", "kustomize"}, args[0]) ||
		slices.ContainsFunc(args, func(arg string) bool {
			flag, _, _ := strings.Cut(arg, "=")
			return slices.Contains([]string{"-h", "--help", "--client", "--kubeconfig"}, flag)
		})
}

// runKubectl returns kubectl's exit code, if kubectl does not exit by itself.
func runKubectl(args []string) int {
	os.Args = append([]string{"kubectl"}, args...)
	streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	flags := genericclioptions.NewConfigFlags(true).WithDiscoveryBurst(300).WithDiscoveryQPS(50).WithWarningPrinter(streams)
	root := kubectl.NewDefaultKubectlCommandWithArgs(kubectl.KubectlOptions{
		PluginHandler: kubectl.NewDefaultPluginHandler(plugin.ValidPluginFilenamePrefixes),
		Arguments:     os.Args, ConfigFlags: flags, IOStreams: streams,
	})
	mendVersion(root, flags)
	kubectlutil.CheckErr(basecli.RunNoErrOutput(root))
	return 0
}
