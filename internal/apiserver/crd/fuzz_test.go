package crd

import (
	"encoding/json"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const gadgets = `
metadata: {name: gadgets.example.test}
spec:
  group: example.test
  scope: Cluster
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
      additionalPrinterColumns:
        - {name: First, type: string, jsonPath: '.spec.free.list[?(@.n>1)].n'}
        - {name: Since, type: date, jsonPath: .status.since}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              x-kubernetes-validations: [{rule: "!has(self.tags) || size(self.tags) <= self.size"}]
              properties:
                size: {type: integer, default: 1}
                tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                inner: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
`

// FuzzObject reads any bytes as a custom object, in both encodings. What it accepts must
// survive the kind's rules, and be stored in a form that reads back the same.
func FuzzObject(f *testing.F) {
	var def Definition
	if err := yaml.UnmarshalStrict([]byte(gadgets), &def); err != nil {
		f.Fatal(err)
	}
	defined, err := Define(&def)
	if err != nil {
		f.Fatal(err)
	}
	kind := defined.Stored
	seed := []byte(`{"metadata": {"name": "a", "labels": {"k": "v"}}, "status": {"since": "2001-01-01T00:00:00Z"}, "spec":
		{"size": 2, "tags": ["x"], "free": {"list": [{"n": 2}, null, 1.5]}, "inner": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b"}}}}`)
	example := kind.New()
	if err := json.Unmarshal(seed, example); err != nil {
		f.Fatal(err)
	}
	encoded, _ := example.Marshal()
	f.Add(seed)
	f.Add(encoded)

	f.Fuzz(func(t *testing.T, input []byte) {
		_ = screenDefinition(input)
		obj := kind.New()
		if json.Unmarshal(input, obj) == nil {
			input, _ = obj.Marshal()
		}
		obj, err := kind.Decode(input, 0)
		if err != nil {
			return
		}
		kind.Validate(obj, nil)
		kind.Validate(obj, example)
		_, _ = kind.Subresource("scale").View(obj)
		for _, column := range kind.Columns {
			column.Cell(obj, time.Time{})
		}
		stored, err := obj.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		var meta metav1.PartialObjectMetadata
		if err := meta.Unmarshal(stored); err != nil || meta.Name != obj.GetName() {
			t.Fatalf("its metadata alone reads as %v, %v", meta, err)
		}
		again, err := kind.Decode(stored, 0)
		if err != nil {
			t.Fatal(err)
		}
		if !sameJSON(again.(*Object).Content, obj.(*Object).Content) {
			restored, _ := again.Marshal()
			t.Fatalf("stored %q, and read back %q", stored, restored)
		}
	})
}
