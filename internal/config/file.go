package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The file as it is written. Scalars are read as text, so that a label of 1.10 or
// "no" stays what was typed.
type (
	clusterFile struct {
		Defaults      nodeFields  `yaml:"defaults"`
		Nodes         []nodeEntry `yaml:"nodes"`
		FailingImages []string    `yaml:"failingImages"`
	}
	nodeEntry struct {
		Name   string     `yaml:"name"`
		Fields nodeFields `yaml:",inline"`
	}
	nodeFields struct {
		CPU       string            `yaml:"cpu"`
		Memory    string            `yaml:"memory"`
		Pods      string            `yaml:"pods"`
		Resources map[string]string `yaml:"resources"`
		Labels    map[string]string `yaml:"labels"`
		Taints    []taintEntry      `yaml:"taints"`
		Images    []imageEntry      `yaml:"images"`
	}
	taintEntry struct{ Key, Value, Effect string }
	imageEntry struct{ Name, Size string }
)

// UnmarshalYAML takes a taint as a Node has it, or as `kubectl taint` does.
func (t *taintEntry) UnmarshalYAML(decode func(any) error) error {
	var text string
	if decode(&text) != nil {
		type fields taintEntry
		return decode((*fields)(t))
	}
	text, t.Effect, _ = strings.Cut(text, ":")
	t.Key, t.Value, _ = strings.Cut(text, "=")
	return nil
}

// UnmarshalYAML takes an image's name alone, or its name and size.
func (i *imageEntry) UnmarshalYAML(decode func(any) error) error {
	if decode(&i.Name) == nil {
		return nil
	}
	type fields imageEntry
	return decode((*fields)(i))
}

// rewordings apply in order.
var rewordings = []struct{ pattern, plain string }{
	{`field (\S+) not found in type [\w.]+`, `unknown field "$1"`},
	{`cannot unmarshal ([^;]*) into \[\][\w.]+`, `expected a list, found $1`},
	{`cannot unmarshal ([^;]*) into (config|chaos|map)[\w.\[\]]+`, `expected keys and values, found $1`},
	{`cannot unmarshal ([^;]*) into time.Duration`, `expected a duration such as 2s or 500ms, found $1`},
	{`cannot unmarshal ([^;]*) into string`, `expected a single value, found $1`},
	{`cannot unmarshal ([^;]*) into int`, `expected a whole number, found $1`},
	{`cannot unmarshal ([^;]*) into bool`, `expected true or false, found $1`},
	{`found !!seq`, `found a list`},
	{`found !!map`, `found keys and values`},
	{`found !!\w+ `, `found `},
}

// plainError words the decoder's complaints without the names of Go types or YAML tags.
func plainError(err error) error {
	var mismatch *yaml.TypeError
	switch {
	case errors.As(err, &mismatch):
	case strings.HasSuffix(err.Error(), "cannot start any token"):
		return fmt.Errorf("%w, such as a tab, a backquote or an @", err)
	case strings.HasSuffix(err.Error(), "mapping values are not allowed in this context"):
		return fmt.Errorf("%w: check the indentation, and that a plain space follows each colon", err)
	default:
		return err
	}
	text := strings.Join(mismatch.Errors, "; ")
	for _, r := range rewordings {
		text = regexp.MustCompile(r.pattern).ReplaceAllString(text, r.plain)
	}
	return errors.New(text)
}

func (f *clusterFile) check() (cluster *Cluster, err error) {
	if f == nil {
		return &Cluster{}, nil
	}
	cluster = &Cluster{FailingImages: f.FailingImages, overrides: map[string][]*Node{}}
	for _, name := range f.FailingImages {
		if err := checkImageName(name); err != nil {
			return nil, fmt.Errorf("failingImages: %w", err)
		}
	}
	if cluster.defaults, err = f.Defaults.check(); err != nil {
		return nil, fmt.Errorf("defaults: %w", err)
	}
	mentions := 0
	for i, entry := range f.Nodes {
		names, err := ParseNodes(entry.Name)
		if err != nil {
			return nil, fmt.Errorf("nodes[%d].name: %w", i, err)
		}
		if mentions += len(names); mentions > 10*MaxNodes {
			return nil, fmt.Errorf("nodes: the entries name more than %d nodes in all", 10*MaxNodes)
		}
		node, err := entry.Fields.check()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name, err)
		}
		for _, name := range names {
			cluster.overrides[name] = append(cluster.overrides[name], &node)
		}
	}
	return cluster, nil
}

func (f nodeFields) check() (node Node, err error) {
	if node.Capacity, err = f.capacity(); err != nil {
		return Node{}, err
	}
	node.Labels = f.Labels
	for _, key := range slices.Sorted(maps.Keys(f.Labels)) {
		if err := checkLabel(key, f.Labels[key]); err != nil {
			return Node{}, fmt.Errorf("label %w", err)
		}
	}
	for _, entry := range f.Taints {
		taint, err := entry.check()
		if err != nil {
			return Node{}, fmt.Errorf("taint %w", err)
		}
		node.Taints = append(node.Taints, taint)
	}
	for _, entry := range f.Images {
		image, err := entry.check()
		if err != nil {
			return Node{}, fmt.Errorf("images: %w", err)
		}
		node.Images = append(node.Images, image)
	}
	return node, nil
}

func (f nodeFields) capacity() (corev1.ResourceList, error) {
	amounts := map[string]string{"cpu": f.CPU, "memory": f.Memory, "pods": f.Pods}
	maps.DeleteFunc(amounts, func(_, amount string) bool { return amount == "" })
	for name, amount := range f.Resources {
		if _, twice := amounts[name]; twice {
			return nil, fmt.Errorf("%s is set twice", name)
		}
		amounts[name] = amount
	}
	capacity := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		standard := slices.Contains([]string{"cpu", "memory", "pods", "ephemeral-storage"}, name) || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)
		if len(validation.IsQualifiedName(name)) > 0 || !standard && !strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q is not a resource name: an extended resource has a domain, like example.com/gpu", name)
		}
		amount, err := parseAmount(amounts[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if (name == "pods" || !standard) && amount.MilliValue()%1000 != 0 {
			return nil, fmt.Errorf("%s: %q is not a whole number", name, amounts[name])
		}
		capacity[corev1.ResourceName(name)] = amount
	}
	return capacity, nil
}

// plainAmount keeps out the huge exponents on which ParseQuantity would work for hours.
var plainAmount = regexp.MustCompile(`^\+?[0-9.]{1,30}([a-zA-Z]{0,2}|[eE][-+]?[0-9]{1,2})$`)

func parseAmount(text string) (resource.Quantity, error) {
	if plainAmount.MatchString(text) {
		if amount, err := resource.ParseQuantity(text); err == nil && amount.AsApproximateFloat64() <= 1<<50 {
			return amount, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%q is not an amount from 0 to 1Pi, like 4, 500m or 16Gi", text)
}

func checkLabel(key, value string) error {
	if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(problems) > 0 {
		return fmt.Errorf("%q: %s", key+"="+value, problems[0])
	}
	return nil
}

func (t taintEntry) check() (corev1.Taint, error) {
	taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
	switch taint.Effect {
	case corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
		return taint, checkLabel(t.Key, t.Value)
	}
	return taint, fmt.Errorf("%q: the effect is %q, not NoSchedule, PreferNoSchedule or NoExecute", t.Key, t.Effect)
}

func (i imageEntry) check() (Image, error) {
	image := Image{Name: i.Name, Size: DefaultImageSize}
	if i.Size != "" {
		size, err := parseAmount(i.Size)
		if err != nil {
			return image, fmt.Errorf("size of %s: %w", i.Name, err)
		}
		image.Size = size.Value()
	}
	return image, checkImageName(i.Name)
}

func checkImageName(name string) error {
	if name == "" || strings.ContainsAny(name, " \t\r\n,") {
		return fmt.Errorf("%q is not an image name", name)
	}
	return nil
}
