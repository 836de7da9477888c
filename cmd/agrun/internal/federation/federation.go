// Package federation checks that the services of a mesh agree on their contracts, and
// finds who is affected when one does not.
//
// It works on snapshots alone, so it needs no service's code and none running.
package federation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agrun/agrun/cmd/agrun/internal/snapshot"
)

// The codes of a Problem.
const (
	MissingTarget        = "federation.missing-target"
	IncompatibleSchema   = "federation.incompatible-schema"
	DuplicateApplication = "federation.duplicate-application"
	MissingSnapshot      = "federation.missing-snapshot"
)

// A Contract is one component of one application, as others call it.
type Contract struct {
	Application string `json:"application"`
	Start       string `json:"start,omitempty"`
}

func (c Contract) String() string { return strings.TrimSuffix(c.Application+"/"+c.Start, "/") }

// A Link is one application's import of a contract.
type Link struct {
	Consumer *snapshot.Snapshot
	Import   *snapshot.Import
	Contract Contract
	// Export is nil if the producer has no snapshot or does not offer it.
	Export *snapshot.Export
}

// A Federation is a set of snapshots, with the links between them. It is safe for concurrent use.
type Federation struct {
	// Applications are sorted by name. Of several snapshots with one name, the first counts.
	Applications []*snapshot.Snapshot
	Links        []*Link

	byName     map[string]*snapshot.Snapshot
	users      map[*snapshot.Snapshot]map[string][]snapshot.Use
	consumers  map[*snapshot.Export][]*Link
	duplicates []Problem
}

// New links snapshots. An import that names no application is left out.
func New(snapshots []*snapshot.Snapshot) *Federation {
	f := &Federation{
		byName: map[string]*snapshot.Snapshot{}, users: map[*snapshot.Snapshot]map[string][]snapshot.Use{}, consumers: map[*snapshot.Export][]*Link{},
	}
	for _, s := range snapshots {
		name := s.Application.Name
		if first := f.byName[name]; first != nil {
			f.duplicates = append(f.duplicates, Problem{
				Code: DuplicateApplication, Contract: Contract{Application: name}, Affected: []Impact{},
				Message: fmt.Sprintf("%s and %s both describe %s; remove one, or give its app another name", first.File, s.File, name),
			})
			continue
		}
		f.byName[name], f.users[s], f.Applications = s, s.Users(), append(f.Applications, s)
	}
	slices.SortFunc(f.Applications, func(a, b *snapshot.Snapshot) int { return cmp.Compare(a.Application.Name, b.Application.Name) })
	for _, s := range f.Applications {
		for i := range s.Imports {
			if s.Imports[i].Application != "" {
				f.link(s, &s.Imports[i])
			}
		}
	}
	return f
}

// Application gives the snapshot of a name, or nil.
func (f *Federation) Application(name string) *snapshot.Snapshot { return f.byName[name] }

// offered lists what an application exports over a protocol.
func (f *Federation) offered(application, protocol string) (exports []*snapshot.Export) {
	if s := f.byName[application]; s != nil {
		for i := range s.Exports {
			if s.Exports[i].Protocol == protocol {
				exports = append(exports, &s.Exports[i])
			}
		}
	}
	return exports
}

func (f *Federation) link(s *snapshot.Snapshot, i *snapshot.Import) {
	offered, before := f.offered(i.Application, i.Protocol), len(f.Links)
	for _, e := range offered {
		if i.Start == e.Start || i.Start == snapshot.AnyStart || i.Start == "" && len(offered) == 1 {
			l := &Link{s, i, Contract{i.Application, e.Start}, e}
			f.Links, f.consumers[e] = append(f.Links, l), append(f.consumers[e], l)
		}
	}
	if len(f.Links) == before {
		f.Links = append(f.Links, &Link{Consumer: s, Import: i, Contract: Contract{i.Application, i.Start}})
	}
}

// A Problem is one way in which the snapshots disagree.
type Problem struct {
	Code     string   `json:"code"`
	Message  string   `json:"message"`
	Contract Contract `json:"contract"`
	Consumer string   `json:"consumer,omitempty"`
	// Fields are the places at fault, for IncompatibleSchema.
	Fields []Mismatch `json:"fields,omitempty"`
	// Affected is the blast radius of this consumer's use of the contract.
	Affected []Impact `json:"affected"`
}

// Check gives every problem, in the order of the consumers' names.
func (f *Federation) Check() []Problem {
	problems := append([]Problem{}, f.duplicates...)
	for _, l := range f.Links {
		if p := f.check(l); p.Code != "" {
			p.Contract, p.Consumer, p.Affected = l.Contract, l.Consumer.Application.Name, f.radius([]*Link{l})
			problems = append(problems, p)
		}
	}
	return problems
}

func (f *Federation) check(l *Link) (p Problem) {
	consumer, producer := l.Consumer.Application.Name, l.Contract.Application
	switch {
	case f.byName[producer] == nil:
		p.Code, p.Message = MissingSnapshot, fmt.Sprintf("%s calls %s, which has no snapshot; add one with: agrun describe APP --json", consumer, producer)
	case l.Export == nil:
		var starts []string
		for _, e := range f.offered(producer, l.Import.Protocol) {
			starts = append(starts, e.Start)
		}
		wanted := l.Contract.String()
		if l.Import.Start == "" {
			wanted += " with no start"
		}
		p.Code, p.Message = MissingTarget, fmt.Sprintf("%s calls %s, but over %s it exposes %s", consumer, wanted, l.Import.Protocol, cmp.Or(strings.Join(starts, ", "), "nothing"))
	case l.Import.Start != snapshot.AnyStart:
		p.Fields = slices.Concat(
			Compare("input", Side{consumer, l.Import.Input}, Side{producer, l.Export.Input}, false),
			Compare("output", Side{producer, l.Export.Output}, Side{consumer, l.Import.Output}, true))
		if len(p.Fields) > 0 {
			p.Code, p.Message = IncompatibleSchema, fmt.Sprintf("%s and %s disagree on %s", consumer, producer, l.Contract)
		}
	}
	return p
}
