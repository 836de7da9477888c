package interp

import (
	"net/url"
	"strconv"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// escape makes any text fit to be one segment of an address.
func escape(name string) string { return url.PathEscape(name) }

func (x *execution) parallel(s *scope, f *frame, n *dsl.Node, in string) (string, error) {
	return x.within(s, f, n.Timeout, codeDeadline, n.Name, func(s *scope) (string, error) {
		fan := &fanOut{
			count: len(n.Branches), limit: n.MaxConcurrency, quorum: n.Quorum, collect: n.Quorum > 0,
			name: func(i int) string { return escape(n.Branches[i].Name) },
			branch: func(s *scope, f *frame, i int) (string, error) {
				out, err := x.eval(s, f, n.Branches[i].Flow, in)
				if err != nil || n.Accept == nil {
					return out, err
				}
				ok, err := x.decide(s, f, n.Accept, out)
				if err == nil && !ok.Truth() {
					err = faultf("quorum.failed", "its answer was not accepted")
				}
				return out, err
			},
		}
		results, err := fan.run(x, s, f)
		if err != nil {
			return "", err
		}
		answers := starlark.NewDict(len(results))
		for i, e := range results {
			if e == nil {
				continue
			}
			v, err := x.unpack(e.Value)
			if err != nil {
				return "", err
			}
			_ = answers.SetKey(starlark.String(n.Branches[i].Name), v) // a fresh dict takes any string
		}
		return x.pack(answers)
	})
}

func (x *execution) each(s *scope, f *frame, n *dsl.Node, in string) (string, error) {
	v, err := x.unpack(in)
	if err != nil {
		return "", err
	}
	var items starlark.Indexable
	switch v := v.(type) {
	case *starlark.List:
		items = v
	case starlark.Tuple:
		items = v
	default:
		return "", faultf(codeInput, "%s: each needs a list, but got %s", n.Pos, v.Type())
	}
	if items.Len() > n.MaxItems {
		return "", faultf("limit.items", "each got %d items, and its max_items is %d", items.Len(), n.MaxItems)
	}
	if err := x.noteItems(f, in, items); err != nil {
		return "", err
	}
	fan := &fanOut{
		count: items.Len(), limit: n.MaxConcurrency, collect: n.Collect, report: true, name: strconv.Itoa,
		branch: func(s *scope, f *frame, i int) (string, error) {
			item, err := x.pack(items.Index(i))
			if err != nil {
				return "", err
			}
			if n.Placed {
				return x.place(s, f, n, item)
			}
			return x.eval(s, f, n.Body, item)
		},
	}
	results, err := fan.run(x, s, f)
	if err != nil {
		return "", err
	}
	values := make([]starlark.Value, len(results))
	for i, e := range results {
		if e.State == journal.Done {
			if values[i], err = x.unpack(e.Value); err != nil {
				return "", err
			}
		}
		if n.Collect {
			values[i] = x.resultValue(values[i], e.Fault, items.Index(i))
		}
	}
	return x.pack(starlark.NewList(values))
}
