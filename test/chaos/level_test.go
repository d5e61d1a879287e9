//go:build soak

package chaos

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/skiff-k8s/skiff/skifftest"
)

const (
	sampleEvery = 20 * time.Second
	// filled is when all that is kept for a time has filled up. The watch history takes longest.
	filled = 15 * time.Minute
	mib    = 1 << 20
)

// A gauge is something that a process uses. It is level if it rises by no more than a share and a slack.
type gauge struct {
	name, metric       string
	unit, share, slack float64
}

var gauges = []gauge{
	{"heap MiB", "go_memstats_heap_alloc_bytes", mib, 0.05, 0.5},
	{"RSS MiB", "process_resident_memory_bytes", mib, 0.10, 4},
	{"goroutines", "go_goroutines", 1, 0, 10},
	{"open files", "process_open_fds", 1, 0, 5},
	{"data MiB", "", mib, 0.02, 1},
}

// sample has what the greediest process of each role uses, by gauge and role. That stays
// comparable when another process takes the lead.
type sample struct {
	at   time.Duration
	used map[string]map[string]float64
}

// takeSample also returns each process's heap profile.
func takeSample(cluster *skifftest.Cluster, at time.Duration) (sample, map[string]string) {
	s, profiles := sample{at, map[string]map[string]float64{}}, map[string]string{}
	for _, g := range gauges {
		s.used[g.name] = map[string]float64{}
	}
	for _, p := range cluster.Status().Processes {
		// This collects the garbage, so what the heap holds next is live.
		profiles[p.Name] = cluster.CallAdmin(p.Name, "GET", "/debug/pprof/heap?gc=1")
		metrics := cluster.Metrics(p.Name)
		for _, g := range gauges {
			var value float64
			if g.metric == "" {
				value = folderSize(cluster.DataDir(p.Name)) + folderSize(filepath.Join(filepath.Dir(cluster.KubeconfigPath()), "logs", p.Name+".log"))
			} else if _, rest, found := strings.Cut(metrics, "\n"+g.metric+" "); found {
				line, _, _ := strings.Cut(rest, "\n")
				value, _ = strconv.ParseFloat(line, 64)
			}
			s.used[g.name][string(p.Role)] = max(s.used[g.name][string(p.Role)], value/g.unit)
		}
	}
	return s, profiles
}

func folderSize(dir string) (bytes float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				bytes += float64(info.Size())
			}
		}
		return nil // Files come and go.
	})
	return bytes
}

// floor is the least that was used in a span of time. Garbage and the Raft log come in
// waves, and only a leak lifts the troughs.
func floor(samples []sample, g gauge, role string, from, to time.Duration) float64 {
	var values []float64
	for _, s := range samples {
		if from < s.at && s.at <= to {
			values = append(values, s.used[g.name][role])
		}
	}
	if values == nil {
		return 0
	}
	return slices.Min(values)
}

func tableByMinute(samples []sample, roles []string, length time.Duration) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "minute\t%s\t\n", strings.Join(roles, "\t"))
	for end := time.Minute; end <= length; end += time.Minute {
		fmt.Fprintf(table, "%.0f\t", end.Minutes())
		for _, role := range roles {
			for _, g := range gauges {
				fmt.Fprintf(table, "%6.*f", map[bool]int{true: 1}[g.unit > 1], floor(samples, g, role, end-time.Minute, end))
			}
			fmt.Fprint(table, "\t")
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush()
	return text.String()
}

// churnLevelsOff keeps one cluster with default settings under steady churn. What its processes
// use in the last quarter of the time must be level with the quarter before.
func churnLevelsOff(t *testing.T, length time.Duration) {
	cluster, evidence := skifftest.Start(t, skifftest.Options{}), evidenceDir(t)
	churner := newChurner(t, cluster.Config())
	var samples []sample
	rounds, failed, cleared := 0, 0, 0
	ticker := time.NewTicker(roundEvery)
	defer ticker.Stop()
	for began, due := time.Now(), sampleEvery; due <= length; rounds++ {
		if err := churner.round(t.Context(), rounds); err != nil {
			failed++
			t.Logf("round %d: %v", rounds, err)
		}
		for cleared <= rounds-lifetime && churner.clear(t.Context(), cleared) == nil {
			cleared++
		}
		if <-ticker.C; time.Since(began) < due {
			continue
		}
		s, profiles := takeSample(cluster, due)
		for name, profile := range profiles {
			if due%time.Minute == 0 {
				_ = os.WriteFile(filepath.Join(evidence, fmt.Sprintf("%s.%02.0f.heap", name, due.Minutes())), []byte(profile), 0o600)
			}
		}
		samples, due = append(samples, s), due+sampleEvery
	}
	if len(samples) == 0 {
		t.Skipf("-churn %s is too short for a sample", length)
	}

	roles := slices.Sorted(maps.Keys(samples[0].used[gauges[0].name]))
	var names []string
	for _, g := range gauges {
		names = append(names, g.name)
	}
	t.Logf("%d rounds, of which %d failed. For each role's greediest process: %s\n%s", rounds, failed, strings.Join(names, ", "), tableByMinute(samples, roles, length))
	if planned := int(length / roundEvery); rounds-failed < planned*3/4 {
		t.Errorf("only %d of %d rounds were done, so the churn was not steady", rounds-failed, planned)
	}
	if length/2 < filled {
		t.Skipf("nothing is judged under -churn %s, since the history takes %s to fill", 2*filled, filled)
	}
	for _, role := range roles {
		for _, g := range gauges {
			before, after := floor(samples, g, role, length/2, length*3/4), floor(samples, g, role, length*3/4, length)
			if after > before*(1+g.share)+g.slack {
				t.Errorf("%s: %s rose from %.1f to %.1f", role, g.name, before, after)
			}
		}
	}
}
