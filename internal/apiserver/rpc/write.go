package rpc

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// maxWrites is the most writes in one call.
const maxWrites = 4096

var verbs = map[skiffv1.Write_Verb]apiserver.Verb{
	skiffv1.Write_VERB_CREATE: apiserver.Create, skiffv1.Write_VERB_UPDATE: apiserver.Update, skiffv1.Write_VERB_PATCH: apiserver.Patch,
	skiffv1.Write_VERB_DELETE: apiserver.Delete, skiffv1.Write_VERB_DELETE_COLLECTION: apiserver.DeleteCollection,
}

func (d *door) Write(ctx context.Context, request *skiffv1.WriteRequest) (*skiffv1.WriteResponse, error) {
	caller, err := d.caller(ctx)
	switch caller.Fence = request.Fence; {
	case err != nil:
	case len(request.Writes) > maxWrites:
		err = apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("a call takes at most %d writes", maxWrites))
	case caller.Fence != nil && (caller.Fence.Lease == "" || caller.Fence.Term == 0 || caller.Fence.Epoch == 0):
		err = apierrors.NewBadRequest("a fence needs its lease, term and epoch")
	}
	if err != nil {
		return nil, callError(err)
	}

	results := make([]skiffv1.WriteResult, len(request.Writes))
	response := &skiffv1.WriteResponse{Results: make([]*skiffv1.WriteResult, len(results))}
	writes, positions := make([]*apiserver.Write, 0, len(results)), make([]int, 0, len(results))
	for i, requested := range request.Writes {
		response.Results[i] = &results[i]
		if write, err := d.decodeWrite(ctx, requested); err != nil {
			results[i].Error = encodeError(err)
		} else {
			writes, positions = append(writes, write), append(positions, i)
		}
	}
	for n, result := range d.server.Write(ctx, caller, writes...) {
		encoded := &results[positions[n]]
		encoded.Version, encoded.Error = uint64(result.Version), encodeError(result.Err)
		for _, warning := range result.Warnings {
			// It may quote the object, and other bytes than UTF-8 would lose the whole reply.
			encoded.Warnings = append(encoded.Warnings, strings.ToValidUTF8(warning, "?"))
		}
		if result.Entry != nil && request.Writes[positions[n]].ReturnObject {
			encoded.Body = result.Entry.Body()
		}
	}
	return response, nil
}

func (d *door) decodeWrite(ctx context.Context, w *skiffv1.Write) (*apiserver.Write, error) {
	target, err := d.target(ctx, w.Resource, w.Subresource, w.Namespace, w.Name)
	if err != nil {
		return nil, err
	}
	write := &apiserver.Write{
		Verb: verbs[w.Verb], Target: target, Body: w.Body, PatchType: types.PatchType(w.PatchType), FieldValidation: metav1.FieldValidationWarn,
		IfVersion: api.Version(w.IfVersion), IfUID: types.UID(w.IfUid),
		FieldManager: w.FieldManager, Force: w.Force, DryRun: w.DryRun, Actor: w.Actor, Cause: api.Version(w.Cause),
	}
	switch write.Verb {
	case "":
		return nil, apierrors.NewBadRequest("a write needs a verb")
	case apiserver.DeleteCollection:
		if write.Selector, err = apiserver.NewSelector(target.Kind, w.Namespace, w.Labels, w.Fields); err != nil {
			return nil, err
		}
		write.Name = ""
		fallthrough
	case apiserver.Delete:
		if err := write.DeleteOptions.Unmarshal(w.Body); err != nil {
			return nil, apierrors.NewBadRequest("the body is not a DeleteOptions: " + err.Error())
		}
		write.DryRun = write.DryRun || len(write.DeleteOptions.DryRun) > 0
	}
	return write, nil
}
