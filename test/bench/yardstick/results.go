package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
)

var (
	saveTo  = flag.String("save", "", "file to add each result to, as a line of JSON, for the report command")
	chartTo = flag.String("chart", "", "SVG file to draw the leads in")
)

// A result is one figure, measured on one system.
type result struct {
	Figure string  `json:"figure"`
	System string  `json:"system"`
	Value  float64 `json:"value"`
	// Flags are those that made it another measurement than the usual one.
	Flags string `json:"flags,omitempty"`

	// The rest is set for breadth alone, whose values are seconds.
	Size int `json:"size,omitempty"`
	// Count is how many pods, objects or watchers the figure is about.
	Count int `json:"count,omitempty"`
	// CPUSeconds is what the whole cluster used meanwhile. Other load on the machine changes it less than Value.
	CPUSeconds float64 `json:"cpuSeconds,omitempty"`
	// Unfinished says that the work was given up after Value seconds.
	Unfinished bool `json:"unfinished,omitempty"`
}

// results are in the order of their measurement.
type results []result

// add saves a result at once, so that a run which is cut short loses nothing.
func (all *results) add(r result) {
	r.Flags = unusualFlags()
	*all = append(*all, r)
	log.Printf("%s: %s = %.6g", r.System, r.Figure, r.Value)
	if *saveTo == "" {
		return
	}
	file, err := os.OpenFile(*saveTo, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err == nil {
		err = errors.Join(json.NewEncoder(file).Encode(r), file.Close())
	}
	if err != nil {
		log.Print("cannot save a result: ", err)
	}
}

func unusualFlags() string {
	var unusual []string
	for _, name := range []string{"nodes", "pods", "per-deployment", "peer-lease"} {
		if f := flag.Lookup(name); f.Value.String() != f.DefValue {
			unusual = append(unusual, "-"+name+" "+f.Value.String())
		}
	}
	return strings.Join(unusual, " ")
}

// load adds the results that -save wrote.
func (all *results) load(paths []string) error {
	if len(paths) == 0 {
		return errors.New("report needs a file that -save wrote")
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(content)) {
			var r result
			if err := json.Unmarshal([]byte(line), &r); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			*all = append(*all, r)
		}
	}
	return nil
}

// publish prints the tables, and draws the chart if one was asked for.
func (all results) publish(out io.Writer) error {
	scenarios, breadth := all.compared()
	if _, err := io.WriteString(out, scenarioTable(scenarios)+breadthTable(breadth)); err != nil || *chartTo == "" {
		return err
	}
	svg, err := drawLeads(scenarios)
	if err != nil {
		return err
	}
	return os.WriteFile(*chartTo, []byte(svg), 0o644)
}

// A comparison is one measurement on both systems. The result of one that was not run is zero.
type comparison struct {
	figure
	flags       string
	size        int
	peer, skiff result
}

// compared pairs the results up, in the order of figures. Of repeated ones, the last stands.
func (all results) compared() (scenarios, breadth []comparison) {
	var pairs []comparison
	for _, r := range all {
		i := slices.IndexFunc(pairs, func(c comparison) bool { return c.name == r.Figure && c.flags == r.Flags && c.size == r.Size })
		if i < 0 {
			i, pairs = len(pairs), append(pairs, comparison{figure: figureNamed(r.Figure), flags: r.Flags, size: r.Size})
		}
		if r.System == "peer" {
			pairs[i].peer = r
		} else {
			pairs[i].skiff = r
		}
	}
	slices.SortStableFunc(pairs, func(a, b comparison) int { return slices.Index(figures, a.figure) - slices.Index(figures, b.figure) })
	for _, c := range pairs {
		if c.flags != "" {
			c.title, c.target = c.title+", with "+c.flags, 0
		}
		if c.size == 0 {
			scenarios = append(scenarios, c)
		} else {
			breadth = append(breadth, c)
		}
	}
	return scenarios, breadth
}

// terms returns the two results whose ratio is skiff's lead.
func (c comparison) terms() (dividend, divisor result) {
	if c.unit == perSecond {
		return c.skiff, c.peer
	}
	return c.peer, c.skiff
}
