package kinds

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

// ServiceAccount is the kind of api.ServiceAccounts.
var ServiceAccount = define(api.ServiceAccounts, Rules[*corev1.ServiceAccount]{
	ShortNames: []string{"sa"}, ReturnDeleted: true,
	Columns: columns(number("Secrets", "How many secrets it lists.", func(account *corev1.ServiceAccount) int { return len(account.Secrets) })),
})
