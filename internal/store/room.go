package store

import (
	"cmp"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

const (
	// DefaultQuota is how many bytes the objects may take.
	DefaultQuota = 4 << 30
	// DefaultDiskReserve has room for one more file of the Raft log, and for deletions.
	DefaultDiskReserve = 96 << 20
	// foundingBytes are allowed however full the disk is, so that a new cluster can start and say so.
	foundingBytes = 1 << 20
	// leeway is how much a write may add to an object when there is no room. Deleting
	// takes that: first come a deletion timestamp, finalizers and a last status.
	leeway = 4 << 10
)

// noRoom returns why the store must not grow, or nil.
//
// etcd's own quota is off. Once passed, it refuses every put until an operator steps in,
// and here a deletion puts a tombstone and a leader lives by putting its Lease. So it
// would stop the very controllers that delete things. This one counts the objects that
// exist, and refuses only what adds to them. Nothing is latched: there is room again as
// soon as enough is deleted. TestFullStoreRecoversByItself guards this.
func (s *Store) noRoom() error {
	s.mu.RLock()
	used := int64(s.bytes)
	s.mu.RUnlock()
	if quota := cmp.Or(s.config.Quota, DefaultQuota); used >= quota {
		return errFull("its objects take %d of %d bytes; delete some, or raise the apiservers' --quota-bytes", used, quota)
	}
	if lacking := s.diskLacks.Load(); lacking > 0 && used >= foundingBytes {
		return errFull("the disk of %s needs %d MiB more free; delete objects, or other files", s.config.Name, lacking>>20+1)
	}
	return nil
}

func errFull(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInsufficientStorage, Reason: "InsufficientStorage",
		Message: "the store is full: " + fmt.Sprintf(format, args...),
	}}
}

// refuseGrowth fails the writes that there is no room for, and returns the others.
func (s *Store) refuseGrowth(batch []*pending) (admitted []*pending) {
	full := s.noRoom()
	if full == nil {
		return batch
	}
	for _, write := range batch {
		if needsRoom(write.Write, s.Get(write.Resource, write.Key)) {
			write.finish(Outcome{Err: full})
		} else {
			admitted = append(admitted, write)
		}
	}
	return admitted
}

// needsRoom reports whether a write adds to the store. present is the object now, if any.
func needsRoom(write *Write, present *Entry) bool {
	switch {
	case write.Delete:
		return false
	case present == nil:
		// Elections and heartbeats go on even if their Lease was deleted.
		return write.Urgency != api.Urgent || len(write.Body) > leeway
	}
	return len(write.Body) > present.BodySize()+leeway
}
