package apiserver

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/skiff-k8s/skiff/internal/api"
)

// patch returns a new object: current, which it leaves alone, with the write's patch applied.
func (p *planner) patch(resource *api.Resource, current api.Object) (api.Object, error) {
	document, err := json.Marshal(current)
	if err != nil {
		return nil, err
	}
	switch p.PatchType {
	case types.MergePatchType:
		document, err = jsonpatch.MergePatch(document, p.Body)
	case types.StrategicMergePatchType:
		document, err = strategicpatch.StrategicMergePatch(document, p.Body, resource.New())
	case types.JSONPatchType:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(p.Body); err == nil {
			document, err = operations.Apply(document)
		}
	default:
		return nil, apierrors.NewBadRequest("unknown patch type " + string(p.PatchType))
	}
	obj := resource.New()
	if err == nil {
		err = json.Unmarshal(document, obj)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return obj, nil
}
