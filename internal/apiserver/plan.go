package apiserver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/manifest"
	"github.com/skiff-k8s/skiff/internal/store"
)

// planner works out what one write would change, given the cache. It does no I/O, and
// starts from the request's bytes each time, so it can be run again.
type planner struct {
	server *Server
	caller Caller
	*Write
	now time.Time

	key api.Key
	// stored, oldBody and old are the object as it is now. They are nil if there is none.
	stored  *store.Entry
	oldBody []byte
	old     api.Object
	// oldClaims are the claims of old.
	oldClaims []string
	warnings  []string
	// parents are what a new object cannot be without: its namespace, and a custom one's definition.
	parents []*store.Entry
	// appliedOwners are the managedFields that an apply patch leads to.
	appliedOwners []metav1.ManagedFieldsEntry
}

// plan returns the change to commit, or nil if there is none, and the write's result if that succeeds.
func (s *Server) plan(caller Caller, write *Write, now time.Time) (change *store.Write, result Result) {
	// A batch has many callers' goroutines behind it, and a crash here would be every client's.
	defer func() {
		if problem := recover(); problem != nil {
			slog.Error("planning a write panicked", "resource", write.Kind.Name, "key", write.Key, "panic", problem, "stack", string(debug.Stack()))
			change, result = nil, Result{Err: apierrors.NewInternalError(fmt.Errorf("panic: %v", problem))}
		}
	}()
	p := &planner{server: s, caller: caller, Write: write, now: now, key: write.Key}
	obj, remove, err := p.decide()
	if err == nil {
		err = p.keepNodeletToOwn(obj)
	}
	if err == nil {
		change, result, err = p.encode(obj, remove)
	}
	if err != nil {
		return nil, Result{Err: err, Warnings: p.warnings}
	}
	return change, result
}

// decide returns the object's next state, and whether it then goes. With remove, a nil
// object stands for the present state.
func (p *planner) decide() (obj api.Object, remove bool, err error) {
	if p.Verb == Create && p.Subresource == "" {
		if obj, err = p.requested(p.Kind.Resource, nil); err != nil {
			return nil, false, err
		}
		return obj, false, p.create(obj)
	}
	if err := p.load(); err != nil {
		return nil, false, err
	}
	switch mayCreate := p.Subresource == "" && p.IfVersion == 0 && p.IfUID == "" &&
		(p.Verb == Update && p.Kind.CreateOnUpdate || p.Verb == Patch && p.PatchType == types.ApplyPatchType); {
	case p.old == nil && !mayCreate:
		return nil, false, p.notFound()
	case p.Verb == Delete:
		return p.delete()
	case p.Subresource != "":
		obj, err = p.updateSubresource()
	default:
		obj, err = p.update()
	}
	if err != nil || p.old == nil {
		return obj, false, err
	}
	p.keepOwnersIfUnchanged(obj)
	return obj, p.mayGo(obj), nil
}

// load reads the object that the write is about, and checks the write's preconditions.
func (p *planner) load() error {
	if p.stored = p.server.store.Get(p.Kind.Name, p.key); p.stored == nil {
		return nil
	}
	// A plan may set the fields of old, but writes through none. The libraries that patch
	// objects and track their owners make no such promise.
	unmarshal := api.UnmarshalShared
	if p.Verb == Patch || p.FieldManager != "" {
		unmarshal = api.Object.Unmarshal
	}
	p.old, p.oldBody = p.Kind.New(), p.stored.Body()
	if err := unmarshal(p.old, p.oldBody); err != nil {
		return err
	}
	p.old.SetResourceVersion(p.stored.Version.String())
	p.oldClaims = p.Kind.Claims(p.old)
	return p.require(p.IfUID, p.IfVersion.String())
}

// require checks a UID and a resourceVersion, where they are given, against the stored object.
func (p *planner) require(uid types.UID, version string) error {
	if _, err := api.ParseVersion(version); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	switch {
	case uid != "" && uid != p.old.GetUID():
		return p.conflict(fmt.Sprintf("Precondition failed: UID in precondition: %s, UID in object meta: %s", uid, p.old.GetUID()))
	case version != "" && version != "0" && version != p.stored.Version.String():
		return p.conflict("the object has been modified; please apply your changes to the latest version and try again")
	}
	return nil
}

func (p *planner) conflict(why string) error {
	return apierrors.NewConflict(p.Kind.GroupResource(), p.key.Name, errors.New(why))
}

// decodeBody returns the object that the caller sent.
func (p *planner) decodeBody(resource *api.Resource) (api.Object, error) {
	obj, err := resource.New(), error(nil)
	if p.Kind.Screen != nil {
		err = p.Kind.Screen(p.Body)
	}
	if err == nil {
		err = manifest.ScreenQuantities(resource, p.Body, api.Object.Unmarshal)
	}
	if err == nil {
		err = obj.Unmarshal(p.Body)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the body is not a %s: %v", resource.Kind, err))
	}
	return obj, p.placeAtTarget(obj)
}

// placeAtTarget makes sure that a body is about the object that the caller was authorized for.
func (p *planner) placeAtTarget(obj api.Object) error {
	if name := obj.GetName(); name != "" && p.Name != "" && name != p.Name {
		return apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", name, p.Name))
	}
	if namespace := obj.GetNamespace(); p.Kind.Namespaced && namespace != "" && namespace != p.Namespace {
		return apierrors.NewBadRequest("the namespace of the provided object does not match the namespace sent on the request")
	}
	obj.SetName(cmp.Or(p.Name, obj.GetName()))
	obj.SetNamespace(p.Namespace)
	return nil
}

// encode turns a decision into a write for the store, or into none if nothing would change.
func (p *planner) encode(obj api.Object, remove bool) (*store.Write, Result, error) {
	result := Result{Created: p.stored == nil, Removed: remove, Warnings: p.warnings}
	change := &store.Write{
		Resource: p.Kind.Name, Key: p.key, Delete: remove, Parents: p.parents,
		Fence: p.server.fenceOf(p.caller), Provenance: p.caller.provenance(p.Write, p.now), Urgency: p.Kind.Urgency,
	}
	entry := p.stored
	if p.stored != nil {
		result.Version, change.IfVersion, change.Node = p.stored.Version, p.stored.Version, p.stored.Node
	}
	var claims []string
	var err error
	if obj != nil {
		if entry, err = newEntry(p.Kind.Resource, obj, result.Version); err != nil {
			return nil, result, err
		}
		if entry.BodySize() > store.MaxObjectBytes {
			return nil, result, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the object has %d bytes, and the limit is %d", entry.BodySize(), store.MaxObjectBytes))
		}
		change.Body, change.Node = entry.Body(), validText(p.Kind.Node(obj))
		if !remove {
			claims = p.Kind.Claims(obj)
		}
	}
	if result.Entry, err = p.view(entry); err != nil {
		return nil, result, err
	}
	if !remove && p.stored != nil && bytes.Equal(entry.Body(), p.oldBody) {
		return nil, result, nil
	}
	change.Claim, change.Release = without(claims, p.oldClaims), without(p.oldClaims, claims)
	if i := slices.IndexFunc(change.Claim, p.server.store.Claimed); i >= 0 {
		return nil, result, p.conflict(change.Claim[i] + " is already allocated")
	}
	return change, result, nil
}

// without returns the distinct members of all that are not in some.
func without(all, some []string) (rest []string) {
	for _, member := range all {
		if !slices.Contains(some, member) && !slices.Contains(rest, member) {
			rest = append(rest, member)
		}
	}
	return rest
}
