package rest

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
)

// oddOnes returns value with each of its parts in turn replaced by each value of another shape.
func oddOnes(value any) (all []any) {
	all = []any{nil, -1, "", []any{nil}, map[string]any{}}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			for _, odd := range oddOnes(value[key]) {
				changed := maps.Clone(value)
				changed[key] = odd
				all = append(all, changed)
			}
		}
	case []any:
		all = append(all, slices.Concat(value, value))
		for i := range value {
			for _, odd := range oddOnes(value[i]) {
				all = append(all, slices.Concat(value[:i], []any{odd}, value[i+1:]))
			}
		}
	}
	return all
}

func TestValuesOfTheWrongShapeAreNeverTheServersFault(t *testing.T) {
	s := newSession(t)
	define(s)
	s.run(
		step{"POST " + deployments, deployment(""), 201, nil},
		step{"POST " + kettles, kettle("a", "cups: 1, extras: [{name: milk}], inner: {apiVersion: v1, kind: Pod, metadata: {name: b}}"), 201, nil},
	)
	for path, ways := range map[string][]string{
		deployments + "/web":       {"PUT ", "PATCH" + asStrategic, "PATCH" + asApply},
		deployments + "/web/scale": {"PUT ", "PATCH" + asApply},
		kettles + "/a":             {"PATCH" + asMerge, "PATCH" + asApply},
		kettles + "/a/status":      {"PATCH" + asApply},
		kettlesCRD:                 {"PUT "},
	} {
		var object map[string]any
		response := s.open("GET "+path, "")
		check(0, json.NewDecoder(response.Body).Decode(&object))
		_ = response.Body.Close()
		delete(object["metadata"].(map[string]any), "managedFields")
		for _, odd := range oddOnes(object) {
			body := string(check(json.Marshal(odd)))
			for _, way := range ways {
				response := s.open(strings.Replace(way, " ", " "+path+"?dryRun=All&fieldManager=x ", 1), body)
				answer := check(io.ReadAll(response.Body))
				if _ = response.Body.Close(); response.StatusCode >= 500 {
					t.Errorf("%s %s: %s\n%s", way, path, answer, body)
				}
			}
		}
	}
}

func TestNameMustBeText(t *testing.T) {
	const roles = "/apis/rbac.authorization.k8s.io/v1/namespaces/NS/roles"
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role}"
	newSession(t).run(
		step{"PATCH " + roles + "/caf%E9?fieldManager=x" + asApply, role, 422, has("metadata.name", "must be UTF-8 text")},
		step{"PATCH " + roles + "/caf%C3%A9?fieldManager=x" + asApply, role, 201, has("café")},
		step{"POST " + roles, "metadata: {generateName: x" + strings.Repeat("é", 40) + "}", 201, nil},
	)
}
