package check

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Recovery is how long a fault kept the cluster from its work.
type Recovery struct {
	Fault
	// Seconds pass from the start of the injection until the slowest of its victims' roles worked again.
	Seconds float64 `json:"seconds"`
	// Sign is what showed it.
	Sign string `json:"sign"`
	// Never is set if nothing did.
	Never bool `json:"never,omitempty"`
}

// Recoveries returns the recovery from each fault.
func Recoveries(h *History) (recoveries []Recovery) {
	for _, fault := range h.Faults {
		recovery := Recovery{Fault: fault, Sign: "no leader was hit"}
		for _, victim := range fault.Victims {
			at, sign := h.recovered(fault, victim)
			if seconds := at.Sub(fault.Begun).Seconds(); sign == "" {
				recovery.Never, recovery.Sign = true, victim+" was never made up for"
				break
			} else if seconds > recovery.Seconds {
				recovery.Seconds, recovery.Sign = seconds, sign
			}
		}
		recoveries = append(recoveries, recovery)
	}
	return recoveries
}

// recovered returns when a victim's work was next done, and how that showed.
func (h *History) recovered(fault Fault, victim string) (at time.Time, sign string) {
	role := roleOf(victim)
	if role == api.RoleAPIServer || role == api.RoleGateway {
		for _, call := range h.Calls {
			if call.Writes() && call.Answer == OK && call.Start.After(fault.From) && (at.IsZero() || call.End.Before(at)) {
				at, sign = call.End, "a write was acknowledged"
			}
		}
		return at, sign
	}
	// A process that is only slow goes on working.
	silencedUntil := fault.To
	if fault.Verb == Delay || fault.Verb == DelayWatch || fault.Detail != "" {
		silencedUntil = fault.From
	}
	var leader Change
	var hosted []string
	for _, change := range h.Changes {
		if node, ok := change.Object.(*corev1.Node); ok && node.Annotations[api.AnnotationNodelet] == victim && !slices.Contains(hosted, node.Name) {
			hosted = append(hosted, node.Name)
		}
		pod, _ := change.Object.(*corev1.Pod)
		switch {
		case change.At.Before(fault.Begun):
			if change.Lease == string(role) {
				leader = change
			}
		case role != api.RoleNodelet && leader.Process != victim:
			return fault.Begun, "it did not lead"
		case change.Lease == string(role) && change.Term > leader.Term:
			return change.At, change.Process + " took over"
		case change.Process == victim && change.At.After(silencedUntil):
			return change.At, victim + " was heard again"
		case pod != nil && evicted(pod) && pod.DeletionTimestamp != nil && slices.Contains(hosted, pod.Spec.NodeName):
			return change.At, "its pods were evicted"
		}
	}
	return at, ""
}
