package ui

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/abreast"
	"github.com/agrun/agrun/internal/words"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

const (
	pageSize    = 50
	searchSize  = 2000 // runs that one request searches; the browser asks for more
	previewSize = 160
)

type listed struct {
	ID      string        `json:"id"`
	Status  stores.Status `json:"status"`
	Start   string        `json:"start"`
	Tenant  string        `json:"tenant"`
	Input   string        `json:"input"`
	Note    string        `json:"note"` // why it failed, or what it waits for
	Spend   *dsl.Money    `json:"spend"`
	Created time.Time     `json:"created"`
	Updated time.Time     `json:"updated"`
}

func listView(r *request, _ parts) (parts, time.Duration, error) {
	query, f := r.URL.Query(), r.filter()
	f.Start, f.Limit = query.Get("start"), pageSize+1
	if status := query.Get("status"); status != "" {
		f.Statuses = []stores.Status{stores.Status(status)}
	}
	if after := query.Get("after"); after != "" {
		when, id, _ := strings.Cut(after, " ")
		t, err := time.Parse(time.RFC3339Nano, when)
		if err != nil {
			return nil, 0, refusal{interp.ErrInvalid, "after must be the next of an earlier page"}
		}
		f.After = &stores.Cursor{Time: t, ID: id}
	}
	terms := strings.Fields(strings.ToLower(query.Get("q")))
	if len(terms) > 0 {
		f.Limit = searchSize + 2
	}
	runs, err := r.list(f)
	if err != nil {
		return nil, 0, err
	}
	// A run that is asked for by its id comes first, however old it is.
	if id := strings.TrimSpace(query.Get("q")); id != "" {
		runs = slices.DeleteFunc(runs, func(run *interp.Run) bool { return run.ID == id })
		if f.ID = id; f.After == nil {
			named, _ := r.engine.List(r.Context(), f) // text that can be no id names no run
			if len(named) == 1 && named[0].Status != stores.Pruned && r.sees(named[0]) {
				runs = append(named, runs...)
			}
		}
	}
	found, next, seen := []listed{}, "", 0
	var inputs []json.RawMessage // of the next few
	for _, run := range runs {
		if len(found) == pageSize || seen == searchSize {
			next = runs[seen-1].Created.Format(time.RFC3339Nano) + " " + runs[seen-1].ID
			break
		}
		if len(inputs) == 0 {
			if inputs, err = abreast.Map(runs[seen:min(seen+pageSize/2, len(runs))], r.input); err != nil {
				return nil, 0, err
			}
		}
		input := inputs[0]
		seen, inputs = seen+1, inputs[1:]
		if note := noteOf(r.trim(run)); matches(terms, run.ID, run.Start, run.Tenant, run.Owner, run.Thread, note, string(input), string(run.Output)) {
			found = append(found, listed{
				ID: run.ID, Status: run.Status, Start: run.Start, Tenant: run.Tenant, Input: preview(input),
				Note: words.Clip(note, previewSize), Spend: run.Spend.Total, Created: run.Created, Updated: run.Updated,
			})
		}
	}
	return parts{"runs": found, "next": next, "searched": seen}, calm, nil
}

// list reads the runs that a filter selects. An anonymous viewer's would be everybody's, so it has none.
func (r *request) list(f stores.RunFilter) ([]*interp.Run, error) {
	if r.Anonymous() && !r.Operator {
		return nil, nil
	}
	return r.engine.List(r.Context(), f)
}

// input gives what a run was started with; for one that has just been pruned, nothing.
func (r *request) input(run *interp.Run) (json.RawMessage, error) {
	req, err := r.engine.Request(r.Context(), run.ID)
	if errors.Is(err, interp.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	input, _ := req.Input.(json.RawMessage)
	return input, nil
}

// preview words a value for a list, without the punctuation of its outermost level.
func preview(value json.RawMessage) string {
	v := gjson.ParseBytes(value)
	if !v.IsObject() {
		return words.Clip(v.String(), previewSize)
	}
	var text string
	v.ForEach(func(key, field gjson.Result) bool {
		if field.Type != gjson.Null {
			text += " · " + key.Str + ": " + words.Clip(field.String(), previewSize)
		}
		return len(text) < previewSize
	})
	return words.Clip(strings.TrimPrefix(text, " · "), previewSize)
}

func noteOf(run *interp.Run) string {
	switch {
	case run.Error != nil:
		return run.Error.Error()
	case len(run.Pauses) > 0:
		return "waits for " + run.Pauses[0].Name
	case len(run.Signals) > 0:
		return "waits for the signal " + run.Signals[0].Name
	}
	return ""
}

// matches reports whether each word, in lower case, is in one of the fields.
func matches(terms []string, fields ...string) bool {
	if len(terms) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join(fields, "\n"))
	return !slices.ContainsFunc(terms, func(word string) bool { return !strings.Contains(text, word) })
}

type turn struct {
	*interp.Run
	Input json.RawMessage `json:"input"`
	News  news            `json:"news"`
}

// threadView gives the latest turns of one of the viewer's own conversations, oldest first.
func threadView(r *request, _ parts) (parts, time.Duration, error) {
	f := stores.RunFilter{RootsOnly: true, Tenant: &r.Tenant, Owner: &r.Owner, Thread: r.URL.Query().Get("id"), Limit: 100}
	if f.Thread == "" {
		return nil, 0, refusal{interp.ErrInvalid, "name a thread"}
	}
	runs, err := r.engine.List(r.Context(), f)
	if err != nil {
		return nil, 0, err
	}
	turns, pause := []turn{}, calm/2
	for _, run := range slices.Backward(runs) {
		input, err := r.input(run)
		if err != nil {
			return nil, 0, err
		}
		run.Output = shown(run.Output) // the run's own view has all of it
		if turns = append(turns, turn{r.trim(run), shown(input), r.page.news.of(run, r.Operator)}); run.Status == stores.Running {
			pause = lively
		}
	}
	return parts{"turns": turns}, pause, nil
}
