package store

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var (
	batchSizes = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "skiff_store_batch_writes", Help: "Writes that shared one etcd transaction.", Buckets: prometheus.ExponentialBuckets(1, 2, 10),
	})
	commitSeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "skiff_store_commit_seconds", Help: "Time to commit one batch.", Buckets: prometheus.ExponentialBuckets(0.00025, 2, 14),
	})
	fencedWrites = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "skiff_store_fenced_writes_total", Help: "Writes that etcd refused because their fence was no longer current.",
	}, []string{"lease"})
	droppedWrites = promauto.NewCounter(prometheus.CounterOpts{
		Name: "skiff_store_dropped_writes_total", Help: "Events refused because the store was too busy.",
	})
	slowWatchers = promauto.NewCounter(prometheus.CounterOpts{
		Name: "skiff_store_slow_watchers_total", Help: "Watches cut off for falling behind.",
	})
)

// FencedWrites counts the writes through this member that etcd has refused for their fence.
func (s *Store) FencedWrites() uint64 { return s.fenced.Load() }
