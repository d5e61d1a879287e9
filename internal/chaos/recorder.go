package chaos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// recorder keeps every change that the store commits, with its provenance.
type recorder struct {
	mu      sync.Mutex
	changes []check.Change
	// version is how far the record is complete. It is zero until the snapshot is.
	version api.Version
}

// recorded returns the changes so far, which the caller must not modify, and how far they reach.
func (r *recorder) recorded() ([]check.Change, api.Version) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changes, r.version
}

// follow records until ctx ends. It fails if changes were missed, since then no verdict can be trusted.
func (r *recorder) follow(ctx context.Context, cluster *client.Client) error {
	for timings.Sleep(ctx, 10*time.Millisecond) {
		_, err := client.Call(ctx, cluster, func(ctx context.Context, link *client.Link) (struct{}, error) {
			return struct{}{}, r.receive(ctx, link)
		})
		if apierrors.IsResourceExpired(err) {
			return fmt.Errorf("the record of changes has a gap, so nothing can be checked: %w", err)
		}
	}
	return nil
}

func (r *recorder) receive(ctx context.Context, link *client.Link) error {
	_, after := r.recorded()
	stream, err := link.Objects.Watch(ctx, &skiffv1.WatchRequest{
		Selectors: []*skiffv1.Selector{{Resource: api.EveryResource}}, AfterVersion: uint64(after), WithProvenance: true,
	})
	if err != nil {
		return err
	}
	for held := []check.Change(nil); ; {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, sent := range response.Changes {
			change, err := changeOf(sent, after == 0)
			if err != nil {
				return err
			}
			held = append(held, change)
		}
		if response.Version == 0 {
			continue
		}
		if after == 0 {
			slices.SortFunc(held, func(a, b check.Change) int { return cmp.Compare(a.Version, b.Version) })
		}
		after = api.Version(response.Version)
		r.mu.Lock()
		r.changes, r.version, held = append(r.changes, held...), after, nil
		r.mu.Unlock()
	}
}

func changeOf(sent *skiffv1.Change, initial bool) (change check.Change, err error) {
	by := sent.Provenance
	change = check.Change{
		Version: api.Version(sent.Version), Resource: sent.Resource, Key: api.Key{Namespace: sent.Namespace, Name: sent.Name},
		Initial: initial, Created: !initial && sent.Type == skiffv1.Change_TYPE_ADDED, Deleted: sent.Type == skiffv1.Change_TYPE_DELETED,
		Process: strings.TrimPrefix(by.GetUser(), api.ProcessUser("")), Lease: by.GetLease(), Term: by.GetTerm(), At: time.UnixMicro(by.GetUnixMicros()),
	}
	for _, resource := range check.Inspected {
		if resource.Name == sent.Resource {
			if change.Object, err = resource.Decode(sent.Body, change.Version); err == nil {
				change.Object.SetManagedFields(nil)
			}
		}
	}
	return change, err
}
