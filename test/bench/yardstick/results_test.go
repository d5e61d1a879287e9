package main

import (
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"
)

func TestSavedRunsMakeOneReport(t *testing.T) {
	*saveTo = filepath.Join(t.TempDir(), "results")
	defer func() { *saveTo = "" }()
	for _, r := range []result{
		{Figure: "burst_pods_per_s", System: "peer", Value: 100},
		{Figure: "burst_pods_per_s", System: "skiff", Value: 1},
		{Figure: "burst_pods_per_s", System: "skiff", Value: 1999},
		{Figure: "idle_memory_mib", System: "peer", Value: 1000},
		{Figure: "idle_memory_mib", System: "skiff", Value: 160},
		{Figure: "job", System: "skiff", Value: 0.25, Size: 1, Count: 300},
		{Figure: "job", System: "peer", Value: 30, Size: 10, Count: 3000, Unfinished: true},
		{Figure: "job", System: "skiff", Value: 2, Size: 10, Count: 3000},
	} {
		new(results).add(r)
	}
	var all results
	if err := all.load([]string{*saveTo}); err != nil {
		t.Fatal(err)
	}
	all = append(all, result{Figure: "burst_pods_per_s", System: "skiff", Value: 5, Flags: "-pods 30"})
	var out strings.Builder
	if err := all.publish(&out); err != nil {
		t.Fatal(err)
	}
	const want = `| Figure | Kubernetes | skiff | skiff's lead | Target |
| --- | --- | --- | --- | --- |
| Idle memory | 1,000 MiB | 160 MiB | 6.2x | 5x |
| Burst of pods, created to Ready | 100/s | 2,000/s | 19x | 20x |
| Burst of pods, created to Ready, with -pods 30 | - | 5/s | - | - |

| Time for | N | Kubernetes | skiff | skiff's lead | skiff's growth |
| --- | --- | --- | --- | --- | --- |
| A Job of N pods, a tenth at a time | 300 | - | 0.25 s | - |  |
|  | 3,000 | more than 30 s | 2 s | over 15x | 8x |

`
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", &out, want)
	}

	scenarios, _ := all.compared()
	svg, err := drawLeads(scenarios)
	if err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Rects []struct {
			Class string  `xml:"class,attr"`
			X     float64 `xml:"x,attr"`
			Width string  `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(svg), &drawn); err != nil || strings.Contains(svg, "%!") {
		t.Fatalf("%v in %s", err, svg)
	}
	// The scale ends at the highest target: 400 pixels * log(6.25) / log(20).
	if bars := drawn.Rects[len(drawn.Rects)-2:]; bars[0].Class != "met" || bars[0].X != plotLeft || bars[0].Width != "244.7" || bars[1].Class != "missed" {
		t.Errorf("the bars are %+v", bars)
	}
}
