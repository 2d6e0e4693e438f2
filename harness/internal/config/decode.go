package config

import (
	"encoding"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder writes a layer over values that may already be set, which is how configs merge. It
// replaces the maps and pointers that it changes, so a shallow copy of a config keeps its values.
type decoder struct {
	file      string
	positions positions
}

func (l layer) decodeOver(c *Config) error {
	c.positions[""] = position{l.file, l.root.Line}
	return decoder{l.file, c.positions}.decode(l.root, reflect.ValueOf(c).Elem(), "")
}

func (d decoder) decode(node *yaml.Node, into reflect.Value, at setting) error {
	if text, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if node.Kind != yaml.ScalarNode {
			return d.mismatch(node, at, "one value", "Write it on the line of its key, with no brackets.")
		}
		if err := text.UnmarshalText([]byte(node.Value)); err != nil {
			return d.positions.fault(at, "%v", err).WithFix("Write the value as in the example.")
		}
		return nil
	}
	if param, ok := into.Addr().Interface().(*Param); ok {
		return d.decodeParam(node, param, at)
	}
	switch into.Kind() {
	case reflect.Pointer:
		copied := reflect.New(into.Type().Elem())
		if !into.IsNil() {
			copied.Elem().Set(into.Elem())
		}
		into.Set(copied)
		return d.decode(node, copied.Elem(), at)
	case reflect.Struct, reflect.Map:
		if node.Kind != yaml.MappingNode && !isBlank(node) {
			return d.mismatch(node, at, "a mapping", "Write `KEY: VALUE` lines below it, indented, with no leading dash.")
		}
		if into.Kind() == reflect.Map {
			return d.decodeMap(node, into, at)
		}
		return d.decodeStruct(node, into, at)
	case reflect.Slice:
		return d.decodeList(node, into, at)
	case reflect.Interface:
		return d.decodeAny(node, into, at)
	default:
		return d.decodeScalar(node, into, at)
	}
}

// fileKeys are about a whole file, so a gang scheduler's config cannot have them.
var fileKeys = []string{"version", "extends", "gangSchedulers"}

func (d decoder) decodeStruct(node *yaml.Node, into reflect.Value, at setting) error {
	fields := fieldsOf(into.Type())
	if overlay, ok := into.Addr().Interface().(*Config); ok && at != "" {
		overlay.layers = append(slices.Clip(overlay.layers), layer{d.file, node})
		for _, key := range fileKeys {
			delete(fields, key)
		}
	}
	for key, value := range entries(node) {
		if at == "" && strings.HasPrefix(key.Value, "x-") {
			continue
		}
		here := d.enter(at, key)
		f, known := fields[key.Value]
		if !known {
			return d.positions.fault(here, "unknown key").WithFix("%s", suggest(key.Value, names(fields)))
		}
		target := into.FieldByIndex(f.index)
		if isBlank(value) && !target.IsZero() {
			return d.ambiguous(here)
		}
		decode := d.decode
		if isChartValues(into.Type(), key.Value) {
			decode = d.decodeChartValues
		}
		if isNull(value) {
			target.SetZero()
		} else if err := decode(value, target, here); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) decodeMap(node *yaml.Node, into reflect.Value, at setting) error {
	merged := reflect.MakeMap(into.Type())
	for name, value := range into.Seq2() {
		merged.SetMapIndex(name, value)
	}
	for key, value := range entries(node) {
		here := d.enter(at, key)
		name := reflect.ValueOf(key.Value).Convert(into.Type().Key())
		if isNull(value) && !isBlank(value) {
			merged.SetMapIndex(name, reflect.Value{})
			continue
		}
		entry := reflect.New(into.Type().Elem()).Elem()
		if earlier := merged.MapIndex(name); earlier.IsValid() {
			if isBlank(value) {
				return d.ambiguous(here)
			}
			entry.Set(earlier)
		}
		if err := d.decode(value, entry, here); err != nil {
			return err
		}
		merged.SetMapIndex(name, entry)
	}
	into.Set(merged)
	return nil
}

func (d decoder) decodeList(node *yaml.Node, into reflect.Value, at setting) error {
	if node.Kind != yaml.SequenceNode && !isBlank(node) {
		return d.mismatch(node, at, "a list", "Write `[FIRST, SECOND]`, or one `- ITEM` a line.")
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		d.positions[at.index(i)] = position{d.file, item.Line}
		if isNull(item) {
			return d.mismatch(item, at.index(i), "an item", "Remove it, or quote it if it is text.")
		}
		if err := d.decode(item, into.Index(i), at.index(i)); err != nil {
			return err
		}
	}
	return nil
}

// decodeScalar goes by the text as written, so that 1.30 does not become 1.3.
func (d decoder) decodeScalar(node *yaml.Node, into reflect.Value, at setting) error {
	switch {
	case into.Kind() == reflect.String:
		if node.Kind != yaml.ScalarNode {
			return d.mismatch(node, at, "text", "Give one value, quoted if it holds `: ` or starts with { or [.")
		}
		into.SetString(node.Value)
	case into.CanInt():
		number, err := strconv.ParseInt(node.Value, 10, into.Type().Bits())
		if err != nil {
			return d.mismatch(node, at, "a whole number", "Write digits only.")
		}
		into.SetInt(number)
	default:
		unquoted := yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}
		if node.Kind != yaml.ScalarNode || unquoted.Decode(into.Addr().Interface()) != nil {
			if into.Kind() == reflect.Bool {
				return d.mismatch(node, at, "true or false", "Write true or false, without quotes.")
			}
			return d.mismatch(node, at, "a number", "Write it with no unit.")
		}
	}
	return nil
}

// decodeAny gives the types of an unstructured Kubernetes object.
func (d decoder) decodeAny(node *yaml.Node, into reflect.Value, at setting) error {
	var value any
	var err error
	switch {
	case node.Kind == yaml.MappingNode:
		object, _ := into.Interface().(map[string]any)
		err = d.decodeMap(node, reflect.ValueOf(&object).Elem(), at)
		value = object
	case node.Kind == yaml.SequenceNode:
		var list []any
		err = d.decodeList(node, reflect.ValueOf(&list).Elem(), at)
		value = list
	case isNull(node):
		return nil
	default:
		value = jsonScalar(node)
	}
	into.Set(reflect.ValueOf(value))
	return err
}

// jsonScalar returns a bool, int64 or float64, or the text of anything else, such as a date.
func jsonScalar(node *yaml.Node) any {
	var value any
	if node.Decode(&value) == nil {
		switch v := value.(type) {
		case bool:
			return v
		case int:
			return int64(v)
		case float64:
			if !math.IsInf(v, 0) && !math.IsNaN(v) {
				return v
			}
		}
	}
	return node.Value
}

// enter notes where a key was written and returns its setting.
func (d decoder) enter(parent setting, key *yaml.Node) setting {
	at := parent.key(key.Value)
	d.positions[at] = position{d.file, key.Line}
	return at
}

func (d decoder) mismatch(node *yaml.Node, at setting, expected, fix string) error {
	return d.positions.fault(at, "expected %s, found %s", expected, describe(node)).WithFix("%s", fix)
}

// ambiguous refuses a bare key over an inherited value. YAML reads it as null, but it is as often
// what is left when the lines below it are commented out.
func (d decoder) ambiguous(at setting) error {
	return d.positions.fault(at, "is empty, but has an inherited value").WithFix("Write null to remove the inherited value, or delete the line to keep it.")
}

// field is a key of the format, as a struct's json tag declares it.
type field struct {
	index []int
	// required says that the tag has no omitempty or omitzero.
	required bool
}

// fieldsOf returns a struct's keys, those of embedded structs included.
func fieldsOf(t reflect.Type) map[string]field {
	fields := map[string]field{}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name != "" && name != "-" {
			fields[name] = field{index: f.Index, required: !strings.Contains(options, "omit")}
		}
	}
	return fields
}

// names returns a map's keys, sorted.
func names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
