//go:build browser && linux

package bench

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/skiff-k8s/skiff/skifftest"
	"github.com/skiff-k8s/skiff/test/browser"
)

// figures are measurements by their units.
type figures map[string]float64

func (f figures) String() (text string) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		text += fmt.Sprintf("%s %.0f, ", name, f[name])
	}
	return strings.TrimSuffix(text, ", ")
}

// BenchmarkDashboard measures what an open page costs a burst of 3,000 pods on 100 nodes.
// Each iteration is a pair of fresh clusters, one watched and one not, which take turns to
// go first. The figures come from the medians of each side. Run it with -benchtime=10x.
//
// slower-% is by the clock, and needs a quiet machine. cost-% is steadier: the CPU time of the
// whole browser and the gateway's extra, against the cluster's. The page draws the last pods after
// the burst has ended, and cost-to-drawn-% includes that.
func BenchmarkDashboard(b *testing.B) {
	const targetPercent = 10
	tab := browser.Launch(b)
	tab.StopInspecting()
	time.Sleep(3 * time.Second) // Chromium is busy with itself for a while.
	runs := map[bool][]figures{}
	for pair := 0; b.Loop(); pair++ {
		for _, watched := range []bool{pair%2 == 0, pair%2 != 0} {
			runs[watched] = append(runs[watched], burstOnce(b, tab, watched))
		}
		b.Logf("without: %v\nwith:    %v", runs[false][pair], runs[true][pair])
	}
	b.ReportMetric(0, "ns/op")
	cost := costOfPage(medians(runs[true]), medians(runs[false]))
	for unit, value := range cost {
		b.ReportMetric(value, unit)
	}
	if max(cost["slower-%"], cost["cost-%"]) > targetPercent {
		b.Errorf("the page costs over %d%%: %v", targetPercent, cost)
	}
}

func costOfPage(with, without figures) figures {
	extra := func(name string) float64 { return with[name] - without[name] }
	cluster := without["burst cluster"] + without["burst gateway"]
	page := with["burst browser"] + extra("burst gateway")
	return figures{
		"burst-ms":          without["ms"],
		"burst-cpu-ms":      cluster,
		"slower-%":          100 * extra("ms") / without["ms"],
		"cost-%":            100 * page / cluster,
		"cost-to-drawn-%":   100 * (page + with["drawn browser"] + with["drawn gateway"]) / cluster,
		"browser-ms":        with["burst browser"],
		"gateway-ms":        extra("burst gateway"),
		"cluster-ms":        extra("burst cluster"),
		"drawn-after-ms":    with["drawn ms"],
		"idle-browser-ms/s": with["idle browser"] / idleFor.Seconds(),
		"idle-cluster-ms/s": (extra("idle gateway") + extra("idle cluster")) / idleFor.Seconds(),
	}
}

// A cluster is left alone for settleFor, during which the page loads, and is then measured at rest for idleFor.
const settleFor, idleFor = 2 * time.Second, 2 * time.Second

// burstOnce returns the milliseconds of CPU that each group of processes used in each phase.
func burstOnce(b *testing.B, tab *browser.Tab, watched bool) figures {
	const nodes, deployments, replicas = 100, 100, 30
	launched, err := skifftest.Launch(b.Context(), skifftest.Options{Nodes: nodes})
	if err != nil {
		b.Fatal(err)
	}
	defer func() {
		tab.Open("about:blank")
		if err := launched.Close(); err != nil {
			b.Error(err)
		}
	}()
	cluster, settled := launched.For(b), time.Now().Add(settleFor)
	if watched {
		url, err := cluster.Command("dashboard", "--print-url").Output()
		if err != nil {
			b.Fatal(err)
		}
		tab.Open(strings.TrimSpace(string(url)))
		tab.Await("#census", "100 of 100 Ready")
		tab.Await("#timeline", "Ready pods")
	}
	config := cluster.Config()
	config.ContentType = runtime.ContentTypeProtobuf
	clients := kubernetes.NewForConfigOrDie(config)
	groups := map[int]string{}
	for _, p := range cluster.Status().Processes {
		if groups[p.PID] = "cluster"; p.Role == "gateway" {
			groups[p.PID] = "gateway"
		}
	}
	time.Sleep(time.Until(settled))
	for _, pid := range tab.PIDs() {
		groups[pid] = "browser"
	}

	used := figures{}
	phase := func(name string, run func()) {
		before := cpuTimes(slices.Collect(maps.Keys(groups)))
		run()
		for pid, after := range cpuTimes(slices.Collect(maps.Keys(before))) {
			used[fmt.Sprint(name, " ", groups[pid])] += (after - before[pid]).Seconds() * 1000
		}
	}
	phase("idle", func() { time.Sleep(idleFor) })
	phase("burst", func() { used["ms"] = deploy(b, clients, "app", deployments, replicas).Seconds() * 1000 })
	if watched {
		ended := time.Now()
		phase("drawn", func() { tab.Await("#census", "3,000 of 3,000 pods ready") })
		used["drawn ms"] = time.Since(ended).Seconds() * 1000
		if share, _ := strconv.ParseFloat(tab.Evaluate(colouredShare), 64); share < 0.1 {
			b.Fatalf("pods cover only %.2f of the map", share)
		}
	}
	return used
}

// colouredShare is how much of the map is not grey, as only pods are.
const colouredShare = `((map) => map.getContext("2d").getImageData(0, 0, map.width, map.height).data
	.filter((red, i, all) => !(i & 3) && Math.abs(red - all[i + 2]) > 40).length / (map.width * map.height))(document.querySelector("#map canvas"))`

// cpuTimes reads each process's CPU clock, which is far finer than the ticks in /proc. It leaves out those that have gone.
func cpuTimes(pids []int) map[int]time.Duration {
	const scheduledTime = 2 // See clock_getcpuclockid(3).
	times := map[int]time.Duration{}
	for _, pid := range pids {
		var clock unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|scheduledTime), &clock) == nil {
			times[pid] = time.Duration(clock.Nano())
		}
	}
	return times
}

func medians(runs []figures) figures {
	middle := figures{}
	for name := range runs[0] {
		var values []float64
		for _, run := range runs {
			values = append(values, run[name])
		}
		slices.Sort(values)
		middle[name] = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return middle
}
