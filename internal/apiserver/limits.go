package apiserver

import (
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/apiserver/auth"
)

// limit caps how many of something an apiserver's clients have at once. No user can
// take all of it. The cluster's own components are not counted, and so never refused.
type limit struct {
	what           string
	perUser, total int

	mu     sync.Mutex
	held   int
	byUser map[string]int
}

func newRequestLimit() *limit {
	return &limit{what: "requests in flight", perUser: 1024, total: 4096, byUser: map[string]int{}}
}

func newWatchLimit() *limit {
	return &limit{what: "watches", perUser: 4096, total: 16384, byUser: map[string]int{}}
}

// take returns the function that gives a place back, or refuses at once if there is none.
func (l *limit) take(user *User) (release func(), err error) {
	if role, _ := auth.RoleOf(user); role != "" {
		return func() {}, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held >= l.total || l.byUser[user.Name] >= l.perUser {
		return nil, apierrors.NewTooManyRequests(fmt.Sprintf("too many %s: an apiserver takes %d from one user and %d in all", l.what, l.perUser, l.total), 1)
	}
	l.held++
	l.byUser[user.Name]++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.held--
		if l.byUser[user.Name]--; l.byUser[user.Name] == 0 {
			delete(l.byUser, user.Name)
		}
	}, nil
}
