package apiserver

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// HoldIdentity has the server keep a Lease of its own name in kube-system, which says
// that it serves REST at listening. The kubernetes Service lists the apiservers that
// renew theirs. Call it before Run.
func (s *Server) HoldIdentity(listening net.Addr) {
	address := advertised(listening.(*net.TCPAddr).AddrPort())
	s.tasks = append(s.tasks, func(ctx context.Context) {
		period := 2 * s.process.Timings.NodeHeartbeat
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: metav1.NamespaceSystem, Name: s.process.Name,
				Labels:      map[string]string{api.LabelIdentity: api.IdentityAPIServer},
				Annotations: map[string]string{api.AnnotationAddress: address.String()},
			},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: &s.process.Name, AcquireTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3 * period / time.Second)),
			},
		}
		for alive := true; alive; alive = timings.Sleep(ctx, timings.UntilBeat(time.Now(), period)) {
			lease.Spec.RenewTime = new(metav1.NowMicro())
			if err := s.Write(ctx, s.self, s.ownWrite(Update, api.Leases.Resource, lease))[0].Err; err != nil {
				slog.Debug("cannot renew the identity lease", "error", err)
			}
		}
	})
}

// advertised is where others reach a listener. For one on every address, as in a
// container, it is the machine's first IPv4 address beyond loopback.
func advertised(listening netip.AddrPort) netip.AddrPort {
	ip := listening.Addr().Unmap()
	if !ip.IsUnspecified() {
		return netip.AddrPortFrom(ip, listening.Port())
	}
	own, _ := net.InterfaceAddrs() // with none, loopback is all there is
	for _, address := range own {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() && prefix.Addr().IsGlobalUnicast() {
			return netip.AddrPortFrom(prefix.Addr(), listening.Port())
		}
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), listening.Port())
}
