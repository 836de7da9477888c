// Package reference words the builtins' own descriptions for a terminal, a
// reference page and an editor.
// Where the text goes is left to the command.
package reference

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agrun/agrun/dsl"
)

// An Entry describes one predeclared name, or one method of what a builtin gives.
type Entry struct {
	Name      string  `json:"name"`
	Module    string  `json:"module"`
	Kind      string  `json:"kind"` // declaration, pure, read, write, attribute, constant or record
	Signature string  `json:"signature"`
	Doc       string  `json:"doc"`
	Example   string  `json:"example,omitempty"`
	Params    []Param `json:"params,omitempty"` // or a record's fields
	Methods   []Entry `json:"methods,omitempty"`
}

// A Param is a parameter, or a field of a record.
type Param struct {
	Name    string `json:"name"`              // with * or ** if it takes the rest
	Type    string `json:"type,omitempty"`    // empty for anything
	Default string `json:"default,omitempty"` // empty if it is required
	Doc     string `json:"doc"`
}

// A Section is one module's entries.
type Section struct {
	Name, Doc string
	Entries   []Entry
}

// Of describes modules, in their order.
func Of(modules []dsl.Module) (sections []Section) {
	for _, m := range modules {
		s := Section{Name: m.Name, Doc: m.Doc}
		for _, b := range m.Builtins {
			s.Entries = append(s.Entries, entryOf(m.Name, b))
		}
		sections = append(sections, s)
	}
	return sections
}

func entryOf(module string, b *dsl.Builtin) Entry {
	e := Entry{Name: b.Name, Module: module, Kind: b.Kind.String(), Signature: b.Signature(), Doc: b.Doc, Example: b.Example}
	for _, p := range b.Params {
		param := Param{Name: p.Name, Doc: p.Doc}
		if p.Type != nil && p.Type != dsl.Any {
			param.Type = p.Type.String()
		}
		switch {
		case p.Rest:
			param.Name = "*" + p.Name
		case p.Keywords:
			param.Name = "**" + p.Name
		case p.Default != nil:
			param.Default = p.Default.String()
		case p.Optional:
			param.Default = "None"
		}
		e.Params = append(e.Params, param)
	}
	switch t, _ := b.Value.(*dsl.Type); {
	case t != nil && t.Kind() == dsl.RecordKind:
		e.Kind = "record"
		for _, f := range t.Fields() {
			field := Param{Name: f.Name, Type: f.Type.String(), Doc: f.Doc}
			if f.Default != nil {
				field.Default = f.Default.String()
			}
			e.Params = append(e.Params, field)
		}
	case b.Value != nil:
		e.Kind = "constant"
	case b.Attribute:
		e.Kind = "attribute"
	}
	methods := b.Methods
	if b.Returns != nil && len(methods) == 0 {
		methods = b.Returns.Methods()
	}
	for _, m := range methods {
		method := entryOf(module, m)
		short := m.Name[strings.LastIndex(m.Name, ".")+1:]
		method.Name, method.Signature = b.Name+"."+short, "."+short+strings.TrimPrefix(method.Signature, m.Name)
		e.Methods = append(e.Methods, method)
	}
	return e
}

// All lists the entries of sections, each followed by its methods.
func All(sections []Section) (entries []Entry) {
	for _, s := range sections {
		for _, e := range s.Entries {
			entries = append(append(entries, e), e.Methods...)
		}
	}
	return entries
}

// Find gives the entry of a name, or else those of a namespace or a module. Letter
// case counts only where it tells two names apart.
func Find(sections []Section, name string) []Entry {
	all, lower := All(sections), strings.ToLower(name)
	for _, fits := range []func(Entry) bool{
		func(e Entry) bool { return e.Name == name },
		func(e Entry) bool { return strings.EqualFold(e.Name, name) },
		func(e Entry) bool { return strings.HasPrefix(e.Name, lower+".") && e.Signature[0] != '.' },
		func(e Entry) bool { return e.Module == lower && e.Signature[0] != '.' },
	} {
		if found := slices.DeleteFunc(slices.Clone(all), func(e Entry) bool { return !fits(e) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

// Mentioning names the entries that have a word in their name, and then those that have it in their text.
func Mentioning(sections []Section, word string) (names []string) {
	word = strings.ToLower(word)
	var inText []string
	for _, e := range All(sections) {
		switch {
		case strings.Contains(strings.ToLower(e.Name), word):
			names = append(names, e.Name)
		case strings.Contains(strings.ToLower(e.Signature+e.Doc), word):
			inText = append(inText, e.Name)
		}
	}
	return append(names, inText...)
}

// when says where an entry may be used.
func (e Entry) when() string {
	return map[string]string{
		dsl.Declaration.String(): "Only while the app loads.",
		dsl.Read.String():        "Only in a run; it reads.",
		dsl.Write.String():       "Only in a run; it writes.",
	}[e.Kind]
}

func (e Entry) prose() string { return strings.TrimSpace(e.Doc + " " + e.when()) }

func (p Param) typeName() string { return cmp.Or(p.Type, "any") }
