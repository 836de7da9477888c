package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/agrun/agrun/interp"
)

// A chatView shows one turn as it happens. It is used from one goroutine at a time.
type chatView struct {
	cli  *cli
	live bool // text is streamed, which only a terminal wants

	speaker string          // the address of the work whose text is on the last line
	said    strings.Builder // its text since anything else was shown
	midLine bool
}

func (v *chatView) show(ev interp.Event) {
	switch ev.Type {
	case interp.TextDelta:
		if !v.live {
			return
		}
		if ev.Path != v.speaker {
			v.interrupt()
			v.speaker = ev.Path
		}
		v.said.WriteString(ev.Text)
		_, _ = fmt.Fprint(v.cli.stdout, printable(ev.Text))
		v.midLine = !strings.HasSuffix(ev.Text, "\n")
	case interp.ToolCalled:
		v.interrupt()
		v.cli.note("  -> %s", brief(ev.Text, 200))
	case interp.Printed, interp.Progress, interp.Retrying:
		v.interrupt()
		v.cli.note("  %s", ev.Text)
	default: // a conversation does not show its steps
	}
}

func (v *chatView) interrupt() {
	v.endLine()
	v.said.Reset()
}

func (v *chatView) endLine() {
	if v.midLine {
		_, _ = fmt.Fprintln(v.cli.stdout)
		v.midLine = false
	}
}

// showed reports whether a run's output is the text that was streamed last.
func (v *chatView) showed(output json.RawMessage) bool {
	var text string
	return v.said.Len() > 0 && json.Unmarshal(output, &text) == nil && text == v.said.String()
}
