// Package anthropic speaks Anthropic's Messages API.
//
// The official SDK sends the request, with its API version and credentials. The body
// is written and the events are assembled here, so that broken arguments and cut
// streams are seen for what they are. Retries are left to the caller.
package anthropic

import (
	"context"
	"net/http"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/agrun/agrun/stdlib/llm/internal/wire"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// Options say where a client sends its requests.
type Options struct {
	BaseURL string        // as in https://api.anthropic.com, with or without /v1
	Silence time.Duration // how long the server may send nothing; zero is five minutes
}

// Client is a client of the Messages API.
type Client struct {
	options []option.RequestOption
	silence time.Duration
}

// New returns a client of the Messages API.
func New(o Options) *Client {
	base := strings.TrimSuffix(strings.TrimRight(o.BaseURL, "/"), "/v1")
	return &Client{silence: o.Silence, options: []option.RequestOption{
		option.WithBaseURL(base), option.WithHTTPClient(wire.NewTransport()), option.WithMaxRetries(0),
	}}
}

// Complete implements model.Client.
func (c *Client) Complete(ctx context.Context, req *model.Request) (*model.Reply, error) {
	send := func(ctx context.Context) (res *http.Response, err error) {
		var options []option.RequestOption
		if req.APIKey != "" {
			options = append(options, option.WithAPIKey(req.APIKey))
		}
		for name, value := range req.Headers {
			options = append(options, option.WithHeader(name, value))
		}
		client := sdk.Client{Options: c.options} // one that outlived the call would link in the types of every service
		err = client.Post(ctx, "v1/messages", body(req), &res, options...)
		return res, err
	}
	a := &reply{text: wire.Text{Listener: req.OnText}}
	return wire.Exchange{Request: req, Silence: c.silence, Send: send, Assembler: a}.Run(ctx)
}
