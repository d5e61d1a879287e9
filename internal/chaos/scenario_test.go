package chaos

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/internal/timeline"
)

func TestTheSeedFixesThePlan(t *testing.T) {
	for _, name := range BuiltIn {
		scenario, err := Load(name)
		if err != nil {
			t.Fatal(err)
		}
		plan := func(seed uint64) []Step {
			steps, err := scenario.Plan(seed, time.Minute)
			if err == nil {
				err = walk(steps, "step ", Step.check)
			}
			if err != nil || length(steps) < time.Minute {
				t.Fatalf("%s with seed %d lasts %s: %v", name, seed, length(steps), err)
			}
			return steps
		}
		if !reflect.DeepEqual(plan(1), plan(1)) || reflect.DeepEqual(plan(1), plan(2)) {
			t.Errorf("the plan of %s does not follow from its seed", name)
		}
	}
}

func TestMistakesInAScenarioAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "needs steps",
		"steps: [{kil: a}]":                      `line 1: unknown field "kil"`,
		"steps: [{kill: a, for: 2}]":             "expected a duration",
		"steps: [{kill: a}]":                     "step 1: say how long",
		"steps: [{kill: a, wait: 1s}]":           "exactly one",
		"steps: [{wait: -1s}]":                   "a time must be",
		"steps: [{kill: same, for: 1s}]":         "only under during",
		"steps: [{kill: a, raft: yes, for: 1s}]": "isolate takes raft",
		"steps: [{wait: 1s}, {kill: a, during: [{delay: b, for: 1s}]}]": "step 2.1: delay needs by",
		"{steps: [{wait: 1s}], manifests: [missing.yaml]}":              "no such file",
	} {
		if _, err := parse("test", []byte(text), t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestManifestsAreReadAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	manifest := "\ufeff---\r\n# nothing\r\n---\r\napiVersion: v1\r\nkind: List\r\nitems:\r\n- {apiVersion: v1, kind: Pod, metadata: {name: a, namespace: default}}\r\n" +
		"---\r\n{apiVersion: v1, kind: Pod, metadata: {name: b}}"
	if err := os.WriteFile(filepath.Join(dir, "pods.yaml"), []byte(manifest), 0o600); err != nil {
		t.Fatal(err)
	}
	scenario, err := parse("test", []byte("\ufeffmanifests: [pods.yaml]\r\nsteps:\r\n- wait: 1s\r\n"), dir)
	if err != nil || len(scenario.objects) != 2 || scenario.objects[1].GetName() != "b" {
		t.Fatalf("got %+v, %v", scenario, err)
	}
}

func TestTheReportKeepsTextAsText(t *testing.T) {
	const markup = "</script><b>bold"
	report := &Report{
		Scenario: markup, About: markup, Verdicts: []check.Verdict{{Summary: markup, Proof: []check.Event{{Text: markup}}}},
		Timeline: &timeline.Timeline{Lanes: []*timeline.Lane{{Name: markup}}},
	}
	var page bytes.Buffer
	if err := report.WriteHTML(&page); err != nil || strings.Contains(page.String(), "<b>") || strings.Count(page.String(), "</script>") != 1 {
		t.Errorf("%v\n%s", err, &page)
	}
}
