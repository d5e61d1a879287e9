//go:build ignore

// Dump prints openapi-gen's definitions as JSON, one to a line. As data they cost
// nothing to compile, and no memory until they are read. See ../generate.sh.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/builder3/util"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

func main() {
	definitions := GetOpenAPIDefinitions(func(name string) spec.Ref { return spec.MustCreateRef("#/components/schemas/" + name) })
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		schema := definitions[name].Schema
		delete(schema.Extensions, common.ExtensionV2Schema)
		encoded, err := json.Marshal(util.WrapRefs(&schema))
		if err != nil {
			log.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%q: %s", name, encoded))
	}
	fmt.Printf("{\n%s\n}\n", strings.Join(lines, ",\n"))
}
