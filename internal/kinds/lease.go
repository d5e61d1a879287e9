package kinds

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// Lease is the kind of api.Leases.
var Lease = define(api.Leases, Rules[*coordinationv1.Lease]{
	Validate: checked(func(root *check.Field, lease, _ *coordinationv1.Lease) {
		spec := root.Child("spec")
		check.AtLeast(spec.Child("leaseDurationSeconds"), lease.Spec.LeaseDurationSeconds, 1)
		check.AtLeast(spec.Child("leaseTransitions"), lease.Spec.LeaseTransitions, 0)
	}),
	Warnings: warned(func(root *check.Field, lease *coordinationv1.Lease) {
		root.Child("spec").Child("strategy").Ignored(lease.Spec.Strategy != nil)
		root.Child("spec").Child("preferredHolder").Ignored(lease.Spec.PreferredHolder != nil)
	}),
	Urgency: api.Urgent, CreateOnUpdate: true,
	Columns: columns(text("Holder", "Who holds the lease.", func(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") })),
})
