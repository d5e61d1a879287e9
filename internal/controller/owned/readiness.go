package owned

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// Readiness is a pod's Ready condition, as a fact for a Roster.
type Readiness struct {
	Ready bool
	// Since is in Unix seconds.
	Since int64
}

// ReadinessOf reads a pod's readiness. One that has ended is not ready.
func ReadinessOf(pod *corev1.Pod) Readiness {
	if since, ready := podfacts.ReadySince(pod); ready && !podfacts.Finished(pod) {
		return Readiness{true, since.Unix()}
	}
	return Readiness{}
}

// Probation judges pods by minReadySeconds, and notes when the next one will pass.
type Probation struct {
	seconds, now, next int64
}

// NewProbation judges as of now.
func NewProbation(minReadySeconds int32, now time.Time) *Probation {
	return &Probation{seconds: int64(minReadySeconds), now: now.Unix()}
}

// Available reports whether a pod has been ready for long enough.
func (p *Probation) Available(r Readiness) bool {
	if !r.Ready || p.seconds == 0 {
		return r.Ready
	}
	at := r.Since + p.seconds
	if at > p.now && (p.next == 0 || at < p.next) {
		p.next = at
	}
	return at <= p.now
}

// Next is when the first of the pods that only had to wait turns available, if any did.
func (p *Probation) Next() (at time.Time, waiting bool) { return time.Unix(p.next, 0), p.next != 0 }
