package rest

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver"
)

func (req *request) get(ctx context.Context) error {
	entry, err := req.server.Get(ctx, req.caller, req.target)
	if err != nil {
		return err
	}
	return req.replyObject(http.StatusOK, entry)
}

func (req *request) list(ctx context.Context) error {
	query, err := req.readListQuery()
	if err != nil {
		return err
	}
	if query.Continue != "" && query.version != 0 {
		return apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
	}
	// With a limit and no resourceVersionMatch, a version has always meant that very one.
	exact := query.ResourceVersionMatch == metav1.ResourceVersionMatchExact || query.ResourceVersionMatch == "" && query.Limit > 0 && query.version != 0
	page, err := req.server.List(ctx, req.caller, query.selector,
		apiserver.ListOptions{Limit: max(query.Limit, 0), Continue: query.Continue, Version: query.version, Exact: exact})
	if err != nil {
		return err
	}
	return req.replyList(metav1.ListMeta{ResourceVersion: page.Version.String(), Continue: page.Continue, RemainingItemCount: page.Remaining}, page.Entries)
}

// listQuery is the query of a list, a watch or a deletecollection.
type listQuery struct {
	metav1.ListOptions
	selector *apiserver.Selector
	version  api.Version
}

func (req *request) readListQuery() (query listQuery, err error) {
	if err := metav1.Convert_url_Values_To_v1_ListOptions(&req.query, &query.ListOptions, nil); err != nil {
		return query, badQuery(err)
	}
	if query.version, err = api.ParseVersion(query.ResourceVersion); err != nil {
		return query, badQuery(err)
	}
	problems := listvalidation.ValidateListOptions(&internalversion.ListOptions{
		Watch: req.verb == apiserver.Watch, Continue: query.Continue, SendInitialEvents: query.SendInitialEvents,
		ResourceVersion: query.ResourceVersion, ResourceVersionMatch: query.ResourceVersionMatch,
	}, true)
	if err := invalidOptions("ListOptions", problems); err != nil {
		return query, err
	}
	if req.target.Name != "" {
		query.FieldSelector = "metadata.name=" + fields.EscapeValue(req.target.Name) + "," + query.FieldSelector
	}
	query.selector, err = apiserver.NewSelector(req.target.Kind, req.target.Namespace, query.LabelSelector, query.FieldSelector)
	return query, err
}

func badQuery(why error) error { return apierrors.NewBadRequest("invalid query: " + why.Error()) }

func invalidOptions(kind string, problems field.ErrorList) error {
	if len(problems) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", problems)
}
