package config

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

const sample = `defaults:
  cpu: 8
  labels: {version: 1.10, spot: no}
  taints: ["team=a:NoSchedule"]
  images: [nginx]
nodes:
  - name: node-2..node-3
    memory: 1Gi
    resources: {example.com/gpu: 2}
    taints: [{key: team, value: b, effect: NoSchedule}]
  - name: node-3
    cpu: 500m
    images: [{name: nginx, size: 1Ki}]
failingImages: [broken]
`

func describe(n Node) string {
	gpu := n.Capacity["example.com/gpu"]
	return fmt.Sprintln(n.Capacity.Cpu(), n.Capacity.Memory(), n.Capacity.Pods(), gpu.String(),
		n.Labels[corev1.LabelTopologyZone], n.Labels["version"], n.Labels["spot"], n.Taints[0].ToString(), n.Images)
}

func TestEntriesOverlayTheDefaults(t *testing.T) {
	for _, content := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), "---\n" + sample + "---\n"} {
		cluster, err := Parse([]byte(content))
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]string{
			"node-2": "8 1Gi 110 2 zone-b 1.10 no team=b:NoSchedule [{nginx 524288000}]\n",
			"node-3": "500m 1Gi 110 2 zone-c 1.10 no team=b:NoSchedule [{nginx 1024}]\n",
			"node-4": "8 128Gi 110 0 zone-a 1.10 no team=a:NoSchedule [{nginx 524288000}]\n",
		} {
			if got := describe(cluster.Node(name)); got != want {
				t.Errorf("%s: got %swant %s", name, got, want)
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"defaults:\n  cpus: 2":                 `line 2: unknown field "cpus"`,
		"nodes: 3":                             "expected a list, found `3`",
		"nodes: [{name: [node-1, node-2]}]":    "expected a single value, found a list",
		"defaults: {cpu: {max: 2}}":            "expected a single value, found keys and values",
		"defaults: [a]":                        "expected keys and values",
		"defaults: {memory: 16GB}":             `memory: "16GB" is not an amount`,
		"defaults: {cpu: -1}":                  "not an amount",
		"defaults: {cpu: 1e999999999}":         "not an amount",
		"defaults: {cpu: 1e-999999999}":        "not an amount",
		"defaults: {pods: 1.5}":                "not a whole number",
		"defaults: {resources: {gpu: 1}}":      "example.com/gpu",
		"defaults: {labels: {a: b c}}":         `label "a=b c"`,
		"defaults: {taints: [a=b]}":            "not NoSchedule",
		"defaults: {taints: [{kee: a}]}":       `unknown field "kee"`,
		"defaults: {cpu: 1, cpu: 2}":           "already defined",
		"nodes: [{cpu: 1}]":                    "nodes[0].name",
		"nodes: [{name: node-3..node-1}]":      "not a range",
		"nodes: [{name: node-1..node-999999}]": "more than 50000",
		"nodes: []\n---\nnodes: []":            "more than one YAML document",
	} {
		if _, err := Parse([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestNodeListsRoundTrip(t *testing.T) {
	for list, count := range map[string]int{"node-1": 1, "node-1,node-7": 2, "node-9..node-11,edge,n01,n02": 6} {
		names, err := ParseNodes(list)
		if err != nil || len(names) != count || FormatNodes(names) != list {
			t.Errorf("%s: got %v (%v)", list, names, err)
		}
	}
}
