package ui

import (
	"context"
	"maps"
	"strings"
	"sync"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/words"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/serve"
)

const (
	runsWithNews = 256
	maxNewsText  = 64 << 10
)

// news is what a run in progress has said that the store does not hold.
type news struct {
	Text  string            `json:"text,omitempty"` // the reply that a model is writing
	Note  string            `json:"note,omitempty"`
	Items map[string][2]int `json:"items,omitempty"` // done and total, by node

	writer string // the address of the work that Text is from
	text   []byte
	fault  bool // Note says why a request is being tried again
}

// A newsBoard keeps the news of the latest runs, so that a page which is opened
// or reloaded in the middle of a reply shows all of it.
type newsBoard struct {
	mu    sync.Mutex
	byRun map[string]*news
	order []string
}

// Work implements serve.Worker.
func (p *Page) Work(ctx context.Context, server *serve.Server, _ *dsl.Program) {
	defer server.Engine().Observe("", p.news.add, interp.TextDelta, interp.ToolCalled, interp.Progress, interp.Retrying, interp.ItemsDone)()
	<-ctx.Done()
}

func (b *newsBoard) add(ev interp.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := b.byRun[ev.RootID]
	if n == nil {
		if b.byRun == nil {
			b.byRun = map[string]*news{}
		}
		if b.order = append(b.order, ev.RootID); len(b.order) > runsWithNews {
			delete(b.byRun, b.order[0])
			b.order = b.order[1:]
		}
		n = &news{Items: map[string][2]int{}}
		b.byRun[ev.RootID] = n
	}
	switch ev.Type {
	case interp.TextDelta:
		if n.writer != ev.Path {
			n.writer, n.text = ev.Path, nil
		}
		n.text, n.Note = append(n.text[max(0, len(n.text)-maxNewsText):], ev.Text...), ""
	case interp.ItemsDone:
		n.Items[ev.Step] = [2]int{ev.Done, ev.Total}
	case interp.Progress:
		n.Note, n.fault = words.Clip(ev.Text, previewSize), false
	default: // the turn is over, or begins again
		n.Note, n.writer, n.fault = words.Clip(ev.Text, previewSize), "", ev.Type == interp.Retrying
	}
}

// of gives a run's news. Only an operator is told of its nodes, and of the failures inside it.
func (b *newsBoard) of(run *interp.Run, operator bool) news {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := b.byRun[run.RootID]
	if n == nil || run.Status.Ended() {
		return news{}
	}
	told := news{Text: strings.ToValidUTF8(string(n.text), "")}
	if operator || !n.fault {
		told.Note = n.Note
	}
	if operator {
		told.Items = maps.Clone(n.Items)
	}
	return told
}
