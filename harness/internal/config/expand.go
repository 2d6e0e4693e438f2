package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// expander copies a tree with its aliases and merge keys resolved, within the limits.
type expander struct {
	file        string
	nodes, text int
	// following holds the aliases that are being expanded, outermost first.
	following []*yaml.Node
}

func (e *expander) expand(node *yaml.Node, depth int) (*yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		if slices.Contains(e.following, node) {
			return nil, position{e.file, node.Line}.fault("alias *%s is inside its own anchor", node.Value).WithFix("Write the value out.")
		}
		e.following = append(e.following, node)
		defer func() { e.following = e.following[:len(e.following)-1] }()
		return e.expand(node.Alias, depth)
	}
	if err := e.admit(node, depth); err != nil {
		return nil, err
	}
	expanded := *node
	expanded.Content = make([]*yaml.Node, len(node.Content))
	var err error
	for i, child := range node.Content {
		if expanded.Content[i], err = e.expand(child, depth+1); err != nil {
			return nil, err
		}
	}
	if node.Kind == yaml.MappingNode {
		expanded.Content, err = e.flatten(&expanded)
	}
	return &expanded, err
}

// admit counts a node against the limits.
func (e *expander) admit(node *yaml.Node, depth int) error {
	at := position{e.file, node.Line}
	if len(e.following) > 0 {
		at.line = e.following[0].Line
	}
	e.nodes++
	e.text += len(node.Value)
	switch {
	case depth > maxDepth:
		return tooDeep(at)
	case e.nodes > maxNodes || e.text > maxTextBytes:
		return at.fault("the file expands past the limit of %d keys and values or %d MiB of text", maxNodes, maxTextBytes>>20).
			WithFix("Use fewer aliases inside anchors.")
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"):
		// Unquoted, "!= 2.1" would otherwise be read as 2.1.
		return at.fault("%.60q is a YAML tag, which the config does not support", node.Tag).WithFix("Quote text that starts with !.")
	}
	return nil
}

// flatten returns a mapping's own entries and then those that it merges in. As YAML defines it,
// the first value of a key wins.
func (e *expander) flatten(mapping *yaml.Node) ([]*yaml.Node, error) {
	var content, merged []*yaml.Node
	lines := map[string]int{}
	for key, value := range entries(mapping) {
		at := position{e.file, key.Line}
		if key.Kind != yaml.ScalarNode || len(key.Value) > maxKeyBytes {
			return nil, at.fault("expected a key of at most %d bytes, found %s", maxKeyBytes, describe(key)).
				WithFix("Quote text that starts with { or [.")
		}
		if first, repeated := lines[key.Value]; repeated {
			return nil, at.fault("key %q is repeated; it is first on line %d", key.Value, first).WithFix("Merge the two entries, or remove one.")
		}
		lines[key.Value] = key.Line
		switch {
		case key.ShortTag() != "!!merge":
			content = append(content, key, value)
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = []*yaml.Node{value}
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			return nil, position{e.file, lines["<<"]}.fault("<< merges mappings, found %s", describe(source)).
				WithFix("Write `<<: *NAME`, where &NAME marks a mapping.")
		}
		for key, value := range entries(source) {
			if _, set := lines[key.Value]; !set {
				lines[key.Value] = key.Line
				content = append(content, key, value)
			}
		}
	}
	return content, nil
}
