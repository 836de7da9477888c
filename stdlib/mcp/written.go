package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/agrun/agrun/dsl"
)

// A writtenSchema is a JSON Schema that an author gave for a tool's arguments.
type writtenSchema struct {
	text     json.RawMessage
	compiled *jsonschema.Schema
}

func readSchemas(c *dsl.Call, tools []*Tool) error {
	for name, schema := range parsed(c.Value("schemas")).ForEach {
		i := slices.IndexFunc(tools, func(t *Tool) bool { return t.Name == name.Str })
		if i < 0 {
			return c.Errorf("schemas", "%s is not among the components that are exposed", name.Str)
		}
		if schema.Get("type").Str != "object" {
			return c.Errorf("schemas", "that of %s needs \"type\": \"object\", since it is of the tool's arguments", name.Str)
		}
		const address = "urn:agrun:arguments"
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default one reads files
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema.Raw))
		written := &writtenSchema{text: json.RawMessage(schema.Raw)}
		if err = errors.Join(err, compiler.AddResource(address, document)); err == nil {
			written.compiled, err = compiler.Compile(address)
		}
		if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
			return c.Errorf("schemas", "that of %s refers to %s, which clients could not read\nput it under \"$defs\"", name.Str, outside.URL)
		} else if err != nil {
			return c.Errorf("schemas", "that of %s: %v", name.Str, err)
		}
		tools[i].written = written
	}
	return nil
}

func (s *writtenSchema) check(arguments json.RawMessage) error {
	v, err := jsonschema.UnmarshalJSON(bytes.NewReader(arguments))
	if err == nil {
		err = s.compiled.Validate(v)
	}
	if err != nil {
		_, reasons, _ := strings.Cut(err.Error(), "\n") // the first line names our own address for it
		return errors.New(strings.ReplaceAll(strings.TrimPrefix(reasons, "- "), "\n", " "))
	}
	return nil
}
