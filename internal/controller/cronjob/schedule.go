package cronjob

import (
	"fmt"
	"sort"
	"strings"
	"time"
	_ "time/tzdata" // Every replica must read a zone alike, whatever its machine has.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"
)

// parseSchedule reads a CronJob's schedule in its time zone, or in UTC.
func parseSchedule(spec *batchv1.CronJobSpec) (cron.Schedule, error) {
	if strings.Contains(spec.Schedule, "TZ") {
		return nil, fmt.Errorf("schedule %q names a time zone: use spec.timeZone", spec.Schedule)
	}
	return cron.ParseStandard("TZ=" + ptr.Deref(spec.TimeZone, "UTC") + " " + strings.TrimSpace(spec.Schedule))
}

// ticksAround returns the last tick that is after since and not after now, and the first
// one after both. Either is zero if there is none. Its cost hardly depends on how many
// ticks were missed.
func ticksAround(schedule cron.Schedule, since, now time.Time) (due, next time.Time) {
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok {
		last := since.Add(max(now.Sub(since), 0).Truncate(every.Delay))
		if last.After(since) {
			due = last
		}
		return due, last.Add(every.Delay)
	}
	after := func(seconds int) time.Time { return schedule.Next(since.Add(time.Duration(seconds) * time.Second)) }
	quiet := sort.Search(int(now.Sub(since)/time.Second), func(seconds int) bool {
		tick := after(seconds)
		return tick.IsZero() || tick.After(now)
	})
	if quiet <= 0 {
		return time.Time{}, after(0)
	}
	return after(quiet - 1), after(quiet)
}
