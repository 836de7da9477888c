package federation

import "github.com/agrun/agrun/cmd/agrun/internal/snapshot"

// An Impact is a place that depends on a contract.
type Impact struct {
	Application string `json:"application"`
	snapshot.Use
	// Via is the contract that its application calls: the one in question, or one that depends on it.
	Via Contract `json:"via"`
	// Hops counts the calls between services, so it is 1 for a direct consumer.
	Hops int `json:"hops"`
}

// BlastRadius lists every place that uses a contract, directly or through another
// service's export, nearest first.
func (f *Federation) BlastRadius(c Contract) []Impact {
	var direct []*Link
	for _, l := range f.Links {
		if l.Contract == c {
			direct = append(direct, l)
		}
	}
	return f.radius(direct)
}

func (f *Federation) radius(links []*Link) []Impact {
	type component struct {
		*snapshot.Snapshot
		name string
	}
	type place struct {
		*snapshot.Snapshot
		snapshot.Use
	}
	impacts, reached, listed := []Impact{}, map[component]bool{}, map[place]bool{}
	for hops := 1; len(links) > 0; hops++ {
		var next []*Link
		for _, l := range links {
			s := l.Consumer
			for queue := []string{l.Import.Component}; len(queue) > 0; queue = queue[1:] {
				name := queue[0]
				if reached[component{s, name}] {
					continue
				}
				reached[component{s, name}] = true
				uses := f.users[s][name]
				if name == l.Import.Component && len(uses) == 0 { // it is only exposed, or run by name
					uses = []snapshot.Use{{Component: name, Kind: l.Import.Protocol, Source: l.Import.Source}}
				}
				for _, u := range uses {
					if queue = append(queue, u.Component); !listed[place{s, u}] {
						listed[place{s, u}] = true
						impacts = append(impacts, Impact{s.Application.Name, u, l.Contract, hops})
					}
				}
				for i := range s.Exports {
					if s.Exports[i].Component == name {
						next = append(next, f.consumers[&s.Exports[i]]...)
					}
				}
			}
		}
		links = next
	}
	return impacts
}
