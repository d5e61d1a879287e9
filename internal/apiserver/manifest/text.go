package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"
)

const (
	// MaxBytes bounds a request's body, and what its YAML aliases or JSON patch copies add up to.
	MaxBytes = 3 << 20
	// MaxDepth bounds how deeply objects and lists nest.
	MaxDepth = 256
)

// FromJSON returns body as JSON that is safe to decode.
func FromJSON(body []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err != nil || !utf8.Valid(text) {
		return nil, apierrors.NewBadRequest("the body is not valid UTF-8")
	}
	return text, CheckDepth(text)
}

// CheckDepth refuses JSON that nests more than MaxDepth deep.
func CheckDepth(text []byte) error {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			if depth++; depth > MaxDepth {
				return ErrTooDeep
			}
		}
	}
	return nil
}

// ErrTooDeep refuses a body that nests more than MaxDepth deep.
var ErrTooDeep error = apierrors.NewBadRequest(fmt.Sprintf("the body nests more than %d levels deep", MaxDepth))

// FromYAML returns the one YAML document in body as JSON that is safe to decode.
func FromYAML(body []byte) ([]byte, Doubts, error) {
	if json.Valid(body) { // as kubectl and Helm send
		text, err := FromJSON(body)
		return text, nil, err
	}
	body, err := onlyDocument(body)
	if err != nil {
		return nil, nil, err
	}
	var doubts Doubts
	text, repeated := yaml.YAMLToJSONStrict(body)
	if repeated != nil {
		if text, err = yaml.YAMLToJSON(body); err != nil {
			return nil, nil, badYAML(err)
		}
		// A key that overrides a merged one is not repeated, though the strict reader says so.
		if !bytes.Contains(body, []byte("<<")) {
			doubts = Doubts{errors.New(strings.Join(strings.Fields(repeated.Error()), " "))}
		}
	}
	return text, doubts, CheckDepth(text)
}

// onlyDocument returns a text that starts with the one document in body that is not
// empty, having measured it before its aliases are expanded.
func onlyDocument(body []byte) ([]byte, error) {
	decoder := yamlv3.NewDecoder(bytes.NewReader(body))
	for index, found := 0, false; ; index++ {
		var document yamlv3.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, badYAML(err)
		case document.Content[0].ShortTag() == "!!null":
			continue
		case found:
			return nil, badYAML(fmt.Errorf("line %d starts a second document: send one object in each request", document.Line))
		case expandedSize(&document, map[*yamlv3.Node]int{}) > MaxBytes:
			return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the YAML's aliases expand it to more than %d bytes", MaxBytes))
		case index > 0:
			if body, err = yamlv3.Marshal(&document); err != nil {
				return nil, badYAML(err)
			}
		}
		found = true
	}
}

// expandedSize returns about how many bytes node stands for, up to just over MaxBytes.
func expandedSize(node *yamlv3.Node, anchored map[*yamlv3.Node]int) int {
	const tooLarge = MaxBytes + 1
	if node.Kind == yamlv3.AliasNode {
		if size, complete := anchored[node.Alias]; complete {
			return size
		}
		return tooLarge // it refers to what holds it
	}
	size := len(node.Value) + 1
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchored), tooLarge)
	}
	if node.Anchor != "" {
		anchored[node] = size
	}
	return size
}

func badYAML(why error) error {
	message := "error decoding YAML: " + why.Error()
	if strings.HasSuffix(message, "cannot start any token") {
		message += ", such as a tab, a backquote or an @"
	}
	return apierrors.NewBadRequest(message)
}
