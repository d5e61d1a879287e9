package scheduler

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var (
	decisions = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "skiff_scheduler_decisions_total", Help: "Times that the scheduler looked for a node for a pod.",
	}, []string{"result"})
	decisionsScheduled       = decisions.WithLabelValues("scheduled")
	decisionsUnschedulable   = decisions.WithLabelValues("unschedulable")
	decisionsAwaitingVolumes = decisions.WithLabelValues("awaiting_volumes")

	decisionSeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "skiff_scheduler_decision_seconds", Help: "Time that one decision took, preemption included.",
		Buckets: prometheus.ExponentialBuckets(1e-6, 4, 10),
	})
	victimsTotal = promauto.NewCounter(prometheus.CounterOpts{
		Name: "skiff_scheduler_preemption_victims_total", Help: "Pods deleted to make room for more important ones.",
	})
	refusedWrites = promauto.NewCounter(prometheus.CounterOpts{
		Name: "skiff_scheduler_refused_writes_total", Help: "Writes that an apiserver refused, and that were tried again later.",
	})

	pending = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "skiff_scheduler_pending_pods", Help: "Pods that are ready for a decision, or waiting for a change. Zero on a standby.",
	}, []string{"queue"})
	pendingReady   = pending.WithLabelValues("ready")
	pendingWaiting = pending.WithLabelValues("waiting")
)

func setPending(ready, waiting int) {
	pendingReady.Set(float64(ready))
	pendingWaiting.Set(float64(waiting))
}
