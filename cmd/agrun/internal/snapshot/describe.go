package snapshot

import (
	"encoding/json"
	"slices"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/diagram"
)

// A Remote is the Impl of a component that stands for another service's. It is also a
// server whose tools are found in a run, which gives its own name in place of a start.
type Remote interface {
	Remote() (protocol, application, start string)
}

// Of describes a program. The same sources give the same snapshot.
func Of(prog *dsl.Program) *Snapshot {
	s := &Snapshot{
		Schema: Version, Application: Application{prog.App.Name, prog.App.Version},
		Components: []diagram.Component{}, Exports: exports(prog), Imports: []Import{}, Types: map[string]json.RawMessage{},
	}
	if prog.Main != nil {
		s.Main = prog.Main.Name
	}
	d := diagram.NewDescriber(prog)
	for _, c := range prog.Components() {
		d.Name = s.importServer
		if r, ok := c.Impl.(Remote); ok {
			i := Import{Component: c.Name, Source: c.Pos.String(), Signature: diagram.SignatureOf(c.Input, c.Output)}
			i.Protocol, i.Application, i.Start = r.Remote()
			s.Imports, d.Name = append(s.Imports, i), nil // it needs one tool of its server's, not all
		}
		s.Components = append(s.Components, *d.Component(c))
		s.addTypes(c.Input)
		s.addTypes(c.Output)
	}
	users := s.Users()
	for i := range s.Imports {
		s.Imports[i].UsedBy = append([]Use{}, users[s.Imports[i].Component]...)
	}
	return s
}

// importServer imports v if it is a server, and gives the import's name.
func (s *Snapshot) importServer(v starlark.Value) string {
	r, ok := v.(Remote)
	if !ok {
		return ""
	}
	i := Import{Start: AnyStart, Signature: diagram.SignatureOf(dsl.Any, dsl.Any)}
	i.Protocol, i.Application, i.Component = r.Remote()
	i.Component += ".tools()"
	if !slices.ContainsFunc(s.Imports, func(known Import) bool { return known.Component == i.Component }) {
		s.Imports = append(s.Imports, i)
	}
	return i.Component
}

func (s *Snapshot) addTypes(t *dsl.Type) {
	if t == nil {
		return
	}
	if t.Kind() == dsl.RecordKind {
		if s.Types[t.Name()] != nil {
			return
		}
		s.Types[t.Name()] = t.Schema()
	}
	s.addTypes(t.Elem())
	for _, v := range t.Variants() {
		s.addTypes(v)
	}
	for _, f := range t.Fields() {
		s.addTypes(f.Type)
	}
}
