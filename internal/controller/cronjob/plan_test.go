package cronjob

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/controller"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

var born = time.Date(2026, 3, 1, 0, 0, 10, 0, time.UTC)

func newCronJob(spec batchv1.CronJobSpec) *batchv1.CronJob {
	return &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "tick", UID: "tick", CreationTimestamp: metav1.NewTime(born)}, Spec: spec}
}

func TestDecide(t *testing.T) {
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		spec batchv1.CronJobSpec
		age  time.Duration
		busy bool
		want verdict
		due  string
	}{
		"too soon":            {spec: batchv1.CronJobSpec{Schedule: "* * * * *"}, age: 49 * time.Second},
		"on the dot":          {spec: batchv1.CronJobSpec{Schedule: "* * * * *"}, age: 50 * time.Second, want: start, due: "2026-03-01 00:01:00"},
		"a year of misses":    {spec: batchv1.CronJobSpec{Schedule: "* * * * *"}, age: 365 * day, want: start, due: "2027-03-01 00:00:00"},
		"an interval":         {spec: batchv1.CronJobSpec{Schedule: "@every 7s"}, age: 20 * time.Second, want: start, due: "2026-03-01 00:00:24"},
		"winter in New York":  {spec: batchv1.CronJobSpec{Schedule: "0 9 * * *", TimeZone: new("America/New_York")}, age: day, want: start, due: "2026-03-01 14:00:00"},
		"summer in New York":  {spec: batchv1.CronJobSpec{Schedule: "0 9 * * *", TimeZone: new("America/New_York")}, age: 10 * day, want: start, due: "2026-03-10 13:00:00"},
		"never":               {spec: batchv1.CronJobSpec{Schedule: "0 0 30 2 *"}, age: 900 * day},
		"the clock went back": {spec: batchv1.CronJobSpec{Schedule: "* * * * *"}, age: -day},
		"just in time":        {spec: batchv1.CronJobSpec{Schedule: "@daily", StartingDeadlineSeconds: new(int64(10))}, age: day, want: start, due: "2026-03-02 00:00:00"},
		"too late":            {spec: batchv1.CronJobSpec{Schedule: "@daily", StartingDeadlineSeconds: new(int64(9))}, age: day, want: tooLate, due: "2026-03-02 00:00:00"},
		"allowed":             {spec: batchv1.CronJobSpec{Schedule: "@daily"}, busy: true, age: day, want: start, due: "2026-03-02 00:00:00"},
		"forbidden":           {spec: batchv1.CronJobSpec{Schedule: "@daily", ConcurrencyPolicy: "Forbid"}, busy: true, age: day, want: forbidden, due: "2026-03-02 00:00:00"},
	} {
		cronJob := newCronJob(c.spec)
		if c.busy {
			cronJob.Status.Active = make([]corev1.ObjectReference, 1)
		}
		schedule, err := parseSchedule(&c.spec)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, due, next := decide(cronJob, schedule, born.Add(c.age))
		if got != c.want || got != idle && due.UTC().Format(time.DateTime) != c.due || !next.IsZero() && !next.After(born.Add(c.age)) {
			t.Errorf("%s: got verdict %d for %s, next %s", name, got, due.UTC(), next.UTC())
		}
	}
}

// Writes are lost at random, and each Job vanishes as soon as it can.
func TestEachTickGetsOneJob(t *testing.T) {
	for seed := range uint64(50) {
		random, cronJob := rand.New(rand.NewPCG(seed, 0)), newCronJob(batchv1.CronJobSpec{Schedule: "* * * * *"})
		var jobs []*batchv1.Job
		var created []string
		for second := range 600 {
			pass := &controller.Pass{Now: born.Add(time.Duration(second) * time.Second)}
			reconcile(pass, cronJob, jobs)
			for _, step := range pass.Steps {
				switch {
				case random.IntN(2) == 0:
				case step.Verb == skiffv1.Write_VERB_CREATE:
					jobs, created = append(jobs, step.Object.(*batchv1.Job)), append(created, step.Key.Name)
				case step.Verb == skiffv1.Write_VERB_UPDATE:
					cronJob.Status = step.Object.(*batchv1.CronJob).Status
				case step.Verb == skiffv1.Write_VERB_PATCH:
					jobs = slices.DeleteFunc(jobs, func(child *batchv1.Job) bool { return child.Name == step.Key.Name })
				}
			}
		}
		if len(created) < 9 || len(slices.Compact(slices.Clone(created))) != len(created) {
			t.Fatalf("seed %d: ten ticks got %v", seed, created)
		}
	}
}
