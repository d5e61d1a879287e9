// Package timings holds the two sets of timers that a cluster can run with.
package timings

import (
	"fmt"
	"time"
)

// Profile is one set of timers. All processes of a cluster use the same one.
type Profile struct {
	Name string

	// Lease is how long a leader may go without renewing before a standby takes over.
	Lease time.Duration
	// Renew is how often a leader renews.
	Renew time.Duration
	// FreeOnDeath frees a lease as soon as its holder's stream closes, and calls a Raft
	// election as soon as the Raft leader's process is gone.
	FreeOnDeath bool

	// RaftElection is the shortest silence after which a member calls an election.
	RaftElection time.Duration
	// RaftHeartbeat must be at most a fifth of RaftElection.
	RaftHeartbeat time.Duration

	// Pulse is how often an apiserver shows its clients that it does not hang.
	Pulse time.Duration

	// NodeHeartbeat is how often a nodelet renews its Lease.
	NodeHeartbeat time.Duration
	// NodeSilence is how long a node may go without a heartbeat and stay Ready.
	NodeSilence time.Duration
	// Toleration is how long a pod stays, by default, on a node that is not ready.
	Toleration time.Duration

	// JobRetry and DaemonRetry delay the replacement of a Job's and a DaemonSet's failed pods.
	JobRetry, DaemonRetry Backoff

	// AutoscalePeriod is how often an autoscaler reads its pods' usage.
	AutoscalePeriod time.Duration
	// AutoscaleCalm is how long usage must stay low, by default, before it scales down.
	AutoscaleCalm time.Duration
	// Backoff is the first pause before a crashed container or a failed pull is tried
	// again. It doubles up to MaxBackoff.
	Backoff, MaxBackoff time.Duration
}

// Lab is the default: failures are noticed while one watches.
var Lab = Profile{
	Name:  "lab",
	Lease: 1400 * time.Millisecond, Renew: 500 * time.Millisecond, FreeOnDeath: true,
	RaftElection: 300 * time.Millisecond, RaftHeartbeat: 60 * time.Millisecond,
	Pulse:         250 * time.Millisecond,
	NodeHeartbeat: time.Second, NodeSilence: 4 * time.Second, Toleration: 5 * time.Second,
	JobRetry: Backoff{time.Second, 8 * time.Second}, DaemonRetry: Backoff{time.Second, 30 * time.Second},
	AutoscalePeriod: time.Second, AutoscaleCalm: 15 * time.Second,
	Backoff: time.Second, MaxBackoff: 30 * time.Second,
}

// Kubernetes has upstream's defaults.
var Kubernetes = Profile{
	Name:  "kubernetes",
	Lease: 15 * time.Second, Renew: 2 * time.Second,
	RaftElection: time.Second, RaftHeartbeat: 100 * time.Millisecond,
	Pulse:         time.Second,
	NodeHeartbeat: 10 * time.Second, NodeSilence: 50 * time.Second, Toleration: 300 * time.Second,
	JobRetry: Backoff{10 * time.Second, 10 * time.Minute}, DaemonRetry: Backoff{time.Second, 15 * time.Minute},
	AutoscalePeriod: 15 * time.Second, AutoscaleCalm: 300 * time.Second,
	Backoff: 10 * time.Second, MaxBackoff: 5 * time.Minute,
}

// Set chooses a profile by name. With String and Type, it makes Profile a flag.
func (p *Profile) Set(name string) error {
	for _, known := range []Profile{Lab, Kubernetes} {
		if known.Name == name {
			*p = known
			return nil
		}
	}
	return fmt.Errorf("unknown timings %q: choose lab or kubernetes", name)
}

func (p *Profile) String() string { return p.Name }

// Type is what a flag's help shows as its value.
func (p *Profile) Type() string { return "lab|kubernetes" }
