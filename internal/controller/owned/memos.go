package owned

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// Memos are Notes that forget by themselves: each lasts until its owner is gone or
// the tenure ends. A new leader starts without them, so no promise may rest on one.
type Memos[N any] map[types.UID]*N

// KeepMemos returns empty memos on the objects of a table.
func KeepMemos[N any, O api.Object](r *controller.Runner, q *controller.Queue, owners client.Table[O]) Memos[N] {
	memos := Memos[N]{}
	r.OnStart(func(context.Context) { clear(memos) })
	controller.On(q, owners, func(old, owner O) {
		if Absent(owner) {
			delete(memos, old.GetUID())
		}
	})
	return memos
}

// On returns the memo on owner, which starts blank.
func (n Memos[N]) On(owner api.Object) *N {
	memo := n[owner.GetUID()]
	if memo == nil {
		memo = new(N)
		n[owner.GetUID()] = memo
	}
	return memo
}
