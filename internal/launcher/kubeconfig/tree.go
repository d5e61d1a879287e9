package kubeconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"
)

// sections are a kubeconfig's lists of named entries.
var sections = []string{"clusters", "contexts", "users"}

// rewrite applies change to a kubeconfig. It returns nil if nothing was changed.
func rewrite(content []byte, change func(root *yaml.Node) (changed bool)) ([]byte, error) {
	documents, err := parse(content)
	if err != nil || !change(documents[0].Content[0]) {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	if documents[0].Content[0].Style == yaml.FlowStyle && len(documents) == 1 {
		// kubectl reads a file that begins with a brace as JSON, so JSON it must stay.
		return sigsyaml.YAMLToJSON(out.Bytes())
	}
	return out.Bytes(), nil
}

// parse returns a file's YAML documents. The first is a mapping, and the only one that kubectl reads.
func parse(content []byte) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	if len(documents) == 0 { // The file has comments at most.
		documents = []*yaml.Node{{Kind: yaml.DocumentNode, HeadComment: string(bytes.TrimSpace(content)), Content: []*yaml.Node{{}}}}
	}
	root := documents[0].Content[0]
	if !isNull(root) && root.Kind != yaml.MappingNode {
		return nil, errors.New("it is not a kubeconfig: it has no keys and values")
	}
	if kind := text(field(root, "kind")); kind != "" && kind != "Config" {
		return nil, fmt.Errorf("it is a %s, not a kubeconfig", kind)
	}
	for _, section := range sections {
		if list := field(root, section); list != nil && !isNull(list) && list.Kind != yaml.SequenceNode {
			return nil, fmt.Errorf("line %d: %s is not a list", list.Line, section)
		}
	}
	return documents, nil
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

func mapping(keysAndValues ...string) yaml.Node {
	node := yaml.Node{Kind: yaml.MappingNode}
	for _, item := range keysAndValues {
		node.Content = append(node.Content, scalar(item))
	}
	return node
}

// text, field and find take nil for a node that is not there, and pass that on.
func text(node *yaml.Node) string {
	if node == nil || isNull(node) {
		return ""
	}
	return node.Value
}

func field(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

func find(list *yaml.Node, name string) *yaml.Node {
	for i := 0; list != nil && i < len(list.Content); i++ {
		if text(field(list.Content[i], "name")) == name {
			return list.Content[i]
		}
	}
	return nil
}

// ensure returns the value of a key, which it adds if it is missing.
func ensure(node *yaml.Node, key string) *yaml.Node {
	if node.Kind != yaml.MappingNode {
		*node = mapping()
	}
	if field(node, key) == nil {
		node.Content = append(node.Content, scalar(key), &yaml.Node{})
	}
	return field(node, key)
}

func setText(node *yaml.Node, key, value string) {
	target := ensure(node, key)
	target.Kind, target.Tag, target.Style, target.Value = yaml.ScalarNode, "!!str", 0, value
}

// entry returns the body of the named cluster, context or user, which it adds if it is missing.
func entry(root *yaml.Node, kind, name string) *yaml.Node {
	list := ensure(root, kind+"s")
	if len(list.Content) == 0 {
		*list = yaml.Node{Kind: yaml.SequenceNode}
	}
	if find(list, name) == nil {
		list.Content = append(list.Content, new(mapping("name", name)))
	}
	return ensure(find(list, name), kind)
}
