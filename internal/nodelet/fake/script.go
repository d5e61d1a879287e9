package fake

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

const (
	// domain starts an annotation for all ordinary containers; "NAME."+domain, one for a single container.
	domain = "skiff.dev/"
	// never is a wait that does not end.
	never = 100 * 365 * 24 * time.Hour
	// briefly is how long a container runs that has no reason to go on: long enough to be seen running.
	briefly = 10 * time.Millisecond
)

// script is how a fake container behaves.
type script struct {
	startTime, readyAfter, stopTime time.Duration
	// runTime and exitCode apply where set.
	runTime  *time.Duration
	exitCode *int32
	// crashes is how many runs fail before one behaves.
	crashes int32
	usage   lifecycle.Usage
}

// unscripted is a healthy, idle container.
var unscripted = script{usage: lifecycle.Usage{NanoCores: 1e6, MemoryBytes: 1 << 20}}

// settings are the annotations, each with how it is read into a script.
var settings = map[string]func(s *script, text string) error{
	"start-time":  func(s *script, text string) (err error) { s.startTime, err = parseWait(text); return err },
	"ready-after": func(s *script, text string) (err error) { s.readyAfter, err = parseWait(text); return err },
	"stop-time":   func(s *script, text string) (err error) { s.stopTime, err = parseWait(text); return err },
	"run-time": func(s *script, text string) error {
		wait, err := parseWait(text)
		s.runTime = &wait
		return err
	},
	"exit-code": func(s *script, text string) error {
		code, err := strconv.ParseUint(text, 10, 8)
		if s.exitCode = new(int32(code)); err != nil {
			return errors.New("want a number from 0 to 255")
		}
		return nil
	},
	"crashes": func(s *script, text string) error {
		count, err := strconv.ParseUint(text, 10, 31)
		if s.crashes = int32(count); text == "always" {
			s.crashes = math.MaxInt32
		} else if err != nil {
			return errors.New(`want a count or "always"`)
		}
		return nil
	},
	"cpu": func(s *script, text string) (err error) {
		s.usage.NanoCores, err = parseAmount(text, resource.Nano, "250m", "1M")
		return err
	},
	"memory": func(s *script, text string) (err error) {
		s.usage.MemoryBytes, err = parseAmount(text, 0, "64Mi", "1Pi")
		return err
	},
}

func parseWait(text string) (time.Duration, error) {
	if text == "never" || text == "forever" {
		return never, nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 {
		return 0, errors.New(`want a time such as 500ms, 30s or 2m, or "never" or "forever"`)
	}
	return min(wait, never), nil
}

func parseAmount(text string, scale resource.Scale, example, most string) (int64, error) {
	refusal := fmt.Errorf("want a quantity such as %s, from 0 to %s", example, most)
	// An exponent of many digits would take the parser minutes.
	if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); len(text) > 32 || len(exponent) > 3 {
		return 0, refusal
	}
	amount, err := resource.ParseQuantity(text)
	if err != nil || amount.Sign() < 0 || amount.Cmp(resource.MustParse(most)) > 0 {
		return 0, refusal
	}
	return amount.ScaledValue(scale), nil
}

// readScripts returns a script for each of the pod's containers, or nil if it has no
// annotation for them, and what is wrong with the annotations that it had to skip.
func readScripts(p *lifecycle.Pod) (scripts []script, problems []string) {
	var keys []string
	for key := range p.Object.Annotations {
		if key != podfacts.AnnotationShortTolerations && (strings.HasPrefix(key, domain) || strings.Contains(key, "."+domain)) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, nil
	}
	// Those for all containers come first, so that one for a single container wins.
	slices.SortFunc(keys, func(a, b string) int { return strings.Compare(sortKey(a), sortKey(b)) })
	scripts = slices.Repeat([]script{unscripted}, len(p.Containers))
	for _, key := range keys {
		if err := apply(p, scripts, key); err != nil {
			text := p.Object.Annotations[key]
			problems = append(problems, fmt.Sprintf("Ignoring annotation %s: %.64q: %v", key, text, err))
		}
	}
	return scripts, problems
}

func sortKey(key string) string {
	if strings.HasPrefix(key, domain) {
		return " " + key
	}
	return key
}

func apply(p *lifecycle.Pod, scripts []script, key string) error {
	at := strings.LastIndex(key, domain)
	container, set := strings.TrimSuffix(key[:at], "."), settings[key[at+len(domain):]]
	if set == nil {
		return fmt.Errorf("a fake pod knows only %s", strings.Join(slices.Sorted(maps.Keys(settings)), ", "))
	}
	if container != "" && p.Index(container) < 0 {
		return fmt.Errorf("the pod has no container %q", container)
	}
	for i := range scripts {
		if p.Spec(i).Name == container || container == "" && !p.IsInit(i) {
			changed := scripts[i]
			if err := set(&changed, strings.TrimSpace(p.Object.Annotations[key])); err != nil {
				return err
			}
			scripts[i] = changed
		}
	}
	return nil
}

// fate is how a run ends.
type fate struct {
	after  time.Duration
	code   int32
	reason string
}

// fateOf says how the latest run of container i ends if nobody stops it.
func (s *script) fateOf(p *lifecycle.Pod, i int) fate {
	if used := s.usage.MemoryBytes; used > unscripted.usage.MemoryBytes {
		if limit := p.Spec(i).Resources.Limits.Memory(); !limit.IsZero() && limit.CmpInt64(used) < 0 {
			return fate{briefly, lifecycle.ExitKilled, lifecycle.ReasonOOMKilled}
		}
	}
	end := fate{after: briefly}
	if s.runTime != nil {
		end.after = *s.runTime
	} else if p.IsInit(i) {
		end.after = 0
	}
	switch crashing := p.Containers[i].Run.Attempt < s.crashes; {
	case crashing:
		if end.code = 1; s.exitCode != nil {
			end.code = *s.exitCode
		}
	case s.crashes == 0 && s.exitCode != nil:
		end.code = *s.exitCode
	case serves(p, i) && (s.runTime == nil || s.crashes > 0):
		end.after = never
	}
	return end
}

// serves reports whether container i is meant to run until it is stopped.
func serves(p *lifecycle.Pod, i int) bool {
	return p.IsSidecar(i) || !p.IsInit(i) && p.Object.Spec.RestartPolicy == corev1.RestartPolicyAlways
}
