package rest

import (
	"context"
	"net/http"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/apiserver"
)

func (req *request) write(ctx context.Context) error {
	growStack(0)
	write := &apiserver.Write{Verb: req.verb, Target: req.target}
	var err error
	switch req.verb {
	case apiserver.Create, apiserver.Update:
		err = req.readPut(write)
	case apiserver.Patch:
		err = req.readPatch(write)
	default:
		err = req.readDelete(write)
	}
	if err != nil {
		return err
	}
	if write.FieldManager == "" {
		write.FieldManager = clientName(req.UserAgent())
	}
	write.Actor = write.FieldManager

	result := req.server.Write(ctx, req.caller, write)[0]
	req.warn(result.Warnings)
	if result.Err != nil {
		return result.Err
	}
	return req.replyWritten(&result)
}

// growStack gives a request's new goroutine the stack that a write needs, while there is
// little on it to move. Growing it step by step, deep in a plan, took a twelfth of the time.
//
//go:noinline
func growStack(i int) byte {
	var room [16 << 10]byte
	return room[i]
}

func (req *request) replyWritten(result *apiserver.Result) error {
	code := http.StatusOK
	if result.Created || req.verb == apiserver.Create {
		code = http.StatusCreated
	}
	kind := req.target.Kind
	switch {
	case req.verb == apiserver.DeleteCollection:
		return req.replyList(metav1.ListMeta{ResourceVersion: result.Version.String()}, result.Collection)
	case result.Entry == nil:
		return req.replyStatus(code, metav1.Status{Status: metav1.StatusSuccess, Code: int32(code)})
	case req.verb == apiserver.Delete && result.Removed && !kind.ReturnDeleted:
		last, err := result.Entry.Metadata()
		if err != nil {
			return err
		}
		details := &metav1.StatusDetails{Name: last.Name, Group: kind.Group, Kind: kind.Plural, UID: last.UID}
		return req.replyStatus(code, metav1.Status{Status: metav1.StatusSuccess, Details: details})
	}
	return req.replyObject(code, result.Entry)
}

// clientName returns "kubectl" for "kubectl/v1.34.3 (linux/amd64)", as a valid field manager.
func clientName(userAgent string) string {
	name := userAgent[:min(len(userAgent), metavalidation.FieldManagerMaxLength)]
	if end := strings.IndexFunc(name, func(r rune) bool {
		return r == '/' || r == ' ' || r == unicode.ReplacementChar || !unicode.IsPrint(r)
	}); end >= 0 {
		name = name[:end]
	}
	if name == "" {
		return "unknown"
	}
	return name
}

// readPut reads a create or an update, which take the same options.
func (req *request) readPut(write *apiserver.Write) (err error) {
	if req.query != nil {
		var options metav1.CreateOptions
		if err := metav1.Convert_url_Values_To_v1_CreateOptions(&req.query, &options, nil); err != nil {
			return badQuery(err)
		}
		kind := "CreateOptions"
		if req.verb == apiserver.Update {
			kind = "UpdateOptions"
		}
		if err := invalidOptions(kind, metavalidation.ValidateCreateOptions(&options)); err != nil {
			return err
		}
		write.DryRun, write.FieldManager, write.FieldValidation = len(options.DryRun) > 0, options.FieldManager, options.FieldValidation
	}
	write.Body, err = req.readObject(write.FieldValidation)
	return err
}

func (req *request) readPatch(write *apiserver.Write) (err error) {
	write.PatchType = types.PatchType(req.contentType())
	var options metav1.PatchOptions
	if err := metav1.Convert_url_Values_To_v1_PatchOptions(&req.query, &options, nil); err != nil {
		return badQuery(err)
	}
	if err := invalidOptions("PatchOptions", metavalidation.ValidatePatchOptions(&options, write.PatchType)); err != nil {
		return err
	}
	write.DryRun, write.FieldManager, write.FieldValidation = len(options.DryRun) > 0, options.FieldManager, options.FieldValidation
	write.Force = options.Force != nil && *options.Force
	write.Body, err = req.readBody()
	return err
}

// readDelete takes the options from the query, and then from the body.
func (req *request) readDelete(write *apiserver.Write) error {
	options := &write.DeleteOptions
	if err := metav1.Convert_url_Values_To_v1_DeleteOptions(&req.query, options, nil); err != nil {
		return badQuery(err)
	}
	dryRunInQuery := options.DryRun
	if err := req.readDeleteOptions(options); err != nil {
		return err
	}
	if len(options.DryRun) == 0 {
		options.DryRun = dryRunInQuery
	}
	if err := invalidOptions("DeleteOptions", metavalidation.ValidateDeleteOptions(options)); err != nil {
		return err
	}
	write.DryRun = len(options.DryRun) > 0
	if req.verb == apiserver.Delete {
		return nil
	}
	query, err := req.readListQuery()
	write.Selector = query.selector
	return err
}
