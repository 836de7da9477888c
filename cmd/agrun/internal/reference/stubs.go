package reference

import (
	"fmt"
	"slices"
	"strings"
)

// StubsHeading is the first line of [Stubs], by which a file that holds them is known.
const StubsHeading = "# agrun's predeclared names, for editors. Written by `agrun doc --stubs`."

// Stubs gives the names as a Python stub file, which editors and Starlark language servers read.
func Stubs(sections []Section) string {
	var b strings.Builder
	b.WriteString(StubsHeading + "\n\nfrom typing import Any\n")
	var entries []Entry
	for _, s := range sections {
		entries = append(entries, s.Entries...)
	}
	var spaces []string
	for _, e := range entries {
		if space, _, dotted := strings.Cut(e.Name, "."); dotted && !slices.Contains(spaces, space) {
			spaces = append(spaces, space)
		}
	}
	for _, e := range entries {
		if !strings.Contains(e.Name, ".") && !slices.Contains(spaces, e.Name) {
			e.stub(&b, e.Name, "")
		}
	}
	for _, space := range spaces {
		fmt.Fprintf(&b, "\nclass _%s:\n", space)
		for _, e := range entries {
			if member, inside := strings.CutPrefix(e.Name, space+"."); inside {
				e.stub(&b, strings.ReplaceAll(member, ".", "_"), "    ")
			} else if e.Name == space {
				e.stub(&b, "__call__", "    ")
			}
		}
		fmt.Fprintf(&b, "\n%s: _%[1]s\n", space)
	}
	return b.String()
}

// stub writes an entry as a function or a variable; with an indent, of a class.
func (e Entry) stub(b *strings.Builder, name, indent string) {
	doc := e.prose()
	var params []string
	if indent != "" {
		params = append(params, "self")
	}
	optional := false
	for i, p := range e.Params {
		if i == 0 {
			doc += "\n\nArgs:"
		}
		doc += "\n    " + p.Name + ": " + p.Doc
		switch optional = optional || p.Default != ""; {
		case p.Name[0] == '*':
			params = append(params, p.Name+": Any")
		case optional && p.Default == "": // Python has no required parameter after an optional one
			params = append(params, p.Name+": "+p.pythonType()+" = ...")
		default:
			params = append(params, strings.TrimSuffix(p.Name+": "+p.pythonType()+" = "+p.Default, " = "))
		}
	}
	inner := indent + "    "
	if e.Kind == "constant" || e.Kind == "attribute" {
		fmt.Fprintf(b, "\n%s%s: Any\n", indent, name)
		inner = indent
	} else {
		fmt.Fprintf(b, "\n%sdef %s(%s) -> Any:\n", indent, name, strings.Join(params, ", "))
	}
	doc = strings.NewReplacer(`\`, `\\`, `"""`, `\"\"\"`, "\n\n", "\n\n"+inner, "\n", "\n"+inner).Replace(doc)
	fmt.Fprintf(b, "%s\"\"\"%s\n%[1]s\"\"\"\n", inner, doc)
}

func (p Param) pythonType() string {
	t, known := map[string]string{"str": "str", "int": "int", "float": "float", "bool": "bool", "duration": "str", "dollars": "float"}[p.Type]
	switch {
	case !known:
		return "Any"
	case p.Default == "None":
		return t + " | None"
	}
	return t
}
