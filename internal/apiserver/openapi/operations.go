package openapi

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skiff-k8s/skiff/internal/api"
)

// API is what is served, by the path of each group and version: "api/v1", "apis/apps/v1".
type API map[string][]Resource

// Resource is one served collection.
type Resource struct {
	*api.Resource
	Verbs        []string
	Subresources []Subresource
}

// Subresource is a served part of an object.
type Subresource struct {
	Name  string
	Body  *api.Resource
	Verbs []string
}

// operation is one method on one path, in terms that both versions of OpenAPI can tell.
type operation struct {
	path, method, action string
	kind                 metav1.GroupVersionKind
	query                []parameter
	// sent and returned name schemas. consumes are the media types of what is sent.
	sent, returned string
	consumes       []string
}

type parameter struct{ name, kind string }

var (
	writeQuery  = []parameter{{"dryRun", "string"}, {"fieldManager", "string"}, {"fieldValidation", "string"}}
	patchQuery  = slices.Concat(writeQuery, []parameter{{"force", "boolean"}})
	selectQuery = []parameter{{"labelSelector", "string"}, {"fieldSelector", "string"}}
	deleteQuery = []parameter{{"dryRun", "string"}, {"gracePeriodSeconds", "integer"}, {"propagationPolicy", "string"}}
	listQuery   = slices.Concat(selectQuery, []parameter{
		{"limit", "integer"}, {"continue", "string"}, {"resourceVersion", "string"}, {"resourceVersionMatch", "string"},
		{"watch", "boolean"}, {"allowWatchBookmarks", "boolean"}, {"sendInitialEvents", "boolean"}, {"timeoutSeconds", "integer"},
	})
	objectMedia = []string{runtime.ContentTypeJSON, runtime.ContentTypeYAML}
)

// operations lists what can be done with r, and adds the schemas that this needs to s.
func (r Resource) operations(s schemas) (all []operation) {
	prefix := "/" + api.PathOf(r.GroupVersion()) + "/"
	collection := prefix + r.Plural
	if r.Namespaced {
		collection = prefix + "namespaces/{namespace}/" + r.Plural
	}
	for _, verb := range r.Verbs {
		path := collection + "/{name}"
		if verb == "list" || verb == "create" || verb == "deletecollection" {
			path = collection
		}
		all = append(all, newOperation(s, path, verb, r.Resource)...)
		if verb == "list" && r.Namespaced {
			all = append(all, newOperation(s, prefix+r.Plural, verb, r.Resource)...)
		}
	}
	for _, sub := range r.Subresources {
		for _, verb := range sub.Verbs {
			all = append(all, newOperation(s, collection+"/{name}/"+sub.Name, verb, sub.Body)...)
		}
	}
	return all
}

// newOperation returns the operation for verb, or none for a watch, which is a kind of list.
func newOperation(s schemas, path, verb string, body *api.Resource) []operation {
	object := s.addObject(body)
	op := operation{path: path, method: verb, action: verb, kind: metav1.GroupVersionKind(body.GroupVersionKind), returned: object}
	switch verb {
	case "get":
	case "list":
		op.method, op.query, op.returned = "get", listQuery, s.addList(body)
	case "create":
		op.method, op.action, op.query, op.sent, op.consumes = "post", "post", writeQuery, object, objectMedia
	case "update":
		op.method, op.action, op.query, op.sent, op.consumes = "put", "put", writeQuery, object, objectMedia
	case "patch":
		op.query, op.sent, op.consumes = patchQuery, metaPackage+"Patch", body.PatchTypes()
	case "delete":
		op.query, op.sent, op.consumes, op.returned = deleteQuery, metaPackage+"DeleteOptions", objectMedia, metaPackage+"Status"
	case "deletecollection":
		op.method, op.query, op.returned = "delete", slices.Concat(selectQuery, deleteQuery), s.addList(body)
	default:
		return nil
	}
	if s.add(op.returned, ""); op.sent != "" {
		s.add(op.sent, "")
	}
	return []operation{op}
}

// pathParameters returns the names in braces in the operation's path.
func (op operation) pathParameters() (names []string) {
	for segment := range strings.SplitSeq(op.path, "/") {
		if strings.HasPrefix(segment, "{") {
			names = append(names, strings.Trim(segment, "{}"))
		}
	}
	return names
}
