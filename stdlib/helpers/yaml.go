package helpers

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.yaml.in/yaml/v3"

	"github.com/agrun/agrun/dsl"
)

func yamlBuiltins() []*dsl.Builtin {
	return []*dsl.Builtin{{
		Name: "yaml.encode", Returns: dsl.Str, Fn: encodeYAML,
		Doc:     "A value as YAML, with the content that json.encode would give it.",
		Example: `yaml.encode({"name": "shop", "ports": [80, 443]})`,
		Params:  []dsl.Param{param("value", nil, "Any data.")},
	}, {
		Name: "yaml.decode", Fn: decodeYAML,
		Doc:     "The value of one YAML document. Keys keep their order, and dates stay strings.",
		Example: `yaml.decode(read("prices.yaml"), type = dict_of(float))`,
		Params: []dsl.Param{
			param("text", dsl.Str, "The YAML."),
			option("type", nil, dsl.Any, "The type to check and convert it to."),
		},
	}}
}

func encodeYAML(c *dsl.Call) (starlark.Value, error) {
	text, err := dsl.Any.ToJSON(c.Value("value"))
	if err != nil {
		return nil, failed(c, err)
	}
	plain, err := dsl.Any.FromJSON(text)
	if err != nil {
		return nil, failed(c, err)
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(yamlNode(plain)), encoder.Close()); err != nil {
		return nil, failed(c, err)
	}
	return starlark.String(out.String()), nil
}

// yamlNode converts a value that came from JSON.
func yamlNode(v starlark.Value) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode}
	switch v := v.(type) {
	case *starlark.Dict:
		n.Kind = yaml.MappingNode
		for key, value := range v.Entries() {
			n.Content = append(n.Content, yamlNode(key), yamlNode(value))
		}
	case *starlark.List:
		n.Kind = yaml.SequenceNode
		for elem := range v.Elements() {
			n.Content = append(n.Content, yamlNode(elem))
		}
	case starlark.String:
		n.Tag, n.Value = "!!str", string(v)
		if needsQuotes(n.Value) {
			n.Style = yaml.DoubleQuotedStyle
		}
	case starlark.NoneType:
		n.Value = "null"
	default:
		n.Value = strings.ToLower(v.String())
	}
	return n
}

// needsQuotes finds the strings that the library would write in a way that
// reads back otherwise: here, or under YAML 1.1, where no is false and 12:30 a number.
func needsQuotes(s string) bool {
	return slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "<<"}, strings.ToLower(s)) ||
		strings.Trim(s, "0123456789:+-._") == "" ||
		strings.Contains(s, "\n") && (strings.TrimLeft(s, " \t\n") != s || strings.ContainsAny(s, "\u2028\u2029"))
}

func decodeYAML(c *dsl.Call) (starlark.Value, error) {
	t, err := c.Type("type")
	if err != nil {
		return nil, err
	}
	v, err := parseYAML(c.String("text"))
	if err == nil {
		v, err = t.Conform(v)
	}
	if err != nil {
		return nil, failed(c, err)
	}
	return v, nil
}

func parseYAML(text string) (starlark.Value, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var result starlark.Value = starlark.None
	r := yamlReader{budget: maxAliased}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return result, nil
		} else if err != nil && strings.Contains(err.Error(), "exceeded max depth") {
			return nil, dsl.Errorf("limit.size", "the YAML document is nested more than 128 deep")
		} else if err != nil {
			return nil, errors.New("not valid YAML: " + strings.TrimPrefix(err.Error(), "yaml: "))
		}
		v, err := r.value(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case result == starlark.None:
			result = v
		case v != starlark.None:
			return nil, fmt.Errorf("a second document begins at line %d\nsplit the text, and decode each document alone", document.Line)
		}
	}
}

// maxAliased bounds the values that aliases add to a text. A long scalar counts as several.
const maxAliased = 1_000_000

type yamlReader struct {
	budget  int
	aliases int // that are being expanded
}

func (r *yamlReader) value(n *yaml.Node, depth int) (starlark.Value, error) {
	if r.aliases > 0 {
		r.budget -= 1 + len(n.Value)/32
	}
	switch {
	case r.budget < 0:
		return nil, dsl.Errorf("limit.size", "line %d: the document's aliases expand to more than a million values", n.Line)
	case depth > 128:
		return nil, dsl.Errorf("limit.size", "line %d: the document contains itself, or is nested more than 128 deep", n.Line)
	}
	switch n.Kind {
	case yaml.AliasNode:
		r.aliases++
		defer func() { r.aliases-- }()
		return r.value(n.Alias, depth)
	case yaml.MappingNode:
		return r.mapping(n, depth)
	case yaml.SequenceNode:
		elems := make([]starlark.Value, len(n.Content))
		for i, elem := range n.Content {
			var err error
			if elems[i], err = r.value(elem, depth+1); err != nil {
				return nil, err
			}
		}
		return starlark.NewList(elems), nil
	}
	return yamlScalar(n)
}

func yamlScalar(n *yaml.Node) (starlark.Value, error) {
	var b bool
	var f float64
	var data string
	tag := n.ShortTag()
	if len(n.Value) <= 4300 && (n.Style == 0 || tag == "!!int") { // a longer integer would take quadratic time
		// Base ten first: 010 is ten, as in YAML 1.2, and an integer may be large.
		if i, ok := new(big.Int).SetString(n.Value, 10); ok {
			return starlark.MakeBigInt(i), nil
		} else if i, ok := new(big.Int).SetString(n.Value, 0); ok && tag == "!!int" {
			return starlark.MakeBigInt(i), nil
		}
	}
	switch {
	case tag == "!!str" || tag == "!!timestamp" || tag == "!!merge":
		return starlark.String(n.Value), nil
	case tag == "!!null":
		return starlark.None, nil
	case tag == "!!bool" && n.Decode(&b) == nil:
		return starlark.Bool(b), nil
	case (tag == "!!float" || tag == "!!int") && n.Decode(&f) == nil:
		return starlark.Float(f), nil
	case tag == "!!binary" && n.Decode(&data) == nil:
		return starlark.Bytes(data), nil
	}
	return nil, fmt.Errorf("line %d: cannot read this value as %s", n.Line, tag)
}

func (r *yamlReader) mapping(n *yaml.Node, depth int) (starlark.Value, error) {
	dict, own := new(starlark.Dict), new(starlark.Set)
	for pair := range slices.Chunk(n.Content, 2) {
		key, err := r.value(pair[0], depth+1)
		if err != nil {
			return nil, err
		}
		value, err := r.value(pair[1], depth+1)
		if err != nil {
			return nil, err
		}
		if pair[0].ShortTag() == "!!merge" {
			err = merge(dict, value)
		} else if twice, _ := own.Has(key); twice {
			err = fmt.Errorf("the key %s is given twice", key)
		} else if own.Insert(key) != nil || dict.SetKey(key, value) != nil {
			err = fmt.Errorf("a %s cannot be a key", key.Type())
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", pair[0].Line, err)
		}
	}
	return dict, nil
}

// merge adds the entries of a << key, which never replace one that is there.
func merge(dict *starlark.Dict, from starlark.Value) error {
	switch from := from.(type) {
	case *starlark.List:
		for elem := range from.Elements() {
			if err := merge(dict, elem); err != nil {
				return err
			}
		}
	case *starlark.Dict:
		for key, value := range from.Entries() {
			if _, found, _ := dict.Get(key); !found {
				_ = dict.SetKey(key, value) // it was a key already
			}
		}
	default:
		return errors.New("<< takes a mapping, or a list of them")
	}
	return nil
}
