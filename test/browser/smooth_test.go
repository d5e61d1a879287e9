//go:build browser

package browser

import (
	"strconv"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"

	"github.com/skiff-k8s/skiff/skifftest"
)

// watchDrawing counts the frames that changed the map, and notes each task of over 50 ms.
const watchDrawing = `(() => {
	Object.assign(window, {mapFrames: 0, longTasks: [0]});
	new MutationObserver(() => mapFrames++).observe(document.querySelector("#census"), {childList: true});
	new PerformanceObserver((list) => longTasks.push(...list.getEntries().map((task) => task.duration))).observe({type: "longtask"});
})()`

// BenchmarkRollout measures how the page keeps up while 30,000 pods on 1,000 nodes are replaced. Run it with -benchtime=1x.
// A frame's cost is the CPU time of the page's main thread. A long task is timed by the clock, so it includes waiting for a core.
func BenchmarkRollout(b *testing.B) {
	p := start(b, skifftest.Options{Nodes: 1000})
	p.Open(p.url)
	p.scaleSample(30_000)
	p.StopInspecting()
	_, err := chromedp.Call(p.ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
	p.must(err)
	p.Evaluate(watchDrawing)
	before := p.mainThreadSeconds()
	for b.Loop() {
		p.skiff("kubectl", "rollout", "restart", "deployment/sample")
		p.skiff("kubectl", "rollout", "status", "deployment/sample")
		p.Await("#census", "30,000 of 30,000 pods ready")
	}
	after := p.mainThreadSeconds()
	number := func(script string) float64 {
		value, err := strconv.ParseFloat(p.Evaluate("%s", script), 64)
		p.must(err)
		return value
	}
	frames := number("mapFrames")
	b.ReportMetric(frames/b.Elapsed().Seconds(), "frames/s")
	for metric, unit := range map[string]string{"TaskDuration": "cpu-ms/frame", "LayoutDuration": "layout-ms/frame"} {
		b.ReportMetric((after[metric]-before[metric])*1000/frames, unit)
	}
	b.ReportMetric(number("longTasks.length - 1"), "long-tasks")
	b.ReportMetric(number("Math.max(...longTasks)"), "longest-task-ms")
}

func (p *page) mainThreadSeconds() map[string]float64 {
	result, err := chromedp.Call(p.ctx, performance.GetMetrics, cdp.Empty{})
	p.must(err)
	metrics := map[string]float64{}
	for _, metric := range result.Metrics {
		metrics[metric.Name] = metric.Value
	}
	return metrics
}
