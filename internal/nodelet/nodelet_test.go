package nodelet

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

func TestEverySlotHasRangesOfItsOwn(t *testing.T) {
	seen := map[netip.Prefix]bool{}
	for slot := range slots {
		for _, prefix := range []netip.Prefix{podRange(slot, 110), podRange(slot, 1000)} {
			if seen[prefix] || prefix != prefix.Masked() || prefix.Overlaps(api.ServiceRange) || prefix.Overlaps(netip.MustParsePrefix("10.99.0.0/16")) {
				t.Fatalf("slot %d has %s", slot, prefix)
			}
			seen[prefix] = true
		}
	}
}

func TestEvictionOrder(t *testing.T) {
	want := []suspect{{used: 9}, {used: 9, request: 5}, {priority: 1, used: 99}, {used: 50, request: 50}, {priority: 1, used: 1, request: 1}}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, evictsBefore); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLogOptions(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 4, 0, time.UTC)
	log := func(_ context.Context, _ bool, emit func(lifecycle.Line) error) error {
		for i, text := range []string{"one\n", "two\n", "thr", "ee\n"} {
			if err := emit(lifecycle.Line{At: now.Add(time.Duration(i-4) * time.Second), Text: []byte(text)}); err != nil {
				return err
			}
		}
		return emit(lifecycle.Line{})
	}
	for want, options := range map[string]corev1.PodLogOptions{
		"one\ntwo\nthree\n":                      {},
		"":                                       {TailLines: new(int64(0))},
		"two\nthree\n":                           {TailLines: new(int64(2))},
		"tw":                                     {TailLines: new(int64(2)), LimitBytes: new(int64(2))},
		"2030-01-01T00:00:02.000000000Z three\n": {SinceSeconds: new(int64(2)), Timestamps: true},
	} {
		var got strings.Builder
		if err := printLog(t.Context(), &got, func() error { return nil }, log, &options, now); got.String() != want || err != nil {
			t.Errorf("got %q (%v), want %q", got.String(), err, want)
		}
	}
}
