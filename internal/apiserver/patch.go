package apiserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/manifest"
)

// maxPatchOperations bounds a JSON patch.
const maxPatchOperations = 10_000

// Each copy can double a document, so a few dozen would fill any memory.
func init() { jsonpatch.AccumulatedCopySizeLimit = manifest.MaxBytes }

func checkPatchType(resource *api.Resource, patchType types.PatchType) error {
	accepted := resource.PatchTypes()
	if slices.Contains(accepted, string(patchType)) {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusUnsupportedMediaType, Reason: metav1.StatusReasonUnsupportedMediaType,
		Message: fmt.Sprintf("a patch of type %q is not supported here; the accepted media types are: %s", patchType, strings.Join(accepted, ", ")),
	}}
}

// patch returns a new object: current, which it leaves alone, with the write's patch applied.
func (p *planner) patch(resource *api.Resource, current api.Object) (api.Object, error) {
	if err := checkPatchType(resource, p.PatchType); err != nil {
		return nil, err
	}
	if p.PatchType == types.ApplyYAMLPatchType {
		return p.apply(resource)
	}
	patch, err := manifest.FromJSON(p.Body)
	if err != nil {
		return nil, err
	}
	var parsed any
	repeated, err := manifest.Unmarshal(patch, &parsed)
	if err != nil {
		return nil, badPatch(err)
	}
	current.GetObjectKind().SetGroupVersionKind(resource.GroupVersionKind)
	document, err := json.Marshal(current)
	current.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	if err != nil {
		return nil, err
	}
	switch _, isObject := parsed.(map[string]any); {
	case p.PatchType == types.JSONPatchType:
		document, err = applyOperations(document, patch)
	case !isObject:
		err = apierrors.NewBadRequest("a merge patch must be a JSON object")
	default:
		document, err = merge(resource, p.PatchType, document, patch)
	}
	if err != nil {
		return nil, err
	}
	return p.decodePatched(resource, document, repeated)
}

func applyOperations(document, patch []byte) (patched []byte, err error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, apierrors.NewBadRequest(`a JSON patch must be a list such as [{"op": "remove", "path": "/spec/paused"}]`)
	}
	if len(operations) > maxPatchOperations {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the JSON patch has %d operations, and the limit is %d", len(operations), maxPatchOperations))
	}
	defer refuseOnPanic(&err)
	if patched, err = operations.Apply(document); err != nil {
		return nil, invalidPatch(err)
	}
	return patched, nil
}

func merge(resource *api.Resource, patchType types.PatchType, document, patch []byte) (merged []byte, err error) {
	defer refuseOnPanic(&err)
	if patchType == types.MergePatchType {
		merged, err = jsonpatch.MergePatch(document, patch)
	} else {
		merged, err = strategicpatch.StrategicMergePatch(document, patch, resource.New())
	}
	if err != nil {
		return nil, badPatch(err)
	}
	return merged, nil
}

// refuseOnPanic is for the patch libraries, which panic on some values of the wrong shape.
func refuseOnPanic(err *error) {
	if problem := recover(); problem != nil {
		*err = badPatch(fmt.Errorf("a value has the wrong shape: %v", problem))
	}
}

// decodePatched reads what a patch produced. doubts are those that the patch itself raised.
func (p *planner) decodePatched(resource *api.Resource, document []byte, doubts manifest.Doubts) (api.Object, error) {
	if err := manifest.CheckDepth(document); err != nil {
		return nil, err
	}
	obj, unknown, err := manifest.Decode(resource, document)
	if err != nil {
		return nil, invalidPatch(err)
	}
	warnings, err := append(doubts, unknown...).Judge(p.FieldValidation)
	if err != nil {
		return nil, invalidPatch(err)
	}
	p.warnings = append(p.warnings, warnings...)
	return obj, nil
}

func badPatch(why error) error {
	return apierrors.NewBadRequest("cannot use the patch: " + why.Error())
}

func invalidPatch(why error) error {
	return apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), field.OmitValueType{}, why.Error())})
}
