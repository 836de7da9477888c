// Package anthropic speaks Anthropic's Messages API.
//
// The official SDK sends the request, with its API version and credentials. The body
// is written and the events are assembled here, so that broken arguments and cut
// streams are seen for what they are. Retries are left to the caller.
package anthropic

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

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
	service sdk.MessageService
	silence time.Duration
}

// New returns a client of the Messages API.
func New(o Options) *Client {
	base := strings.TrimSuffix(strings.TrimRight(o.BaseURL, "/"), "/v1")
	return &Client{silence: o.Silence, service: sdk.MessageService{Options: []option.RequestOption{
		option.WithBaseURL(base), option.WithHTTPClient(wire.NewTransport()), option.WithMaxRetries(0),
	}}}
}

// Complete implements model.Client.
func (c *Client) Complete(ctx context.Context, req *model.Request) (*model.Reply, error) {
	var stream io.Closer // the SDK's typed stream, which goes unread
	send := func(ctx context.Context) (res *http.Response, err error) {
		options := []option.RequestOption{
			option.WithResponseInto(&res), option.WithRequestBody("application/json", bytes.NewBuffer(body(req))),
		}
		if req.APIKey != "" {
			options = append(options, option.WithAPIKey(req.APIKey))
		}
		for name, value := range req.Headers {
			options = append(options, option.WithHeader(name, value))
		}
		s := c.service.NewStreaming(ctx, param.Override[sdk.MessageNewParams](json.RawMessage("{}")), options...)
		stream = s
		return res, s.Err()
	}
	defer func() {
		if stream != nil {
			_ = stream.Close()
		}
	}()
	a := &reply{text: wire.Text{Listener: req.OnText}}
	return wire.Exchange{Request: req, Silence: c.silence, Send: send, Assembler: a}.Run(ctx)
}
