package store

import (
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// A batch becomes one transaction of three levels, so that each condition fails only
// what depends on it:
//
//	if the lane's gate has not moved:
//	    for each run of writes with the same fence: if that fence is current:
//	        for each write: if the object is unchanged and its claims are free: do it
//	else: read the gate
//
// etcd evaluates all conditions before it changes anything. So no write may touch a key
// that another in its batch depends on, which takeBatch sees to.

// buildTxn returns the transaction for a batch. A write's slot is its index.
func buildTxn(gate gate, id uint64, batch []*pending) (*pb.TxnRequest, error) {
	txn := &pb.TxnRequest{
		Compare: []*pb.Compare{unchangedSince([]byte(gate.key), gate.revision)},
		Failure: []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: []byte(gate.key)}}}},
	}
	var run *pb.TxnRequest
	for slot, write := range batch {
		if slot == 0 || write.Fence != batch[slot-1].Fence {
			run = &pb.TxnRequest{Compare: write.Fence.conditions()}
			txn.Success = append(txn.Success, nested(run))
		}
		one, err := write.txn(id, uint32(slot))
		if err != nil {
			return nil, err
		}
		run.Success = append(run.Success, nested(one))
	}
	return txn, nil
}

func (f Fence) conditions() []*pb.Compare {
	if f.Lease == "" {
		return nil
	}
	key := []byte(fencePrefix + f.Lease)
	conditions := []*pb.Compare{unchangedSince(key, revisionOf(f.Epoch))}
	if f.Term != 0 {
		conditions = append(conditions, &pb.Compare{
			Key: key, Target: pb.Compare_VALUE, TargetUnion: &pb.Compare_Value{Value: strconv.AppendUint(nil, f.Term, 10)},
		})
	}
	return conditions
}

func (w *pending) txn(id uint64, slot uint32) (*pb.TxnRequest, error) {
	key := []byte(w.etcdKey)
	txn := &pb.TxnRequest{Compare: []*pb.Compare{unchangedSince(key, revisionOf(w.IfVersion))}}
	provenance, err := proto.Marshal(w.Provenance)
	if err != nil {
		return nil, err
	}
	record, recordKey := &skiffv1.Record{Slot: slot, Batch: id, Provenance: provenance, Node: w.Node, Body: w.packed}, key
	if w.Delete {
		record.DeletedKey, recordKey = w.etcdKey, strconv.AppendUint([]byte(tombstonePrefix), uint64(slot), 10)
		txn.Success = append(txn.Success, remove(key))
	}
	value, err := encodeRecord(record)
	txn.Success = append(txn.Success, put(recordKey, value))
	for _, parent := range w.Parents {
		txn.Compare = append(txn.Compare, unchangedSince([]byte(objectKey(parent.Resource, parent.Key)), revisionOf(parent.Version)))
	}
	for _, claim := range w.Claim {
		txn.Compare = append(txn.Compare, unchangedSince([]byte(claimPrefix+claim), 0))
		txn.Success = append(txn.Success, put([]byte(claimPrefix+claim), key))
	}
	for _, claim := range w.Release {
		txn.Success = append(txn.Success, remove([]byte(claimPrefix+claim)))
	}
	if w.NextTerm != 0 {
		txn.Success = append(txn.Success, put([]byte(fencePrefix+w.Fence.Lease), strconv.AppendUint(nil, w.NextTerm, 10)))
	}
	return txn, err
}

// outcomes reads the response to a transaction that passed its gate.
func outcomes(response *pb.TxnResponse, batch []*pending) []Outcome {
	results := make([]Outcome, len(batch))
	runs, start := response.Responses, 0
	var run *pb.TxnResponse
	for slot, write := range batch {
		if slot == 0 || write.Fence != batch[slot-1].Fence {
			run, runs, start = runs[0].GetResponseTxn(), runs[1:], slot
		}
		switch {
		case !run.Succeeded:
			results[slot].Err = api.NewFenced(write.Fence.Lease, write.Fence.Term)
		case !run.Responses[slot-start].GetResponseTxn().Succeeded:
			results[slot].Err = ErrStale
		default:
			results[slot].Version = versionAt(response.Header.Revision, uint32(slot))
		}
	}
	return results
}

// unchangedSince holds if key was last written at revision. A missing key has revision zero.
func unchangedSince(key []byte, revision int64) *pb.Compare {
	return &pb.Compare{Key: key, Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
}

func nested(txn *pb.TxnRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: txn}}
}

func put(key, value []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: value}}}
}

func remove(key []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: key}}}
}
