package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// scenarioTable is Markdown, as breadthTable is.
func scenarioTable(all []comparison) string {
	var rows [][]string
	for _, c := range all {
		rows = append(rows, []string{c.title, c.show(c.peer), c.show(c.skiff), ratio(c.terms()), times(c.target)})
	}
	return table([]string{"Figure", "Kubernetes", "skiff", "skiff's lead", "Target"}, rows)
}

// breadthTable gives each size a row. Growth is skiff's time over its time at the smallest size.
func breadthTable(all []comparison) string {
	var rows [][]string
	for _, c := range all {
		title, growth := c.title, ""
		if first := all[slices.IndexFunc(all, func(o comparison) bool { return o.title == c.title })]; first.size != c.size {
			title, growth = "", ratio(c.skiff, first.skiff)
		}
		count := humanize.Comma(int64(max(c.peer.Count, c.skiff.Count)))
		rows = append(rows, []string{title, count, c.show(c.peer), c.show(c.skiff), ratio(c.terms()), growth})
	}
	return table([]string{"Time for", "N", "Kubernetes", "skiff", "skiff's lead", "skiff's growth"}, rows)
}

func table(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	var text strings.Builder
	for _, row := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows) {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return text.String() + "\n"
}

func (f figure) show(r result) string {
	switch {
	case r.System == "":
		return "-"
	case r.Unfinished:
		return "more than " + rounded(r.Value) + f.unit
	}
	return rounded(r.Value) + f.unit
}

// ratio divides one result by another, as far as that is known.
func ratio(a, b result) string {
	switch {
	case a.Value == 0 || b.Value == 0 || a.Unfinished && b.Unfinished:
		return "-"
	case a.Unfinished:
		return "over " + times(a.Value/b.Value)
	case b.Unfinished:
		return "under " + times(a.Value/b.Value)
	}
	return times(a.Value / b.Value)
}

// times rounds down, so that a near miss does not read as its target.
func times(factor float64) string {
	switch {
	case factor == 0:
		return "-"
	case factor < 10:
		return humanize.CommafWithDigits(factor, 1) + "x"
	}
	return humanize.CommafWithDigits(factor, 0) + "x"
}

// rounded keeps three significant digits.
func rounded(value float64) string {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return humanize.Commaf(short)
}
