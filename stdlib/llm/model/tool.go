package model

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agrun/agrun/internal/jsoncheck"
)

// A Tool is something that a model may call.
type Tool struct {
	Name        string // as returned by ToolName
	Description string
	Schema      string // as returned by ToolSchema
}

// A Call is a model's request to run a tool and, once that has run, its result.
type Call struct {
	ID   string // unique within its conversation
	Name string
	// Args is the text that the model wrote, or "{}" if it wrote none. See Broken.
	Args   string
	Opaque string // as Message.Opaque

	Result string
	Failed bool // Result describes an error
}

// Broken reports whether the arguments are anything but a whole JSON object.
// A broken call must not be run.
func (c *Call) Broken() bool {
	return !strings.HasPrefix(c.Args, "{") || !jsoncheck.Valid(c.Args)
}

// ToolName returns name in a form that every API accepts: at most 64 letters,
// digits, underscores and hyphens. Names that have to be shortened stay distinct.
func ToolName(name string) string { return Identifier(name, 64) }

// Identifier returns s with every character outside [A-Za-z0-9_-] replaced by an
// underscore. If that is empty or longer than limit, a digest of s ends it.
func Identifier(s string, limit int) string {
	clean := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, s)
	if clean != "" && len(clean) <= limit {
		return clean
	}
	sum := sha256.Sum256([]byte(s))
	return clean[:min(len(clean), limit-9)] + "_" + hex.EncodeToString(sum[:4])
}

// ToolSchema turns a JSON Schema into one that every API accepts for a tool's
// arguments. The APIs want a plain object at the root, so any other schema becomes
// the single property named field, and wrapped is true.
func ToolSchema(schema, field string) (out string, wrapped bool) {
	root := gjson.Parse(schema)
	if !root.IsObject() {
		root = gjson.Parse("{}")
	}
	// A recursive record is a reference to one of its own definitions.
	if name, ok := strings.CutPrefix(root.Get("$ref").Str, "#/$defs/"); ok {
		defs := root.Get("$defs")
		if def := defs.Get(gjson.Escape(name)); def.IsObject() {
			inlined, _ := sjson.SetRaw(def.Raw, "$defs", defs.Raw)
			root = gjson.Parse(inlined)
		}
	}
	out, _ = sjson.Delete(completeArrays(root), "$schema")
	plain := root.Get("type").Str == "object"
	for _, key := range []string{"anyOf", "oneOf", "allOf", "enum", "not"} {
		plain = plain && !root.Get(key).Exists()
	}
	if plain {
		if !root.Get("properties").Exists() {
			out, _ = sjson.SetRaw(out, "properties", "{}")
		}
		return out, false
	}

	var defs string // references start at the root, so definitions move up to the new one
	for _, key := range []string{"$defs", "definitions"} {
		if d := gjson.Get(out, key); d.Exists() {
			defs += `,"` + key + `":` + d.Raw
			out, _ = sjson.Delete(out, key)
		}
	}
	out = strings.ReplaceAll(out+"\x00"+defs, `"$ref":"#"`, `"$ref":"#/properties/`+field+`"`)
	out, defs, _ = strings.Cut(out, "\x00")
	return `{"type":"object","properties":{"` + field + `":` + out + `},"required":["` + field + `"]` + defs + `}`, true
}

// completeArrays returns v as compact JSON in which every array schema has
// "items", without which OpenAI rejects it.
func completeArrays(v gjson.Result) string {
	if !v.IsObject() && !v.IsArray() {
		return v.Raw
	}
	var parts []string
	v.ForEach(func(key, member gjson.Result) bool {
		if v.IsArray() {
			parts = append(parts, completeArrays(member))
		} else {
			parts = append(parts, key.Raw+":"+completeArrays(member))
		}
		return true
	})
	if v.IsArray() {
		return "[" + strings.Join(parts, ",") + "]"
	}
	for _, t := range v.Get("type").Array() {
		if t.Str == "array" && !v.Get("items").Exists() {
			parts = append(parts, `"items":{}`)
		}
	}
	return "{" + strings.Join(parts, ",") + "}"
}
