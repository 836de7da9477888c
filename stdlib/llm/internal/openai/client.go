// Package openai speaks OpenAI's two APIs: Chat Completions, which most other
// servers imitate, and Responses.
//
// The official SDK sends the request, with its credentials. The body is written and
// the events are assembled here, because the SDK's accumulator merges calls that lack
// an index and takes a cut stream for a whole one. Retries are left to the caller.
package openai

import (
	"context"
	"net/http"
	"time"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/stdlib/llm/internal/wire"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// Options say where a client sends its requests.
type Options struct {
	BaseURL string        // up to and including the version, as in https://api.openai.com/v1
	Silence time.Duration // how long the server may send nothing; zero is five minutes
}

// server is what the two clients share.
type server struct {
	options []option.RequestOption
	silence time.Duration
}

func newServer(o Options) server {
	return server{silence: o.Silence, options: []option.RequestOption{
		option.WithBaseURL(o.BaseURL), option.WithHTTPClient(wire.NewTransport()), option.WithMaxRetries(0),
	}}
}

// exchange posts body to a path under the base URL, and has a read the reply.
func (s server) exchange(ctx context.Context, req *model.Request, path string, body []byte, a wire.Assembler) (*model.Reply, error) {
	send := func(ctx context.Context) (res *http.Response, err error) {
		options := []option.RequestOption{option.WithAPIKey(req.APIKey)}
		for name, value := range req.Headers {
			options = append(options, option.WithHeader(name, value))
		}
		client := sdk.Client{Options: s.options} // one that outlived the call would link in the types of every service
		err = client.Post(ctx, path, body, &res, options...)
		return res, err
	}
	return wire.Exchange{Request: req, Silence: s.silence, Send: send, Assembler: a}.Run(ctx)
}

// Chat is a client of the Chat Completions API.
type Chat struct{ server }

// NewChat returns a client of the Chat Completions API.
func NewChat(o Options) *Chat { return &Chat{newServer(o)} }

// Complete implements model.Client.
func (c *Chat) Complete(ctx context.Context, req *model.Request) (*model.Reply, error) {
	return c.exchange(ctx, req, "chat/completions", chatBody(req), &chatReply{text: wire.Text{Listener: req.OnText}})
}

// Responses is a client of the Responses API. It stores nothing on the server.
type Responses struct{ server }

// NewResponses returns a client of the Responses API.
func NewResponses(o Options) *Responses { return &Responses{newServer(o)} }

// Complete implements model.Client.
func (c *Responses) Complete(ctx context.Context, req *model.Request) (*model.Reply, error) {
	return c.exchange(ctx, req, "responses", responsesBody(req), &responsesReply{streamed: wire.Text{Listener: req.OnText}})
}

// readUsage reads a usage object whose members start with the words in and out.
// Both APIs count cached tokens inside the prompt, and reasoning inside the output.
func readUsage(v gjson.Result, in, out string) model.Usage {
	prompt, details := max(v.Get(in).Int(), 0), v.Get(in+"_details")
	var u model.Usage
	u.Cached = max(details.Get("cached_tokens").Int(), v.Get("prompt_cache_hit_tokens").Int(), v.Get("cached_tokens").Int(), 0)
	u.CacheWrite = max(details.Get("cache_write_tokens").Int(), 0)
	u.Input = max(prompt-u.Cached-u.CacheWrite, 0)
	u.Reasoning = max(v.Get(out+"_details.reasoning_tokens").Int(), 0)
	// Some servers leave reasoning out of the output, but not out of the total.
	u.Output = max(v.Get(out).Int(), v.Get("total_tokens").Int()-prompt, 0)
	return u
}

// argumentText returns a call's arguments as text, whether they came as a string or an object.
func argumentText(v gjson.Result) string {
	switch v.Type {
	case gjson.String:
		return v.Str
	case gjson.Null:
		return ""
	default:
		return v.Raw
	}
}

// resultText returns a call's result. Neither API has a flag for a failure.
func resultText(c *model.Call) string {
	if c.Failed {
		return "Error: " + c.Result
	}
	return wire.Filled(c.Result)
}
