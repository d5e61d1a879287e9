package apiserver

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/store"
)

// Get returns one object, or one of its subresources. It is linearizable.
func (s *Server) Get(ctx context.Context, caller Caller, target Target) (entry *store.Entry, err error) {
	defer func() { countRequest(Get, err) }()
	release, err := s.requests.take(caller.User)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := s.admit(ctx, caller, Get, target); err != nil {
		return nil, err
	}
	if err := s.readBarrier(ctx); err != nil {
		return nil, err
	}
	entry = s.store.Get(target.Kind.Name, target.Key)
	if s.Kinds().computed[target.Kind].list != nil {
		if entry, err = s.getComputed(ctx, target); err != nil {
			return nil, err
		}
	}
	if entry == nil {
		return nil, target.notFound()
	}
	return target.view(entry)
}

func (s *Server) getComputed(ctx context.Context, target Target) (*store.Entry, error) {
	selector, err := NewSelector(target.Kind, target.Namespace, "", "")
	if err != nil {
		return nil, err
	}
	selector.Name = target.Name
	page, err := s.listComputed(ctx, selector)
	if err != nil || len(page.Entries) == 0 {
		return nil, err
	}
	return page.Entries[0], nil
}

func (s *Server) listComputed(ctx context.Context, selector *Selector) (*Page, error) {
	entries, err := s.Kinds().computed[selector.Kind].list(ctx, selector)
	entries = slices.DeleteFunc(entries, func(entry *store.Entry) bool { return !selector.matches(entry) })
	slices.SortFunc(entries, func(a, b *store.Entry) int { return a.Key.Compare(b.Key) })
	return &Page{Entries: entries}, err
}

func (t Target) notFound() error { return apierrors.NewNotFound(t.Kind.GroupResource(), t.Name) }

// view returns an object's entry as the target's subresource shows it, or nil if it cannot be read.
func (t Target) view(entry *store.Entry) (*store.Entry, error) {
	sub := t.Kind.Subresource(t.Subresource)
	if sub == nil || sub.Body == t.Kind.Resource {
		return entry, nil
	}
	if sub.View == nil {
		return nil, nil
	}
	obj, err := t.Kind.Decode(entry.Body(), 0)
	if err == nil {
		obj, err = sub.View(obj)
	}
	if err != nil {
		return nil, err
	}
	return newEntry(sub.Body, obj, entry.Version)
}

// newEntry makes a reply of an object that is not stored as it is.
func newEntry(resource *api.Resource, obj api.Object, version api.Version) (*store.Entry, error) {
	obj.SetResourceVersion("")
	body, err := obj.Marshal()
	return store.NewEntry(resource.Name, api.KeyOf(obj), version, body), err
}

// List returns a page of objects. A first page is linearizable, whatever older version
// the caller would settle for, and later pages show the same moment.
func (s *Server) List(ctx context.Context, caller Caller, selector *Selector, options ListOptions) (page *Page, err error) {
	defer func() { countRequest(List, err) }()
	release, err := s.requests.take(caller.User)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := s.admit(ctx, caller, List, selector.Target); err != nil {
		return nil, err
	}
	return s.list(ctx, selector, options)
}

func (s *Server) list(ctx context.Context, selector *Selector, options ListOptions) (*Page, error) {
	from := api.Key{Namespace: selector.Namespace, Name: selector.Name}
	if options.Continue != "" {
		token, err := parseContinueToken(options.Continue)
		if err != nil {
			return nil, err
		}
		from, options.Version, options.Exact = token.From, token.Version, true
	}
	if err := s.barrierPast(ctx, options.Version); err != nil {
		return nil, err
	}
	if s.Kinds().computed[selector.Kind].list != nil {
		return s.listComputed(ctx, selector)
	}
	snapshot := s.store.Snapshot(selector.Kind.Name)
	if options.Exact && options.Version != 0 {
		var err error
		if snapshot, err = s.store.SnapshotAt(selector.Kind.Name, options.Version); err != nil {
			return nil, err
		}
	}
	return pageOf(snapshot, selector, from, options.Limit), nil
}

// barrierPast takes a barrier, and refuses a version that this cluster has not reached.
func (s *Server) barrierPast(ctx context.Context, version api.Version) error {
	if err := s.readBarrier(ctx); err != nil {
		return err
	}
	if current := s.store.Version(); version > current {
		tooLarge := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", version, current), 0)
		tooLarge.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version"}}
		return tooLarge
	}
	return nil
}

func pageOf(snapshot *store.Snapshot, selector *Selector, from api.Key, limit int64) *Page {
	// Counting what remains on every page of a huge list would make listing it quadratic.
	const mostCounted = 10_000
	page, remaining := &Page{Version: snapshot.Version}, int64(0)
	for entry := range snapshot.Range(selector.Kind.Name, selector.Namespace, from) {
		if selector.Name != "" && selector.Namespace == entry.Key.Namespace && entry.Key.Name > selector.Name {
			break
		}
		if !selector.matches(entry) {
			continue
		}
		if limit <= 0 || int64(len(page.Entries)) < limit {
			page.Entries = append(page.Entries, entry)
			continue
		}
		if remaining++; remaining == 1 {
			page.Continue = continueToken{Version: snapshot.Version, From: entry.Key}.String()
		}
		if !selector.picksAll() || remaining > mostCounted {
			return page
		}
	}
	if remaining > 0 {
		page.Remaining = &remaining
	}
	return page
}

// continueToken says where the next page starts. Any apiserver can honour it.
type continueToken struct {
	Version api.Version `json:"version"`
	From    api.Key     `json:"from"`
}

func (t continueToken) String() string {
	encoded, _ := json.Marshal(t) // numbers and strings always encode
	return base64.RawURLEncoding.EncodeToString(encoded)
}

func parseContinueToken(text string) (token continueToken, err error) {
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(encoded, &token) != nil || token.Version == 0 {
		return token, apierrors.NewBadRequest("invalid continue token: pass metadata.continue of the page before, unchanged")
	}
	return token, nil
}
