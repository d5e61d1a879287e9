package apiserver

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/auth"
	"github.com/skiff-k8s/skiff/internal/kinds"
	"github.com/skiff-k8s/skiff/internal/store"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// User is an authenticated identity.
type User = auth.User

// Caller is who makes a request.
type Caller struct {
	*User
	// Fence, if set, makes the caller's writes conditional on its leadership.
	Fence *skiffv1.Fence
}

// Target is what a request is about.
type Target struct {
	Kind        *kinds.Kind
	Subresource string
	api.Key
}

// Verb is what a request does, in the words that authorization uses.
type Verb string

// The verbs.
const (
	Get              Verb = "get"
	List             Verb = "list"
	Watch            Verb = "watch"
	Create           Verb = "create"
	Update           Verb = "update"
	Patch            Verb = "patch"
	Delete           Verb = "delete"
	DeleteCollection Verb = "deletecollection"
)

// Write is a request to change something.
type Write struct {
	Verb Verb
	// Target's name may be empty in a create, which takes it from the body.
	Target
	// Body is the protobuf encoding of the object or subresource, or else the patch.
	Body      []byte
	PatchType types.PatchType
	// FieldValidation says what unknown fields in a patch draw: see metav1.FieldValidationStrict.
	FieldValidation string
	// DeleteOptions holds the grace period, the preconditions and the propagation policy.
	DeleteOptions metav1.DeleteOptions
	// Selector limits a DeleteCollection. It may be nil.
	Selector *Selector

	// IfVersion and IfUID are preconditions, as are a resourceVersion and a UID in the body.
	IfVersion api.Version
	IfUID     types.UID

	// FieldManager comes to own the changed fields. If it is empty, ownership stays as it is.
	FieldManager string
	Force        bool
	DryRun       bool

	// Actor and Cause go into the change's provenance.
	Actor string
	Cause api.Version

	// beforeDelete, if set, changes the object in the write that marks it as terminating.
	beforeDelete func(obj api.Object, now time.Time)
}

// Result is how a Write ended.
type Result struct {
	// Entry is the object, or the subresource, as the write left it. It is nil after an
	// error, a DeleteCollection, or a write to a subresource that cannot be read.
	Entry *store.Entry
	// Version is that of the change, or the object's present one if nothing changed.
	Version api.Version
	// Created and Removed say that the object came into being, or went for good.
	Created, Removed bool
	// Collection is what a DeleteCollection found.
	Collection []*store.Entry
	Warnings   []string
	Err        error
}

// ListOptions picks a page of a list, and the moment that it shows.
type ListOptions struct {
	Limit    int64
	Continue string
	// Version, if set, is the oldest acceptable state; with Exact, the only one.
	Version api.Version
	Exact   bool
}

// Page is some or all of a list.
type Page struct {
	Entries []*store.Entry
	Version api.Version
	// Continue is set if more follow, and Remaining too if counting them is cheap.
	Continue  string
	Remaining *int64
}

// WatchOptions says where a watch starts.
type WatchOptions struct {
	// After is the version that the watcher has. Zero stands for the present.
	After api.Version
	// Snapshot first delivers the present objects, which are no older than After.
	Snapshot bool
	// FromHistory starts at the oldest change still kept.
	FromHistory bool
	// Everything adds all resources but Events to the selected ones.
	Everything bool
}

// Event is a change as one watcher sees it: to a watcher, an object that enters or
// leaves its selector is added or deleted.
type Event struct {
	Type skiffv1.Change_Type
	*store.Entry
}
