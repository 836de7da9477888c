package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
)

// StdioOptions adjusts [ServeStdio].
type StdioOptions struct {
	// Identity is who the client is. No caller is asked, since whoever starts the
	// process can already read its state. The zero value is no operator.
	Identity auth.Identity
	// MaxMessage is the most bytes in one message. The default is 4 MiB.
	MaxMessage int
}

// ErrNothingOffered means that the app has no tools to serve.
var ErrNothingOffered = errors.New("the app offers no tools\n    add mcp.expose([...]) or an orchestrator")

// ServeStdio serves the tools of an engine's current program to one client, a
// message a line. It returns when in or ctx has ended and the requests in flight are
// answered; close the engine when ctx ends, so that none waits for a long run.
func ServeStdio(ctx context.Context, e *interp.Engine, in io.Reader, out io.Writer, o StdioOptions) error {
	if serviceOf(e.Program()) == nil {
		return ErrNothingOffered
	}
	o.Identity.Local = true
	p := &pipe{engine: e, identity: &o.Identity, out: out, hub: newHub(), slots: make(chan struct{}, 1024)}
	p.life, p.hangUp = context.WithCancel(context.WithoutCancel(ctx))
	defer p.hangUp()
	var stop context.CancelFunc
	p.stopping, stop = context.WithCancel(ctx)
	p.news = newStream(p.stopping, toolsChanged(nil))
	p.work.Go(func() { p.news.drain(p.send) })
	defer p.work.Wait()
	defer p.session.hangUp()
	defer stop()

	lines, failed := make(chan []byte), make(chan error, 1)
	go func() { failed <- readLines(p.stopping, in, cmp.Or(o.MaxMessage, 4<<20), lines) }()
	look := time.NewTicker(100 * time.Millisecond)
	defer look.Stop()
	for {
		select {
		case line := <-lines:
			p.take(line)
		case <-look.C:
			p.current()
		case err := <-failed:
			return err
		case <-p.life.Done():
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// readLines passes on each line that is not blank, and nil for one that is too long.
func readLines(ctx context.Context, in io.Reader, limit int, lines chan<- []byte) error {
	r := bufio.NewReaderSize(in, 64<<10)
	for {
		var line []byte
		size, err := 0, bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) {
			var part []byte
			part, err = r.ReadSlice('\n')
			if size, line = size+len(part), append(line, part...); size > limit {
				line = nil
			}
		}
		if size > limit || len(bytes.TrimSpace(line)) > 0 {
			select {
			case lines <- line:
			case <-ctx.Done():
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// A pipe is the one client of stdio.
type pipe struct {
	engine   *interp.Engine
	identity *auth.Identity
	session  session
	hub      *hub
	news     *stream
	greeted  bool
	slots    chan struct{}
	work     sync.WaitGroup

	life, stopping context.Context
	hangUp         context.CancelFunc

	writing sync.Mutex
	out     io.Writer
}

func (p *pipe) send(message []byte) bool {
	if message == nil {
		return true
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	if _, err := p.out.Write(append(message[:len(message):len(message)], '\n')); err != nil {
		p.hangUp()
		return false
	}
	return true
}

// current gives what is offered now, and tells the client if that has changed.
func (p *pipe) current() *service {
	prog := p.engine.Program()
	s := serviceOf(prog)
	if s == nil {
		s = &service{program: prog}
	}
	p.hub.offer(s)
	return s
}

func (p *pipe) take(line []byte) {
	if line == nil {
		p.send(outgoing{Error: rpcErrorf(mcp.INVALID_REQUEST, "Invalid Request: the message is larger than the limit that --max-body sets (limit.size)")}.encode())
		return
	}
	m, bad := parse(line)
	if bad != nil {
		p.send(outgoing{ID: m.ID, Error: bad}.encode())
		return
	}
	if !m.isRequest() {
		p.session.hear(m)
		return
	}
	s := p.current()
	who := make(senders, len(s.offerings))
	for i := range who {
		who[i] = p.identity
	}
	x := &exchange{service: s, engine: p.engine, message: m, who: who, session: &p.session, hub: p.hub, send: p.send, stopping: p.stopping}
	ctx, end := p.session.begin(p.life, m.ID)
	answer := func() {
		defer end()
		response, _ := x.answer(ctx)
		p.send(response)
	}
	if m.Method == mcp.MethodInitialize { // what follows depends on it
		if answer(); !p.greeted {
			p.greeted = p.hub.attach(p.news, "")
		}
		return
	}
	p.slots <- struct{}{}
	p.work.Go(func() { answer(); <-p.slots })
}
