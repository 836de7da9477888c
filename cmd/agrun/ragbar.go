package main

import (
	"fmt"
	"time"

	"github.com/agrun/agrun/stdlib/rag"
)

// An indexBar shows how indexing is going: as a bar on a terminal, and elsewhere
// as a line now and then. Quick work shows nothing.
type indexBar struct {
	cli      *cli
	name     string
	terminal bool
	last     time.Time
	drawn    bool
}

func newIndexBar(c *cli, name string) *indexBar {
	return &indexBar{cli: c, name: name, terminal: steerable(c.stderr), last: time.Now()}
}

func (b *indexBar) show(p rag.Progress) {
	every := 5 * time.Second
	if b.terminal {
		every = 100 * time.Millisecond
	}
	if time.Since(b.last) < every {
		return
	}
	b.last = time.Now()
	done := float64(p.Done) / float64(max(p.Total, 1))
	line := fmt.Sprintf("%3.0f%% of %.1f MB", 100*done, float64(p.Total)/1e6)
	if b.terminal {
		line = bar(done) + " " + line
	}
	if p.Waiting {
		line = "waiting for another process"
	}
	if line = "indexing " + brief(b.name, 24) + ": " + line; !b.terminal {
		b.cli.note("%s", line)
		return
	}
	b.drawn = true
	_, _ = fmt.Fprint(b.cli.stderr, "\r"+line+"\x1b[K")
}

func (b *indexBar) clear() {
	if b.drawn {
		_, _ = fmt.Fprint(b.cli.stderr, "\r\x1b[K")
	}
}
