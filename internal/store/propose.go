package store

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	etcderrors "go.etcd.io/etcd/server/v3/etcdserver/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
)

// gate lets a lane find out what became of a transaction that got no answer.
//
// When the Raft leader changes, a proposal may have been committed, or lost, or may
// still be on its way. Sending it again is no answer, since both copies might commit.
// Instead, each transaction is conditional on the lane's gate, and the lane moves the
// gate. Once that is committed, the old proposal never can be, and the history shows
// whether it had been. So a Raft election costs clients a delay, not an error.
// TestWritesSurviveRaftElectionsExactlyOnce guards this.
type gate struct {
	key      string
	revision int64
}

// commit sees a batch through, and finishes each of its writes.
func (l *lane) commit(batch []*pending) {
	quorum, began := l.store.Quorum(), time.Now()
	batchSizes.Observe(float64(len(batch)))
	batch = l.store.refuseGrowth(batch)
	for len(batch) > 0 {
		if quorum.Err() != nil {
			finishAll(batch, context.Cause(quorum))
			return
		}
		batch = l.attempt(quorum, batch)
	}
	commitSeconds.Observe(time.Since(began).Seconds())
}

// attempt proposes a batch once, and returns the writes that surely were not committed
// and should be proposed again.
func (l *lane) attempt(quorum context.Context, batch []*pending) (again []*pending) {
	id, before := rand.Uint64(), l.store.Version()
	txn, err := buildTxn(l.gate, id, batch)
	if err != nil {
		finishAll(batch, err)
		return nil
	}
	response, err := l.propose(quorum, txn)
	if errors.Is(err, etcderrors.ErrRequestTooLarge) {
		// It never reached Raft, and never would: trying again would hold up the lane for good.
		finishAll(batch, apierrors.NewRequestEntityTooLargeError("the write is too large for one etcd transaction"))
		return nil
	}
	if err != nil {
		return l.settle(quorum, batch, id, before, err)
	}
	if !response.Succeeded {
		l.gate.revision = 0
		for _, kv := range response.Responses[0].GetResponseRange().Kvs {
			l.gate.revision = kv.ModRevision
		}
		return batch
	}
	for slot, outcome := range outcomes(response, batch) {
		if outcome.Err != nil {
			// The caller will decide again, from a cache that must show what was in the way.
			if err := l.store.reach(quorum, response.Header.Revision); err != nil {
				outcome.Err = err
			}
			if api.IsFenced(outcome.Err) && batch[slot].NextTerm == 0 {
				fencedWrites.WithLabelValues(batch[slot].Fence.Lease).Inc()
				l.store.fenced.Add(1)
			}
		}
		batch[slot].finish(outcome)
	}
	return nil
}

// propose gives up on an answer as soon as the leader changes. etcd would wait seconds.
func (l *lane) propose(quorum context.Context, txn *pb.TxnRequest) (*pb.TxnResponse, error) {
	ctx, cancel := context.WithTimeout(quorum, 2*l.store.config.Timings.RaftElection+time.Second)
	defer cancel()
	elected := l.store.member.LeaderChangedNotify()
	go func() {
		select {
		case <-elected:
			cancel()
		case <-ctx.Done():
		}
	}()
	return l.store.member.Txn(ctx, txn)
}

// settle learns which writes of an unanswered batch were committed, and returns the rest.
func (l *lane) settle(quorum context.Context, batch []*pending, id uint64, before api.Version, why error) (again []*pending) {
	err := l.moveGate(quorum)
	var committed map[int]api.Version
	if err == nil {
		committed, err = l.store.slotsOf(id, before)
	}
	if err != nil {
		finishAll(batch, api.NewOutcomeUnknown(err))
		return nil
	}
	slog.Info("settled a transaction that got no answer", "writes", len(batch), "committed", len(committed), "reason", why)
	for slot, write := range batch {
		if version, ok := committed[slot]; ok {
			write.finish(Outcome{Version: version})
		} else {
			again = append(again, write)
		}
	}
	return again
}

// moveGate shuts out the lane's earlier transactions, and waits for the cache to show that.
func (l *lane) moveGate(quorum context.Context) error {
	for quorum.Err() == nil {
		response, err := l.propose(quorum, &pb.TxnRequest{Success: []*pb.RequestOp{put([]byte(l.gate.key), nil)}})
		if err == nil {
			l.gate.revision = response.Header.Revision
			return l.store.reach(quorum, l.gate.revision)
		}
		time.Sleep(5 * time.Millisecond) // Raft drops proposals while it hands over
	}
	return context.Cause(quorum)
}

// slotsOf returns the version of each write of a batch that is in the history.
func (c *cache) slotsOf(id uint64, after api.Version) (map[int]api.Version, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	changes, err := c.since(after)
	found := map[int]api.Version{}
	for _, change := range changes {
		if change.batch == id {
			found[int(change.Version%slots)] = change.Version
		}
	}
	return found, err
}

func finishAll(batch []*pending, err error) {
	for _, write := range batch {
		write.finish(Outcome{Err: err})
	}
}
