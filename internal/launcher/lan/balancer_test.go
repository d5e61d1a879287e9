package lan

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/nodelet/proxy"
)

func TestOnlyLoopbackIsOpened(t *testing.T) {
	at := netip.MustParseAddrPort
	var got []string
	for d := range doors([]proxy.Port{
		{Protocol: corev1.ProtocolTCP},
		{Protocol: corev1.ProtocolUDP, NodePort: 30053},
		{Protocol: corev1.ProtocolSCTP, NodePort: 30054},
		{Protocol: corev1.ProtocolTCP, Balancers: []netip.AddrPort{at("127.96.0.1:80"), at("0.0.0.0:80"), at("192.0.2.1:80"), at("[::1]:80")}},
	}) {
		got = append(got, fmt.Sprint(d.network, " ", d.address))
	}
	if slices.Sort(got); !slices.Equal(got, []string{"tcp4 127.96.0.1:80", "udp4 127.0.0.1:30053"}) {
		t.Errorf("got %v", got)
	}
}
