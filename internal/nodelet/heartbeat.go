package nodelet

import (
	"log/slog"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// beat renews the one Lease that vouches for all of this nodelet's nodes. It has a
// goroutine and a Writer to itself, so no amount of pod work delays it.
func (n *Nodelet) beat() {
	name, profile := n.config.Process.Name, n.config.Process.Timings
	writer := client.NewWriter(n.ctx, n.config.Client, name)
	for pause, failures := time.Duration(0), 0; timings.Sleep(n.ctx, pause); {
		sent := time.Now()
		err := writer.Do(client.Update(api.Leases, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: name},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: &name, LeaseDurationSeconds: new(int32(profile.NodeSilence / time.Second)),
				RenewTime: new(metav1.NewMicroTime(sent)),
			},
		})).Err
		if err == nil {
			n.beating.Store(true)
			pause, failures = timings.UntilBeat(sent, profile.NodeHeartbeat)-time.Since(sent), 0
			continue
		}
		if failures++; failures%50 == 5 {
			slog.Warn("cannot send a heartbeat", "error", err)
		}
		pause = min(time.Duration(failures)*10*time.Millisecond, profile.NodeHeartbeat/4)
	}
}
