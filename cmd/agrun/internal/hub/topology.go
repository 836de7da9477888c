package hub

import (
	"cmp"
	"maps"
	"slices"

	"github.com/agrun/agrun/cmd/agrun/internal/federation"
	"github.com/agrun/agrun/cmd/agrun/internal/snapshot"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/diagram"
)

// A Tally counts runs or calls.
type Tally struct {
	Count  int       `json:"count"`
	Errors int       `json:"errors"`
	Spend  dsl.Money `json:"spend_usd"`
	// Unpriced says that Spend leaves out something whose price is unknown.
	Unpriced bool `json:"unpriced,omitempty"`
}

func (t *Tally) add(failed bool, spend *dsl.Money) {
	if t.Count++; failed {
		t.Errors++
	}
	if spend == nil {
		t.Unpriced = true
	} else {
		t.Spend += *spend
	}
}

// An Application is a service, with its runs. Their spend includes what its peers charged it.
type Application struct {
	snapshot.Application
	Described bool `json:"described"` // it has a snapshot
	Tally
}

// A Link is one application's calls to a contract, as declared or as seen.
type Link struct {
	From     string              `json:"from"`
	To       federation.Contract `json:"to"`
	Protocol string              `json:"protocol"`
	Broken   bool                `json:"broken"`
	// Unanswered counts the calls whose other side is in no record.
	Unanswered int `json:"unanswered"`
	Tally
}

// A Contract is something that a service offers, or that another expects it to.
type Contract struct {
	federation.Contract
	Protocols []string `json:"protocols"` // empty if it is not offered
	diagram.Signature
	Problems    []federation.Problem `json:"problems"`
	BlastRadius []federation.Impact  `json:"blast_radius"`
}

type linkKey struct {
	from string
	to   federation.Contract
}

func compareContracts(a, b federation.Contract) int {
	return cmp.Or(cmp.Compare(a.Application, b.Application), cmp.Compare(a.Start, b.Start))
}

// ensure gives the value under a key, which fresh becomes if there is none.
func ensure[K comparable, V any](m map[K]*V, key K, fresh V) *V {
	if m[key] == nil {
		m[key] = new(fresh)
	}
	return m[key]
}

func sortedValues[K comparable, V any](m map[K]*V, compare func(a, b *V) int) []*V {
	values := slices.AppendSeq(make([]*V, 0, len(m)), maps.Values(m))
	slices.SortFunc(values, compare)
	return values
}

func (h *Hub) survey(f *federation.Federation) {
	apps, links, contracts := map[string]*Application{}, map[linkKey]*Link{}, map[federation.Contract]*Contract{}
	app := func(name string) *Application {
		return ensure(apps, name, Application{Application: snapshot.Application{Name: name}})
	}
	contract := func(c federation.Contract) *Contract {
		return ensure(contracts, c, Contract{Contract: c, Protocols: []string{}, Problems: []federation.Problem{}})
	}
	link := func(from string, to federation.Contract, protocol string) *Link {
		app(to.Application)
		return ensure(links, linkKey{from, to}, Link{From: from, To: to, Protocol: protocol})
	}
	for _, s := range f.Applications {
		apps[s.Application.Name] = &Application{Application: s.Application, Described: true}
		for _, e := range s.Exports {
			c := contract(federation.Contract{Application: s.Application.Name, Start: e.Start})
			if c.Protocols = append(c.Protocols, e.Protocol); len(c.Protocols) == 1 {
				c.Signature = e.Signature
			}
		}
	}
	meant := map[linkKey]federation.Contract{} // an import may leave its start to the producer
	for _, l := range f.Links {
		from := l.Consumer.Application.Name
		link(from, l.Contract, l.Import.Protocol)
		contract(l.Contract)
		meant[linkKey{from, federation.Contract{Application: l.Import.Application, Start: l.Import.Start}}] = l.Contract
	}
	h.Problems = append([]federation.Problem{}, f.Check()...)
	for _, p := range h.Problems {
		if c := contracts[p.Contract]; c != nil {
			c.Problems = append(c.Problems, p)
		}
		if l := links[linkKey{p.Consumer, p.Contract}]; l != nil {
			l.Broken = true
		}
	}
	for _, c := range contracts {
		c.BlastRadius = append([]federation.Impact{}, f.BlastRadius(c.Contract)...)
	}
	for _, r := range h.runs {
		app(r.app).add(r.status == "failed", r.spend)
		for _, c := range r.calls {
			to := federation.Contract{Application: c.Application, Start: c.Start}
			l := link(r.app, cmp.Or(meant[linkKey{r.app, to}], to), c.Protocol)
			if l.add(c.failed, c.spend); !c.answered {
				l.Unanswered++
			}
		}
	}
	h.Applications = sortedValues(apps, func(a, b *Application) int { return cmp.Compare(a.Name, b.Name) })
	h.Links = sortedValues(links, func(a, b *Link) int { return cmp.Or(cmp.Compare(a.From, b.From), compareContracts(a.To, b.To)) })
	h.Contracts = sortedValues(contracts, func(a, b *Contract) int { return compareContracts(a.Contract, b.Contract) })
}
