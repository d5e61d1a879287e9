// Package timeline describes what happened to a cluster's processes over time, and holds
// the script and style that draw it. The chaos report and the dashboard share it.
//
// A page includes Style and Script, and calls drawTimeline(element, timeline) with a
// Timeline's JSON, as often as it likes. The script fetches nothing, and sets all text as text.
package timeline

import (
	_ "embed" // for Script and Style
	"time"
)

var (
	// Script defines drawTimeline.
	//go:embed timeline.js
	Script string
	// Style follows the page's color-scheme, and touches nothing outside the drawing.
	//go:embed timeline.css
	Style string
)

// Time is in milliseconds since 1970.
type Time int64

// At converts a time.
func At(t time.Time) Time { return Time(t.UnixMilli()) }

// Timeline is a stretch of time, with a lane for each process and charts below them.
type Timeline struct {
	From   Time     `json:"from"`
	To     Time     `json:"to"`
	Lanes  []*Lane  `json:"lanes"`
	Series []Series `json:"series,omitempty"`
}

// Lane is one process.
type Lane struct {
	Name string `json:"name"`
	// Group sets lanes apart from their neighbours, as a role does.
	Group string `json:"group,omitempty"`
	Spans []Span `json:"spans,omitempty"`
	Marks []Mark `json:"marks,omitempty"`
}

// Kind says how a span or a mark is drawn.
type Kind string

// The kinds of spans. All but Term are faults, and a process's state of the same name is one.
const (
	Term     Kind = "term"
	Stopped  Kind = "stopped"
	Frozen   Kind = "frozen"
	Isolated Kind = "isolated"
	Delayed  Kind = "delayed"
)

// The kinds of marks.
const (
	Refused   Kind = "refused"
	Violation Kind = "violation"
)

// Span is something that lasted. To is zero while it still does.
type Span struct {
	Kind  Kind   `json:"kind"`
	From  Time   `json:"from"`
	To    Time   `json:"to,omitempty"`
	Label string `json:"label,omitempty"`
}

// Mark is something that happened at one moment.
type Mark struct {
	Kind  Kind   `json:"kind"`
	At    Time   `json:"at"`
	Label string `json:"label,omitempty"`
}

// Series is a chart. Each point's value holds until the next.
type Series struct {
	Name   string  `json:"name"`
	Unit   string  `json:"unit,omitempty"`
	Points []Point `json:"points"`
	// Target, if it is set, is drawn as a dashed line: what Points should be.
	Target []Point `json:"target,omitempty"`
}

// Point is one value of a Series.
type Point struct {
	At    Time    `json:"at"`
	Value float64 `json:"value"`
}

// Lane returns the named lane, adding it if need be.
func (t *Timeline) Lane(name, group string) *Lane {
	for _, lane := range t.Lanes {
		if lane.Name == name {
			return lane
		}
	}
	t.Lanes = append(t.Lanes, &Lane{Name: name, Group: group})
	return t.Lanes[len(t.Lanes)-1]
}

// Set says what holds from now on. It ends the open span of that kind unless that has the
// same label, and begins another unless label is empty.
func (l *Lane) Set(kind Kind, label string, now Time) {
	for i := range l.Spans {
		if span := &l.Spans[i]; span.Kind == kind && span.To == 0 {
			if span.Label == label {
				return
			}
			span.To = now
		}
	}
	if label != "" {
		l.Spans = append(l.Spans, Span{Kind: kind, From: now, Label: label})
	}
}
