package main

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/invopop/jsonschema"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
)

// wholeTypes are written only as items of lists, which replace. Any other mapping may be merged
// over an inherited one, and so may lack a required key.
var wholeTypes = []string{"MoreValues", "Patch", "Remote"}

// fitToLoader turns the schema of the types into that of a file, as config.Load reads one.
func fitToLoader(definitions jsonschema.Definitions) *jsonschema.Schema {
	for name, definition := range definitions {
		if !slices.Contains(wholeTypes, name) {
			definition.Required = nil
		}
		loosen(definition, true)
	}
	definitions["DockerfileRecipe"].Properties.Value("network").Enum = []any{"default", "none", "host", nil}
	definitions["Cluster"].Properties.Value("workers").Minimum = "0"

	// What stays under the name Config is a gang scheduler's, which has no keys about the whole file.
	overlay := definitions["Config"]
	file := &jsonschema.Schema{
		Version: jsonschema.Version, Title: "e2e.yaml", Description: "What e2e-runner builds, installs and tests.",
		Type: "object", Required: []string{"version"}, Properties: jsonschema.NewProperties(),
		PatternProperties: map[string]*jsonschema.Schema{"^x-": jsonschema.TrueSchema}, AdditionalProperties: jsonschema.FalseSchema,
		Definitions: definitions,
	}
	for pair := overlay.Properties.Oldest(); pair != nil; pair = pair.Next() {
		file.Properties.Set(pair.Key, pair.Value)
	}
	for _, key := range []string{"version", "extends", "gangSchedulers"} {
		overlay.Properties.Delete(key)
	}
	version := file.Properties.Value("version")
	version.Type, version.Extras = "integer", nil
	version.Minimum, version.Maximum = "1", json.Number(strconv.Itoa(config.FormatVersion))
	return file
}

// loosen allows null where it removes an inherited value, and an unquoted number or boolean as text.
func loosen(schema *jsonschema.Schema, nullable bool) {
	if schema == nil || schema.Type == "" {
		return
	}
	types := []string{schema.Type}
	if schema.Type == "string" && schema.Pattern == "" {
		types = append(types, "number", "boolean")
	}
	if nullable {
		types = append(types, "null")
	}
	if len(types) > 1 {
		schema.Type, schema.Extras = "", map[string]any{"type": types}
	}
	loosen(schema.Items, false)
	loosen(schema.AdditionalProperties, true)
	for pair := schema.Properties.Oldest(); pair != nil; pair = pair.Next() {
		loosen(pair.Value, true)
	}
}
