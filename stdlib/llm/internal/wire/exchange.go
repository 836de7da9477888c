package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/internal/jsoncheck"
	"github.com/agrun/agrun/stdlib/internal/sse"
	"github.com/agrun/agrun/stdlib/llm/model"
)

const (
	// DefaultSilence is long because some models reason for minutes before a first byte.
	DefaultSilence = 5 * time.Minute

	maxStream    = 128 << 20 // a token takes some 250 bytes of events
	maxErrorBody = 64 << 10
	drainTime    = 50 * time.Millisecond
)

var (
	errSilent   = errors.New("silent")
	errTooLarge = errors.New("the reply is larger than 128 MiB")
)

// An Assembler builds a reply from one API's events.
type Assembler interface {
	// Event takes the next event's data, and reports whether it was the last.
	Event(data gjson.Result) (last bool, err *model.Error)
	// Whole takes the reply of a server that does not stream. It cannot have been cut
	// short, so it needs no reason for its end.
	Whole(body gjson.Result) *model.Error
	// Reply returns what has arrived, and an error if that is no complete answer.
	Reply() (model.Reply, *model.Error)
}

// An Exchange is one request and its streamed reply.
type Exchange struct {
	Request *model.Request
	Silence time.Duration // how long the server may send nothing; zero is DefaultSilence
	// Send starts the request. It returns the response whatever its status.
	Send      func(context.Context) (*http.Response, error)
	Assembler Assembler
}

// Run carries out the exchange. Its error is a *model.Error.
func (x Exchange) Run(ctx context.Context) (*model.Reply, error) {
	if err := checkFiles(x.Request); err != nil {
		return nil, err
	}
	x.Silence = cmp.Or(x.Silence, DefaultSilence)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(x.Silence, func() { cancel(errSilent) })
	defer watchdog.Stop()

	var connected atomic.Bool
	res, err := x.Send(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	var failure *model.Error
	switch {
	case res == nil:
		failure = x.broken(ctx, err)
		if !connected.Load() {
			return nil, failure
		}
	case res.StatusCode/100 != 2:
		defer res.Body.Close() //nolint:errcheck // only read
		body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody))
		return nil, statusError(res, body)
	default:
		defer res.Body.Close() //nolint:errcheck // only read
		failure = x.read(ctx, res, watchdog)
	}

	reply, incomplete := x.Assembler.Reply()
	reply.Message.Role, reply.Message.Origin = model.Assistant, x.Request.Origin
	estimate(x.Request, &reply, failure != nil)
	if failure = cmp.Or(failure, incomplete); failure != nil {
		failure.Delivery, failure.Usage = model.Accepted, reply.Usage
		return nil, failure
	}
	tidyCalls(x.Request, reply.Message.Calls)
	return &reply, nil
}

// read feeds the response's events to the assembler.
func (x Exchange) read(ctx context.Context, res *http.Response, watchdog *time.Timer) *model.Error {
	body := bufio.NewReaderSize(&watched{body: res.Body, watchdog: watchdog, silence: x.Silence}, 16)
	// Servers that do not stream label their replies in all sorts of ways.
	first, err := firstByte(body)
	if err != nil && !errors.Is(err, io.EOF) {
		return x.broken(ctx, err)
	}
	if first == '{' || first == '<' {
		whole, err := io.ReadAll(body)
		if err != nil {
			return x.broken(ctx, err)
		}
		if !jsoncheck.Valid(string(whole)) {
			return notJSON(string(whole))
		}
		return x.Assembler.Whole(gjson.ParseBytes(whole))
	}

	for data, err := range sse.Events(body, maxStream) {
		if errors.Is(err, sse.ErrTooLarge) {
			err = errTooLarge
		}
		if err != nil {
			return x.broken(ctx, err)
		}
		last, failure := x.event(data)
		if failure != nil {
			return failure
		}
		if last { // reading to the end lets the connection be used again
			watchdog.Reset(drainTime)
			_, _ = io.Copy(io.Discard, res.Body)
			return nil
		}
	}
	return nil
}

// firstByte passes over white space, and gives the byte that r goes on with.
func firstByte(r *bufio.Reader) (byte, error) {
	for {
		if c, err := r.ReadByte(); err != nil {
			return 0, err
		} else if c > ' ' {
			return c, r.UnreadByte()
		}
	}
}

func (x Exchange) event(data []byte) (last bool, err *model.Error) {
	text := string(bytes.TrimSpace(data))
	switch {
	case text == "":
		return false, nil
	case text == "[DONE]":
		return true, nil
	case !jsoncheck.Valid(text):
		return true, notJSON(text)
	}
	return x.Assembler.Event(gjson.Parse(text))
}

func notJSON(text string) *model.Error { return Unavailable("the reply is not JSON: " + excerpt(text)) }

// broken describes a failure of the connection.
func (x Exchange) broken(ctx context.Context, err error) *model.Error {
	if errors.Is(context.Cause(ctx), errSilent) {
		return Unavailable(fmt.Sprintf("the server sent nothing for %s", x.Silence))
	}
	failure := Unavailable(err.Error())
	failure.Cause = err
	if errors.Is(err, io.ErrUnexpectedEOF) {
		failure.Message = EndedEarly().Message
	}
	if ctx.Err() != nil {
		failure.Cause = ctx.Err()
	}
	failure.Temporary = ctx.Err() == nil && !errors.Is(err, errTooLarge)
	return failure
}

// watched is a response body that holds off the watchdog while bytes arrive.
type watched struct {
	body     io.Reader
	watchdog *time.Timer
	silence  time.Duration
	total    int
}

func (w *watched) Read(p []byte) (int, error) {
	if w.total > maxStream {
		return 0, errTooLarge
	}
	n, err := w.body.Read(p)
	w.total += n
	w.watchdog.Reset(w.silence)
	return n, err
}
