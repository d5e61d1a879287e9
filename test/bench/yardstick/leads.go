package main

import (
	"errors"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth, rowHeight = 860, 22
	plotLeft, plotRight   = 400, 800
	plotTop               = 52
)

// chartStyle goes with a background of the chart's own, so it reads on a page of either shade.
const chartStyle = `<style>
svg { --paper: #ffffff; --ink: #1f2328; --grid: #d1d9e0; --met: #0969da; --missed: #d1720b; font: 13px system-ui, sans-serif }
@media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #e6edf3; --grid: #3d444d; --met: #4493f8; --missed: #e3913b } }
text { fill: #1f2328; fill: var(--ink) }
.paper { fill: #ffffff; fill: var(--paper) }
.grid { stroke: #d1d9e0; stroke: var(--grid) }
.target { stroke: #1f2328; stroke: var(--ink); stroke-width: 2 }
.met { fill: #0969da; fill: var(--met) }
.missed { fill: #d1720b; fill: var(--missed) }
</style>`

// drawLeads draws each lead as a bar that starts at 1x, on a logarithmic scale, with a tick at its target.
func drawLeads(all []comparison) (string, error) {
	all = slices.DeleteFunc(slices.Clone(all), func(c comparison) bool { return c.peer.Value == 0 || c.skiff.Value == 0 })
	if len(all) == 0 {
		return "", errors.New("-chart needs a scenario that was run on both systems")
	}
	least, most := 1.0, 10.0
	for _, c := range all {
		least, most = min(least, c.lead()), max(most, c.lead(), c.target)
	}
	x := func(lead float64) float64 {
		return plotLeft + (plotRight-plotLeft)*math.Log(lead/least)/math.Log(most/least)
	}
	bottom := plotTop + rowHeight*len(all)

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`, chartWidth, bottom+30)
	draw(`<title>skiff's lead over Kubernetes</title>%s<rect class="paper" width="100%%" height="100%%" rx="6"/>`, chartStyle)
	draw(`<text x="16" y="28" font-weight="600">skiff's lead over Kubernetes, on a logarithmic scale</text>`)
	draw(`<path class="target" d="M%d 15v18"/><text x="%d" y="28">target</text>`, plotRight-230, plotRight-222)
	draw(`<rect class="met" x="%d" y="18" width="12" height="12"/><text x="%d" y="28">reached</text>`, plotRight-165, plotRight-147)
	draw(`<rect class="missed" x="%d" y="18" width="12" height="12"/><text x="%d" y="28">missed</text>`, plotRight-80, plotRight-62)
	for power := 1.0; power <= most; power *= 10 {
		draw(`<path class="grid" d="M%.1f %dV%d"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%s</text>`, x(power), plotTop-4, bottom+4, bottom+19, times(power))
	}
	for i, c := range all {
		top, lead, class := plotTop+rowHeight*i, c.lead(), "met"
		if lead < max(c.target, 1) {
			class = "missed"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, plotLeft-10, top+15, html.EscapeString(c.title))
		draw(`<rect class="%s" x="%.1f" y="%d" width="%.1f" height="12"/>`, class, x(min(lead, 1)), top+5, math.Abs(x(lead)-x(1)))
		if c.target > 0 {
			draw(`<path class="target" d="M%.1f %dv18"/>`, x(c.target), top+2)
		}
		draw(`<text x="%.1f" y="%d">%s</text>`, x(max(lead, c.target, 1))+7, top+15, times(lead))
	}
	draw(`</svg>`)
	return svg.String(), nil
}

func (c comparison) lead() float64 {
	dividend, divisor := c.terms()
	return dividend.Value / divisor.Value
}
