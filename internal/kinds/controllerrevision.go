package kinds

import (
	"encoding/json"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

var _ = define(api.ControllerRevisions, Rules[*appsv1.ControllerRevision]{
	Validate: checked(validateControllerRevision),
	Columns: columns(
		text("Controller", "The workload whose history this is.", func(revision *appsv1.ControllerRevision) string {
			owner := metav1.GetControllerOfNoCopy(revision)
			if owner == nil {
				return none
			}
			return strings.ToLower(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String()) + "/" + owner.Name
		}),
		number("Revision", "Its place in that history.", func(revision *appsv1.ControllerRevision) int64 { return revision.Revision }),
	),
})

func validateControllerRevision(root *check.Field, revision, old *appsv1.ControllerRevision) {
	check.AtLeast(root.Child("revision"), &revision.Revision, 0)
	data, isObject := jsonObject(revision.Data.Raw)
	if !isObject {
		root.Child("data").Required("must be a JSON object")
	}
	if old != nil {
		// A patch may write the same data with its keys in another order.
		before, _ := jsonObject(old.Data.Raw)
		root.Child("data").Immutable(string(revision.Data.Raw), reflect.DeepEqual(data, before))
	}
}

func jsonObject(text []byte) (object map[string]any, ok bool) {
	err := json.Unmarshal(text, &object)
	return object, err == nil && object != nil
}
