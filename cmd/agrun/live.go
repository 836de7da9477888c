package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/agrun/agrun/interp"
)

// liveView redraws a tree of steps in place on a terminal. A finished step keeps
// its line and loses those inside it, so the tree shows where the work is.
type liveView struct {
	out    *os.File
	colour bool
	stop   func()

	mu     sync.Mutex
	top    liveStep
	byPath map[string]*liveStep
	above  []string // lines that scroll away above the tree
	drawn  int
}

type liveStep struct {
	parent       *liveStep
	path, label  string
	branch       string
	status       string
	began, ended time.Time
	note, text   string
	done, total  int
	steps        []*liveStep
	hidden       int // finished steps that made room
}

const (
	redrawEvery  = 80 * time.Millisecond
	keptFinished = 8 // for each parent
	shownItems   = 6 // under a bar
	textLines    = 6
)

func newLiveView(out *os.File) *liveView {
	v := &liveView{out: out, colour: os.Getenv("NO_COLOR") == "", byPath: map[string]*liveStep{}}
	done, stopped := make(chan struct{}), make(chan struct{})
	v.stop = func() { close(done); <-stopped }
	go func() {
		defer close(stopped)
		for {
			select {
			case <-time.After(redrawEvery):
				v.draw(false)
			case <-done:
				return
			}
		}
	}()
	return v
}

func (*liveView) wants() []interp.EventType { return nil }

func (v *liveView) close() {
	v.stop()
	v.draw(true)
}

// nearest gives the step at or above an address. An undo goes under the first step.
func (v *liveView) nearest(path string) *liveStep {
	for ; path != ""; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
		if s := v.byPath[path]; s != nil {
			return s
		}
	}
	if len(v.top.steps) > 0 {
		return v.top.steps[0]
	}
	return &v.top
}

func (v *liveView) show(ev interp.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.nearest(ev.Path)
	if ev.Type == interp.StepStarted && s.path != ev.Path {
		inner := &liveStep{parent: s, path: ev.Path, label: ev.Name, branch: ev.Branch, began: ev.Time}
		if branch := strings.TrimPrefix(strings.TrimPrefix(ev.Branch, s.branch), "/"); branch != "" && ev.Kind != "undo" {
			inner.label = "[" + branch + "] " + ev.Name
		}
		s.steps, v.byPath[ev.Path], s = append(s.steps, inner), inner, inner
	}
	own := s.path == ev.Path
	switch ev.Type {
	case interp.Printed:
		v.above = append(v.above, ev.Text)
	case interp.StepStarted:
		s.status = "running"
	case interp.Progress, interp.Retrying, interp.ToolCalled:
		s.note, s.text = ev.Text, ""
	case interp.TextDelta:
		s.text += ev.Text
		s.text = s.text[max(len(s.text)-4096, 0):]
	case interp.ItemsDone:
		s.done, s.total = ev.Done, ev.Total
	case interp.StepParked:
		if own {
			s.status = "waiting"
		}
	case interp.StepFailed:
		if own {
			v.end(s, "failed", ev.Time)
		}
	case interp.StepFinished:
		if own {
			v.end(s, "finished", ev.Time)
		}
	}
}

func (v *liveView) end(s *liveStep, status string, at time.Time) {
	s.status, s.ended, s.note, s.text = status, at, "", ""
	if status == "finished" && s.parent != &v.top {
		for _, inner := range s.steps {
			v.forget(inner)
		}
		s.steps, s.hidden = nil, 0
	}
	p := s.parent
	if p.total > 0 && status == "finished" || len(p.steps) > keptFinished { // a bar stands for finished items
		if i := slices.IndexFunc(p.steps, func(s *liveStep) bool { return s.status == "finished" }); i >= 0 {
			v.forget(p.steps[i])
			p.steps = slices.Delete(p.steps, i, i+1)
			p.hidden++
		}
	}
}

func (v *liveView) forget(s *liveStep) {
	delete(v.byPath, s.path)
	for _, inner := range s.steps {
		v.forget(inner)
	}
}

func (v *liveView) draw(last bool) {
	v.mu.Lock()
	width, height, err := term.GetSize(int(v.out.Fd()))
	if err != nil || width < 20 || height < 4 {
		width, height = 80, 24
	}
	var screen strings.Builder
	if v.drawn > 0 {
		fmt.Fprintf(&screen, "\x1b[%dF\x1b[J", v.drawn)
	}
	for _, text := range v.above {
		screen.WriteString(printable(text) + "\n")
	}
	var lines []string
	if !last || v.drawn > 0 { // work that ends before the first drawing needs none
		lines = v.lines(nil, &v.top, "", width-1, height-2)
	}
	for _, line := range lines {
		screen.WriteString(line + "\n")
	}
	v.above, v.drawn = nil, len(lines)
	v.mu.Unlock()
	_, _ = v.out.WriteString(screen.String())
}

// lines appends the steps inside s, never past the width or the height.
func (v *liveView) lines(lines []string, s *liveStep, indent string, width, height int) []string {
	add := func(colour, sign, text string) {
		if len(lines) >= height {
			return
		}
		if v.colour {
			sign = "\x1b[" + colour + "m" + sign + "\x1b[0m"
		}
		text = strings.NewReplacer("\n", " ", "\t", " ").Replace(printable(text))
		lines = append(lines, indent+sign+" "+runewidth.Truncate(text, max(width-len(indent)-2, 1), "…"))
	}
	if s.hidden > 0 && s.total == 0 {
		add("32", "✓", fmt.Sprintf("%d more", s.hidden))
	}
	for i, inner := range s.steps {
		if len(lines) >= height || len(indent) > width/2 {
			break
		}
		if i == shownItems && s.total > 0 {
			add("2", "…", fmt.Sprintf("%d more", len(s.steps)-i))
			break
		}
		colour, sign := inner.sign()
		add(colour, sign, inner.describe())
		if inner.text != "" {
			wrapped := strings.Split(runewidth.Wrap(strings.ToValidUTF8(inner.text, ""), max(width-len(indent)-2, 10)), "\n")
			for _, text := range wrapped[max(len(wrapped)-textLines, 0):] {
				add("2", "│", text)
			}
		}
		lines = v.lines(lines, inner, indent+"  ", width, height)
	}
	return lines
}

func (s *liveStep) sign() (colour, sign string) {
	switch s.status {
	case "finished":
		return "32", mark(s.status)
	case "failed":
		return "31", mark(s.status)
	case "waiting":
		return "33", mark(s.status)
	}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return "36", string(spinner[int(time.Now().UnixMilli()/redrawEvery.Milliseconds())%len(spinner)])
}

func (s *liveStep) describe() string {
	text := s.label
	if s.total > 0 {
		text += fmt.Sprintf("  %s %d/%d", bar(float64(s.done)/float64(s.total)), s.done, s.total)
	}
	if !s.ended.IsZero() {
		text += "  " + elapsed(s.ended.Sub(s.began).Round(time.Microsecond))
	} else if took := time.Since(s.began); took > time.Second && s.status == "running" {
		text += "  " + took.Round(time.Second).String()
	}
	if s.note != "" {
		text += "  " + s.note
	}
	return text
}

// bar draws a share between 0 and 1.
func bar(share float64) string {
	const width = 24
	filled := int(width * min(share, 1))
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}
