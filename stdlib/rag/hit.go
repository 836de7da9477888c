package rag

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// A Hit is a passage that answers a question.
type Hit struct {
	// Source cites the passage, as "refunds.md#time-limits" does.
	Source string `json:"source"`
	Text   string `json:"text"`
	// Score is higher for a better passage. Only those of one search compare.
	Score float64 `json:"score"`
}

var hitType = dsl.NewRecordType("Hit",
	dsl.Field{Name: "source", Type: dsl.Str, Doc: "Where the passage is from"},
	dsl.Field{Name: "text", Type: dsl.Str, Doc: "The passage"},
	dsl.Field{Name: "score", Type: dsl.Float, Default: starlark.Float(0), Doc: "Higher for a better match"},
)

func hitList(hits []Hit) *starlark.List {
	values := make([]starlark.Value, len(hits))
	for i, h := range hits {
		values[i] = hitType.New(starlark.String(h.Source), starlark.String(h.Text), starlark.Float(h.Score))
	}
	return starlark.NewList(values)
}

// hitsOf reads the first topK of what a Starlark connector returned. An item is
// a dict or a record, and may hold more than a hit does, so that a service's
// reply can be passed on as it is.
func hitsOf(returned starlark.Value, topK int) ([]Hit, error) {
	var items starlark.Indexable
	switch v := returned.(type) {
	case *starlark.List:
		items = v
	case starlark.Tuple:
		items = v
	default:
		return nil, fmt.Errorf("want a list of hits, got %s", returned.Type())
	}
	hits := make([]Hit, min(items.Len(), topK))
	for i := range hits {
		fields := starlark.NewDict(len(hitType.Fields()))
		for _, f := range hitType.Fields() {
			var v starlark.Value
			switch item := items.Index(i).(type) {
			case *starlark.Dict:
				v, _, _ = item.Get(starlark.String(f.Name)) // A string can always be looked up.
			case *dsl.Record:
				v, _ = item.Attr(f.Name) // One that it lacks is reported below.
			default:
				return nil, fmt.Errorf("[%d]: want a dict or a record with source and text, got %s", i, item.Type())
			}
			if v != nil && v != starlark.None {
				_ = fields.SetKey(starlark.String(f.Name), v) // The dict is new.
			}
		}
		fit, err := hitType.Conform(fields)
		if err != nil {
			return nil, fmt.Errorf("[%d]: %w", i, err)
		}
		hit := fit.(*dsl.Record)
		hits[i].Source, _ = starlark.AsString(hit.Get("source"))
		hits[i].Text, _ = starlark.AsString(hit.Get("text"))
		hits[i].Score, _ = starlark.AsFloat(hit.Get("score"))
	}
	return hits, nil
}
