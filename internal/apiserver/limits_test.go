package apiserver

import (
	"fmt"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/store"
)

func TestLimitIsSharedOutAndSparesComponents(t *testing.T) {
	l := newRequestLimit()
	var release func()
	for user := range l.total / l.perUser {
		greedy := &User{Name: fmt.Sprint("user-", user)}
		for range l.perUser {
			var err error
			if release, err = l.take(greedy); err != nil {
				t.Fatal(err)
			}
		}
		_, err := l.take(greedy)
		if seconds, _ := apierrors.SuggestsClientDelay(err); !apierrors.IsTooManyRequests(err) || seconds != 1 {
			t.Fatalf("past its share, a user got %v", err)
		}
	}
	if _, err := l.take(&User{Name: "latecomer"}); err == nil {
		t.Error("the total was exceeded")
	}
	if _, err := l.take(&User{Name: api.ProcessUser("nodelet-1"), Groups: []string{api.RoleNodelet.Group()}}); err != nil {
		t.Errorf("a nodelet got %v", err)
	}
	release()
	if _, err := l.take(&User{Name: "latecomer"}); err != nil {
		t.Errorf("after a release: %v", err)
	}
}

func TestExpiredPicksTheOldAndTheExcess(t *testing.T) {
	written := func(entry *store.Entry) time.Time { return time.UnixMicro(int64(entry.Version)) }
	for _, c := range []struct {
		rules []retentionRule
		want  []api.Version
	}{
		{[]retentionRule{{time.Hour, 0}}, nil},
		{[]retentionRule{{2 * time.Microsecond, 0}}, []api.Version{1, 2}},
		{[]retentionRule{{time.Hour, 0}, {0, 3}}, []api.Version{1}},
		{[]retentionRule{{time.Hour, 0}, {2 * time.Microsecond, 1}}, []api.Version{1, 2}},
		{[]retentionRule{{time.Hour, 0}, {2 * time.Microsecond, 4}}, nil},
		{[]retentionRule{{time.Microsecond, 0}, {0, 3}}, []api.Version{1, 2, 3}},
	} {
		var entries []*store.Entry
		for _, n := range []int64{3, 1, 4, 2} {
			entries = append(entries, &store.Entry{Version: api.Version(n)})
		}
		var got []api.Version
		for _, entry := range expired(entries, written, time.UnixMicro(5), c.rules) {
			got = append(got, entry.Version)
		}
		if slices.Sort(got); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
