package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/agrun/agrun/interp"
)

// A progressView shows a run's events on stderr until it is closed.
type progressView interface {
	show(interp.Event)
	wants() []interp.EventType // nil for all
	close()
}

func (c *cli) progressView() progressView {
	if f, ok := c.stderr.(*os.File); ok && steerable(f) {
		return newLiveView(f)
	}
	return &plainView{w: c.stderr}
}

// plainView writes a line for each thing that a log should hold. Steps come and go
// too fast to be among them.
type plainView struct {
	mu       sync.Mutex
	w        io.Writer
	reported time.Time
}

func (v *plainView) show(ev interp.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	line := ev.Text
	switch ev.Type {
	case interp.Printed:
	case interp.Progress, interp.Retrying, interp.ToolCalled:
		line = strings.TrimPrefix(ev.Step+": "+line, ": ")
	case interp.ItemsDone:
		if v.reported.IsZero() {
			v.reported = ev.Time
		}
		if ev.Time.Sub(v.reported) < 2*time.Second {
			return
		}
		v.reported, line = ev.Time, fmt.Sprintf("%s: %d of %d", ev.Step, ev.Done, ev.Total)
	default:
		return
	}
	_, _ = fmt.Fprintln(v.w, printable(line))
}

func (*plainView) wants() []interp.EventType {
	return []interp.EventType{interp.Printed, interp.Progress, interp.Retrying, interp.ToolCalled, interp.ItemsDone}
}

func (*plainView) close() {}
