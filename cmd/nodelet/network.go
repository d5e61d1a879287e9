package main

import (
	"context"
	"net/netip"

	"github.com/spf13/pflag"

	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/nodelet/network"
)

type networkOptions struct{ network.Config }

func (o *networkOptions) declare(flags *pflag.FlagSet) {
	flags.StringVar(&o.CNIConfigDir, "cni-config-dir", "", "containerd's CNI folder; if it is given, the nodelet looks after this machine's pod network, routes, Services and DNS")
	flags.TextVar(&o.Host, "host-address", netip.Addr{}, "where pods reach apiservers that listen on their own machine's loopback")
}

// start looks after a real node's network, if the nodelet has been asked to.
func (o *networkOptions) start(ctx context.Context, cluster *client.Client, node string) (report func(*daemon.Status), err error) {
	if o.Node = node; o.CNIConfigDir == "" {
		return func(*daemon.Status) {}, nil
	}
	agent, err := network.Start(ctx, cluster, o.Config)
	return agent.Report, err
}
