package owned

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// statusLull is how long the status of work in progress may go unwritten.
const statusLull = 250 * time.Millisecond

// Notes returns a map for what a controller remembers about keys. Each tenure starts with it empty.
func Notes[V any](r *controller.Runner) map[api.Key]V {
	notes := map[api.Key]V{}
	r.OnStart(func(context.Context) { clear(notes) })
	return notes
}

// AnyVersion is client.Identity for a write that need not lose a race with changes to
// other fields. A status can be one: it has a single writer, and names its generation.
func AnyVersion(obj metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID()}
}

// Lull spares the store the statuses that would be out of date within moments. It holds,
// for each key, since when its stored status has been behind.
type Lull map[api.Key]time.Time

// Due reports whether the pass should write its status: at once if that is final, and
// otherwise after a short wait. Call it in every pass, with stale false for a key that is gone.
func (l Lull) Due(pass *controller.Pass, stale, final bool) bool {
	if stale && !final {
		if _, waiting := l[pass.Key]; !waiting {
			l[pass.Key] = pass.Now
		}
		if due := l[pass.Key].Add(statusLull); due.After(pass.Now) {
			pass.RevisitAt(due)
			return false
		}
	}
	delete(l, pass.Key)
	return stale
}
