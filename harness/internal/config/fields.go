package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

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
