package controller

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
)

func TestNewWorkOvertakesTheBacklog(t *testing.T) {
	const backlog, fresh = 1000, 5000
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	keyOf := func(number int) api.Key { return api.Key{Name: strconv.Itoa(number)} }
	runner := NewRunner(client.NewCache(nil))
	var order []int
	var queue *Queue
	queue = runner.Add("test", func(pass *Pass) {
		number, _ := strconv.Atoi(pass.Key.Name)
		switch order = append(order, number); {
		case len(order) == 1:
			runner.Post(ctx, func() { queue.Add(keyOf(fresh)); queue.Add(keyOf(2)) })
		case number == 1:
			stop()
		}
	})
	var want []int
	for number := backlog; number > 0; number-- {
		if queue.Lost(keyOf(number), api.Version(number)); number != 2 {
			want = append(want, number)
		}
	}
	runner.Run(ctx, &client.Writer{})

	// Each key has one pass: the latest first, and those that changed meanwhile after one turn.
	if want = slices.Insert(want, backlogPerTurn, fresh, 2); !slices.Equal(order, want) {
		t.Errorf("the passes were %v, want %v", order, want)
	}
}
