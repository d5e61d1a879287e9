package rest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/munnerz/goautoneg"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skiff-k8s/skiff/internal/apiserver"
)

const (
	mediaJSON     = runtime.ContentTypeJSON
	mediaYAML     = runtime.ContentTypeYAML
	mediaProtobuf = runtime.ContentTypeProtobuf
)

// form is how a client wants its answer. The zero form is plain JSON.
type form struct {
	protobuf, yaml, pretty bool
	// table and metadata ask for that in place of the objects, as kinds of metaVersion.
	table, metadata bool
	metaVersion     schema.GroupVersion
	// rows says how much of its object a table's row carries.
	rows metav1.IncludeObjectPolicy
}

func (f form) media() string {
	switch {
	case f.protobuf:
		return mediaProtobuf
	case f.yaml:
		return mediaYAML
	}
	return mediaJSON
}

// negotiate picks the first form in the Accept header that this request can be answered in.
func (req *request) negotiate() (form, error) {
	accept := req.Header.Get("Accept")
	if accept == "" {
		accept = mediaJSON
	}
	// Typed clients all send this, so it is not parsed each time.
	if strings.HasPrefix(accept, mediaProtobuf+",") && !strings.Contains(accept, ";") && !req.body.Custom {
		return form{protobuf: true}, nil
	}
	for _, offer := range goautoneg.ParseAccept(accept) {
		if f, ok := req.formFor(offer); ok {
			f.pretty = req.flag("pretty") || !req.query.Has("pretty") && strings.HasPrefix(req.UserAgent(), "curl")
			return f, f.readRows(req.query.Get("includeObject"))
		}
	}
	return form{}, refusal(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable,
		fmt.Sprintf("only the following media types are accepted: %s, %s and, but for custom resources, %s", mediaJSON, mediaYAML, mediaProtobuf))
}

func (req *request) formFor(offer goautoneg.Accept) (f form, ok bool) {
	switch offer.Type + "/" + offer.SubType {
	case mediaJSON, "application/*", "*/*":
	case mediaYAML:
		f.yaml = true
	case mediaProtobuf:
		f.protobuf = true
	default:
		return f, false
	}
	if f.yaml && req.verb == apiserver.Watch {
		return f, false
	}
	as := offer.Params["as"]
	if as == "" {
		return f, !f.protobuf || !req.body.Custom
	}
	f.metaVersion = schema.GroupVersion{Group: offer.Params["g"], Version: offer.Params["v"]}
	if f.metaVersion.Group != metav1.GroupName || f.metaVersion.Version != "v1" && f.metaVersion.Version != "v1beta1" {
		return f, false
	}
	many := req.verb == apiserver.List || req.verb == apiserver.DeleteCollection
	f.table = as == "Table" && !f.protobuf && req.tableKind() != nil
	f.metadata = as == "PartialObjectMetadata" && !many || as == "PartialObjectMetadataList" && many
	return f, f.table || f.metadata
}

func (f *form) readRows(includeObject string) error {
	switch f.rows = metav1.IncludeObjectPolicy(includeObject); f.rows {
	case "":
		f.rows = metav1.IncludeMetadata
	case metav1.IncludeNone, metav1.IncludeMetadata, metav1.IncludeObject:
	default:
		return apierrors.NewBadRequest(fmt.Sprintf("includeObject is %q, and must be None, Metadata or Object", includeObject))
	}
	return nil
}
