package config

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// MaxNodes is the most nodes that a cluster, and so any list of names, may have.
const MaxNodes = 50_000

// ParseNodes expands a list of node names and ranges, such as "node-1,node-7..node-9".
func ParseNodes(list string) ([]string, error) {
	var names []string
	seen := map[string]bool{}
	for item := range strings.SplitSeq(list, ",") {
		expanded, err := expand(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		for _, name := range expanded {
			if seen[name] {
				return nil, fmt.Errorf("node %s is named twice", name)
			}
			seen[name] = true
		}
		if names = append(names, expanded...); len(names) > MaxNodes {
			return nil, fmt.Errorf("more than %d nodes", MaxNodes)
		}
	}
	return names, nil
}

func expand(item string) ([]string, error) {
	first, last, isRange := strings.Cut(item, "..")
	if problems := validation.IsDNS1123Subdomain(first); len(problems) > 0 {
		return nil, fmt.Errorf("%q is not a node name: use lower-case letters, digits, '-' and '.'", first)
	}
	if !isRange {
		return []string{item}, nil
	}
	prefix, from := splitNumber(first)
	lastPrefix, to := splitNumber(last)
	if prefix != lastPrefix || from < 0 || to < from {
		return nil, fmt.Errorf("%q is not a range of nodes: write it like node-1..node-9", item)
	}
	if to-from >= MaxNodes {
		return nil, fmt.Errorf("%q has more than %d nodes", item, MaxNodes)
	}
	names := make([]string, to-from+1)
	for i := range names {
		names[i] = prefix + strconv.Itoa(from+i)
	}
	return names, nil
}

// FormatNodes is the inverse of ParseNodes. It writes consecutive names as ranges.
func FormatNodes(names []string) string {
	var items []string
	for len(names) > 0 {
		prefix, from := splitNumber(names[0])
		run := 1
		for from >= 0 && run < len(names) && names[run] == prefix+strconv.Itoa(from+run) {
			run++
		}
		item := names[0]
		if run > 1 {
			item += ".." + names[run-1]
		}
		items, names = append(items, item), names[run:]
	}
	return strings.Join(items, ",")
}

// splitNumber parts "node-12" into "node-" and 12. The number is -1 if the name ends
// in none, or in one with leading zeros.
func splitNumber(name string) (prefix string, number int) {
	prefix = strings.TrimRight(name, "0123456789")
	number, err := strconv.Atoi(name[len(prefix):])
	if err != nil || prefix+strconv.Itoa(number) != name {
		return name, -1
	}
	return prefix, number
}
