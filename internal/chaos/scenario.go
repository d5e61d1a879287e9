package chaos

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/internal/config"
	"github.com/skiff-k8s/skiff/internal/launcher"
)

const (
	// MaxDuration bounds a run, whose whole history is kept in memory.
	MaxDuration = time.Hour
	maxFileSize = 4 << 20
	maxRandom   = 2000
)

//go:embed scenarios/*.yaml
var builtIn embed.FS

// BuiltIn names the scenarios that come with skiff, in the order in which to meet them.
var BuiltIn = []string{
	"leader-crash", "zombie-leader", "apiserver-loss", "quorum-loss", "split-brain", "node-loss", "rolling-restart", "power-cut", "random",
}

// Scenario is a series of faults, and a workload to run through them.
type Scenario struct {
	Name  string `yaml:"-"`
	About string `yaml:"about"`
	// Members and Nodes size a scratch cluster.
	Members int `yaml:"members"`
	Nodes   int `yaml:"nodes"`
	// Duration, if it is set, has the steps repeated until they add up to it.
	Duration time.Duration `yaml:"duration"`
	// Manifests are files, beside the scenario's, whose objects replace the built-in pods.
	Manifests []string `yaml:"manifests"`
	Steps     []Step   `yaml:"steps"`

	// Source is the scenario's text.
	Source  []byte `yaml:"-"`
	objects []*unstructured.Unstructured
}

// Step does one thing. A fault is injected, held while During is done and until For has passed, and undone.
type Step struct {
	Kill       string `yaml:"kill,omitempty"`
	Stop       string `yaml:"stop,omitempty"`
	Freeze     string `yaml:"freeze,omitempty"`
	Isolate    string `yaml:"isolate,omitempty"`
	Delay      string `yaml:"delay,omitempty"`
	DelayWatch string `yaml:"delay-watch,omitempty"`
	// Restart stops and starts its targets one at a time.
	Restart string        `yaml:"restart,omitempty"`
	Wait    time.Duration `yaml:"wait,omitempty"`
	// Random stands for that many steps drawn by the seed.
	Random int `yaml:"random,omitempty"`

	Raft   bool          `yaml:"raft,omitempty"`
	From   string        `yaml:"from,omitempty"`
	By     time.Duration `yaml:"by,omitempty"`
	For    time.Duration `yaml:"for,omitempty"`
	During []Step        `yaml:"during,omitempty"`

	// pick decides ROLE/any. drawn marks a random step, which is skipped if it has no victim.
	pick  int
	drawn bool
}

// fault returns what the step injects, and into what. count is how many things it asks for.
func (s Step) fault() (verb check.Verb, target string, count int) {
	for _, choice := range []struct {
		verb   check.Verb
		target string
	}{
		{check.Kill, s.Kill}, {check.Stop, s.Stop}, {check.Stop, s.Restart}, {check.Freeze, s.Freeze},
		{check.Isolate, s.Isolate}, {check.Delay, s.Delay}, {check.DelayWatch, s.DelayWatch},
	} {
		if choice.target != "" {
			verb, target, count = choice.verb, choice.target, count+1
		}
	}
	for _, given := range []bool{s.Wait != 0, s.Random != 0} {
		if given {
			count++
		}
	}
	return verb, target, count
}

// Load reads a built-in scenario by name, or else a file.
func Load(nameOrPath string) (*Scenario, error) {
	if slices.Contains(BuiltIn, nameOrPath) {
		content, _ := builtIn.ReadFile("scenarios/" + nameOrPath + ".yaml")
		return parse(nameOrPath, content, "")
	}
	content, err := readSmall(nameOrPath)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%q is neither a file nor one of the scenarios %s", nameOrPath, strings.Join(BuiltIn, ", "))
	} else if err != nil {
		return nil, err
	}
	scenario, err := parse(strings.TrimSuffix(filepath.Base(nameOrPath), filepath.Ext(nameOrPath)), content, filepath.Dir(nameOrPath))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	return scenario, nil
}

func readSmall(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return content, err
}

func parse(name string, content []byte, dir string) (*Scenario, error) {
	s, err := config.DecodeYAML[Scenario](content)
	if err != nil {
		return nil, err
	} else if s == nil || len(s.Steps) == 0 {
		return nil, errors.New("a scenario needs steps, such as `steps: [{kill: scheduler/leader, for: 2s}]`")
	}
	s.Name, s.Source = name, content
	for _, path := range s.Manifests {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		objects, err := readManifest(path)
		if err != nil {
			return nil, fmt.Errorf("manifest %s: %w", path, err)
		}
		s.objects = append(s.objects, objects...)
	}
	return s, walk(s.Steps, "step ", Step.check)
}

// walk calls visit with each step, and whether it is inside another. An error gets the step's number.
func walk(steps []Step, prefix string, visit func(Step, bool) error) error {
	for i, step := range steps {
		place := fmt.Sprint(prefix, i+1)
		if err := visit(step, strings.HasSuffix(prefix, ".")); err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		if err := walk(step.During, place+".", visit); err != nil {
			return err
		}
	}
	return nil
}

func (s Step) check(nested bool) error {
	verb, target, count := s.fault()
	delays := verb == check.Delay || verb == check.DelayWatch
	switch {
	case count != 1:
		return errors.New("give exactly one of kill, stop, freeze, isolate, delay, delay-watch, restart, wait and random")
	case min(s.Wait, s.For) < 0 || max(s.Wait, s.For) > MaxDuration:
		return fmt.Errorf("a time must be from 0s to %s", MaxDuration)
	case s.Random < 0 || s.Random > maxRandom:
		return fmt.Errorf("random must be from 1 to %d", maxRandom)
	case verb == "" && (s.For != 0 || s.During != nil):
		return errors.New("for and during go with a fault")
	case verb != "" && s.Restart == "" && s.For == 0 && s.During == nil:
		return fmt.Errorf("say how long the %s lasts, such as `for: 2s`", verb)
	case (s.Raft || s.From != "") && (verb != check.Isolate || s.Raft && s.From != ""):
		return errors.New("isolate takes raft or from, and nothing else does")
	case delays && (s.By <= 0 || s.By > launcher.MaxDelay):
		return fmt.Errorf("%s needs by, above 0s and at most %s", verb, launcher.MaxDelay)
	case !delays && s.By != 0:
		return errors.New("by goes with delay and delay-watch")
	case !nested && slices.Contains(targetsIn(target), "same"):
		return errors.New("the target same works only under during")
	}
	return nil
}

func targetsIn(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
