package chaos

import (
	_ "embed" // for the page
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/internal/timeline"
)

// Report is what a run found.
type Report struct {
	Scenario string    `json:"scenario"`
	About    string    `json:"about,omitempty"`
	Seed     uint64    `json:"seed"`
	Members  int       `json:"members"`
	Nodes    int       `json:"nodes"`
	Without  []string  `json:"without,omitempty"`
	Began    time.Time `json:"began"`
	Seconds  float64   `json:"seconds"`
	// Calls counts the clients' requests by how they ended, and Changes the store's changes.
	Calls    map[check.Answer]int `json:"calls"`
	Changes  int                  `json:"changes"`
	Verdicts []check.Verdict      `json:"verdicts"`
	Faults   []check.Recovery     `json:"faults"`
	Timeline *timeline.Timeline   `json:"timeline"`
}

func (l *lab) report(h *check.History) *Report {
	r := &Report{
		Scenario: l.Scenario.Name, About: l.Scenario.About, Seed: l.Seed, Without: l.Without,
		Members: len(l.spec.Role(api.RoleAPIServer)), Nodes: len(l.spec.NodeNames()),
		Began: l.began, Seconds: h.End.Sub(l.began).Seconds(), Calls: map[check.Answer]int{}, Changes: len(h.Changes),
		Verdicts: check.All(h), Faults: check.Recoveries(h),
	}
	for _, call := range h.Calls {
		r.Calls[call.Answer]++
	}
	r.Timeline = l.timeline(h, r.Verdicts)
	return r
}

// Promises names those with a given outcome.
func (r *Report) Promises(outcome check.Outcome) (names []string) {
	for _, verdict := range r.Verdicts {
		if verdict.Outcome == outcome {
			names = append(names, verdict.Promise)
		}
	}
	return names
}

// Conclusion sums the verdicts up in a sentence.
func (r *Report) Conclusion() string {
	if violated := r.Promises(check.Violated); violated != nil {
		return "Violated: " + strings.Join(violated, ", ") + "."
	}
	return fmt.Sprintf("No promise was violated: %d held, %d not exercised.", len(r.Promises(check.Held)), len(r.Promises(check.NotExercised)))
}

// Clock words a moment as the time since the workload began.
func (r *Report) Clock(at time.Time) string { return fmt.Sprintf("%.3f s", at.Sub(r.Began).Seconds()) }

// Recovered words a recovery.
func Recovered(recovery check.Recovery) string {
	if recovery.Never {
		return "never"
	}
	return fmt.Sprintf("%.0f ms", recovery.Seconds*1000)
}

// WriteJSON writes the report for programs.
func (r *Report) WriteJSON(w io.Writer) error { return json.NewEncoder(w).Encode(r) }

//go:embed report.html
var page string

// WriteHTML writes the report as one page that needs nothing else.
func (r *Report) WriteHTML(w io.Writer) error {
	parsed, err := template.New("report").Funcs(template.FuncMap{
		"script":    func() template.JS { return template.JS(timeline.Script) },  //nolint:gosec // It is our own.
		"style":     func() template.CSS { return template.CSS(timeline.Style) }, //nolint:gosec // It is our own.
		"recovered": Recovered,
		"calls":     func(answer check.Answer) int { return r.Calls[answer] },
		"violated": func() bool {
			return slices.ContainsFunc(r.Verdicts, func(v check.Verdict) bool { return v.Outcome == check.Violated })
		},
	}).Parse(page)
	if err != nil {
		return err
	}
	return parsed.Execute(w, r)
}
