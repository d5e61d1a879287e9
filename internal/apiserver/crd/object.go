package crd

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"google.golang.org/protobuf/encoding/protowire"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/skiff-k8s/skiff/internal/apiserver/manifest"
)

// Object is a custom object, as one version of its definition shows it.
//
// Its protobuf encoding has the metadata as field 1, like every other object's, so
// whatever reads only metadata needs no special case. Field 2 is the rest, as JSON.
// The encoding names no version: versions differ only in what they prune and default.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// Content is all but the apiVersion, the kind and the metadata.
	Content map[string]any

	schema *schema
}

const fieldMetadata, fieldContent protowire.Number = 1, 2

func (o *Object) Marshal() ([]byte, error) {
	meta, err := o.ObjectMeta.Marshal()
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(o.Content)
	encoded := protowire.AppendBytes(protowire.AppendTag(nil, fieldMetadata, protowire.BytesType), meta)
	return protowire.AppendBytes(protowire.AppendTag(encoded, fieldContent, protowire.BytesType), content), err
}

// Unmarshal also prunes and defaults, since the schema may have changed since the object was stored.
func (o *Object) Unmarshal(encoded []byte) error {
	var content map[string]any
	err := eachField(encoded, func(number protowire.Number, value []byte) error {
		switch number {
		case fieldMetadata:
			return o.ObjectMeta.Unmarshal(value)
		case fieldContent:
			if err := manifest.CheckDepth(value); err != nil {
				return err
			}
			return kjson.UnmarshalCaseSensitivePreserveInts(value, &content)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if _, err = o.setContent(content); err == nil {
		defaultObject(o)
	}
	return err
}

// eachField visits the fields of a protobuf message. One that holds no bytes has a nil value.
func eachField(message []byte, visit func(number protowire.Number, value []byte) error) error {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		var value []byte
		if _, _, tagSize := protowire.ConsumeTag(message); wireType == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(message[tagSize:])
		}
		if err := visit(number, value); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

// setContent keeps what the schema has of content, and returns the paths of the rest.
func (o *Object) setContent(content map[string]any) (unknown []string, err error) {
	if content == nil {
		content = map[string]any{}
	}
	delete(content, "apiVersion")
	delete(content, "kind")
	delete(content, "metadata")
	shape := o.schema.structural
	unknown = pruning.PruneWithOptions(content, shape, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(content, shape)
	problem, unknownInEmbedded := objectmeta.CoerceWithOptions(nil, content, shape, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if problem != nil {
		return nil, problem
	}
	o.Content = content
	return append(unknown, unknownInEmbedded...), nil
}

func defaultObject(o *Object) {
	defaulting.Default(o.Content, o.schema.structural)
	delete(o.Content, "metadata")
}

func (o *Object) MarshalJSON() ([]byte, error) {
	whole := map[string]any{"metadata": &o.ObjectMeta}
	maps.Copy(whole, o.Content)
	if o.Kind != "" {
		whole["apiVersion"], whole["kind"] = o.APIVersion, o.Kind
	}
	return json.Marshal(whole)
}

func (o *Object) UnmarshalJSON(text []byte) error {
	_, err := o.UnmarshalPruned(text)
	return err
}

// UnmarshalPruned implements manifest.Pruner.
func (o *Object) UnmarshalPruned(text []byte) (manifest.Doubts, error) {
	var whole map[string]any
	doubts, err := kjson.UnmarshalStrict(text, &whole, kjson.DisallowDuplicateFields)
	if err != nil {
		return nil, err
	}
	var kindIsText, versionIsText bool
	o.Kind, kindIsText = whole["kind"].(string)
	o.APIVersion, versionIsText = whole["apiVersion"].(string)
	if !kindIsText && whole["kind"] != nil || !versionIsText && whole["apiVersion"] != nil {
		return nil, errors.New("kind and apiVersion must be strings")
	}
	meta, _, unknownInMeta, err := objectmeta.GetObjectMetaWithOptions(whole, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, err
	}
	if meta != nil {
		o.ObjectMeta = *meta
	}
	unknown, err := o.setContent(whole)
	for _, path := range append(unknownInMeta, unknown...) {
		doubts = append(doubts, fmt.Errorf("unknown field %q", path))
	}
	return doubts, err
}

func (o *Object) DeepCopyObject() runtime.Object {
	return &Object{TypeMeta: o.TypeMeta, ObjectMeta: *o.DeepCopy(), Content: runtime.DeepCopyJSON(o.Content), schema: o.schema}
}

// OpenAPISchema implements openapi.Described.
func (o *Object) OpenAPISchema() string { return o.schema.published() }

// whole returns the object as its schema's rules see it. It shares the content.
func (o *Object) whole() map[string]any {
	meta := map[string]any{"name": o.Name}
	if o.GenerateName != "" {
		meta["generateName"] = o.GenerateName
	}
	whole := map[string]any{"apiVersion": o.schema.kind.GroupVersion().String(), "kind": o.schema.kind.Kind, "metadata": meta}
	maps.Copy(whole, o.Content)
	return whole
}
