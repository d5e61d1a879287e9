package crd

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skiff-k8s/skiff/internal/apiserver/manifest"
)

// A schema is the only built-in message that can hold itself, and its generated decoder
// recurses without limit. So a definition's depth is measured before it is decoded.
// TestDeepDefinitionIsRefused guards this.

// message is a sort of protobuf message on the way to a schema.
type message int

const (
	leaf message = iota + 1 // bytes that hold no schema
	definitionMessage
	specMessage
	versionMessage
	validationMessage
	schemaMessage
	schemaOrArray
	schemaOrBool
	schemaOrNames
	namedSchema
	namedDependency
)

// nested says what the fields of each message hold, by their numbers in generated.proto.
var nested = map[message]map[protowire.Number]message{
	definitionMessage: {2: specMessage},
	specMessage:       {7: versionMessage},
	versionMessage:    {4: validationMessage},
	validationMessage: {1: schemaMessage},
	schemaMessage: {
		24: schemaOrArray, 25: schemaMessage, 26: schemaMessage, 27: schemaMessage, 28: schemaMessage, 29: namedSchema,
		30: schemaOrBool, 31: namedSchema, 32: namedDependency, 33: schemaOrBool, 34: namedSchema,
	},
	schemaOrArray:   {1: schemaMessage, 2: schemaMessage},
	schemaOrBool:    {2: schemaMessage},
	schemaOrNames:   {1: schemaMessage},
	namedSchema:     {1: leaf, 2: schemaMessage},
	namedDependency: {1: leaf, 2: schemaOrNames},
}

func screenDefinition(encoded []byte) error { return screen(encoded, definitionMessage, 0) }

func screen(encoded []byte, sort message, depth int) error {
	if depth > manifest.MaxDepth {
		return manifest.ErrTooDeep
	}
	return eachField(encoded, func(number protowire.Number, value []byte) error {
		switch inner := nested[sort][number]; {
		case inner != 0 && value == nil:
			return errors.New("a field has the wrong wire type")
		case inner > leaf:
			return screen(value, inner, depth+1)
		}
		return nil
	})
}
