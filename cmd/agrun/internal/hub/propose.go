package hub

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/agrun/agrun/cmd/agrun/internal/snapshot"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/diagram"
)

const maxCases = 200

// inputHashSource works out in Starlark the hash that a record keeps of a model step's input.
const inputHashSource = `def sort_keys(v):
    if type(v) == "dict":
        return {key: sort_keys(v[key]) for key in sorted(v)}
    return [sort_keys(item) for item in v] if type(v) == "list" else v

def input_hash(value):
    text = json.encode(sort_keys(json.decode(json.encode(value))))
    for plain, code in zip(["<", ">", "&", "\u2028", "\u2029"], ["003c", "003e", "0026", "2028", "2029"]):
        text = text.replace(plain, "\\u" + code)
    return hash.sha256(text)[:24]

`

// propose writes the switch that answers the settled inputs, and leaves any other to the model.
func (s *ModelStep) propose(app *snapshot.Snapshot) {
	component := &diagram.Component{}
	if app != nil {
		component = cmp.Or(app.Component(s.Component), component)
	}
	s.Source = component.Source
	groups := sortedValues(s.groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.calls, a.calls), cmp.Compare(a.commonest.inputHash, b.commonest.inputHash))
	})
	groups = slices.DeleteFunc(groups, func(g *group) bool {
		return float64(g.commonest.count)/float64(g.calls) < minStability || flowFor(component, g.commonest) == ""
	})
	if groups = groups[:min(len(groups), maxCases)]; len(groups) == 0 {
		s.Advice = "No switch can be written from these records. It needs the application's snapshot, and answers that repeat exactly: export with --values."
		return
	}
	// Texts make better cases than hashes, where the records have them.
	texts := !slices.ContainsFunc(groups, func(g *group) bool { return gjson.ParseBytes(g.commonest.input).Type != gjson.String })
	var b strings.Builder
	by := "lambda text: text"
	if !texts {
		by = "input_hash"
		b.WriteString(inputHashSource)
	}
	fmt.Fprintf(&b, "settled_%s = switch(\n    {\n", identifier(s.Component))
	for _, g := range groups {
		key := g.commonest.inputHash
		if texts {
			key = gjson.ParseBytes(g.commonest.input).Str
		}
		fmt.Fprintf(&b, "        %s: %s,  # %d of %d\n", starlark.String(key), flowFor(component, g.commonest), g.commonest.count, g.calls)
		s.Covered += g.calls
	}
	fmt.Fprintf(&b, "    },\n    by = %s,\n    default = %s,\n)", by, identifier(s.Component))
	s.Switch = b.String()
}

// identifier guesses the variable that holds what has a name. Whatever the name, it is no code.
func identifier(name string) string {
	name, _, _ = strings.Cut(name, "#")
	name = strings.ReplaceAll(name, "-", "_")
	if e, _ := new(syntax.FileOptions).ParseExpr("", name, 0); e != nil {
		if id, ok := e.(*syntax.Ident); ok {
			return id.Name
		}
	}
	return "FILL_IN"
}

// flowFor spells a flow that does what the model decided, or gives "" if that is not known.
func flowFor(c *diagram.Component, o *outcome) string {
	kind, what, _ := strings.Cut(o.made, ":")
	if kind == "route" {
		if c.Graph != nil {
			for _, branch := range c.Graph.Branches {
				if branch.Label == what {
					return spell(branch.Flow)
				}
			}
		}
		return ""
	}
	if kind == "variant" && gjson.GetBytes(c.Output, "enum").Exists() {
		return "lambda _: " + starlark.String(what).String()
	}
	value, err := dsl.Any.FromJSON(o.output)
	if err != nil || o.varies {
		return ""
	}
	record := gjson.GetBytes(c.Output, "title").Str
	if kind == "variant" {
		record = what
	}
	if fields, ok := value.(*starlark.Dict); ok && record != "" {
		_, _, _ = fields.Delete(starlark.String("_type")) // a new dict is not frozen
		return fmt.Sprintf("lambda _: %s(**%s)", identifier(record), fields)
	}
	return "lambda _: " + value.String()
}

// spell writes a route's flow by its names. One with options or control of its own is left to the author.
func spell(n *diagram.Node) string {
	switch {
	case n == nil:
		return "[]"
	case n.Kind == "sequence":
		items := make([]string, len(n.Items))
		for i, item := range n.Items {
			items[i] = spell(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	case n.Body != nil || n.OnError != nil || n.Component == "" && (n.Branches != nil || n.Options != nil):
		return "FILL_IN"
	}
	return identifier(cmp.Or(n.Component, n.Name))
}
