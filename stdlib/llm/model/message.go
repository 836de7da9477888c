// Package model describes a conversation with a language model in terms that
// belong to no provider: requests, replies, usage and failures.
//
// It leaves the wire formats to the openai and anthropic packages, and
// journalling, retries and budgets to package llm.
package model

import (
	"context"
	"strings"
)

// A Client speaks one API to one server. It is safe for concurrent use.
type Client interface {
	// Complete sends req once, without retrying, and waits for the whole reply.
	// Every error that it returns is an *Error.
	Complete(ctx context.Context, req *Request) (*Reply, error)
}

// A Request asks a model for its next turn.
type Request struct {
	Model    string // the provider's own name for the model
	Origin   string // who is being asked; see Message.Origin
	System   string
	Messages []Message
	Tools    []Tool

	// MaxTokens bounds the reply, reasoning included. Zero leaves it to the
	// server where the API allows that, and otherwise means DefaultMaxTokens.
	MaxTokens int64
	Params    []Param

	APIKey  string
	Headers map[string]string

	// OnText, if set, receives the reply's text as it arrives, on the goroutine
	// that called Complete.
	OnText func(string)
}

// DefaultMaxTokens bounds a reply when a bound is needed and none was given.
const DefaultMaxTokens = 8192

// A Param is a top-level member of the request body, passed on as it is.
type Param struct {
	Name string
	JSON string
}

// A Reply is one complete turn of a model.
type Reply struct {
	Message Message
	Usage   Usage
}

// Role says who wrote a message.
type Role string

// The roles. There is none for tools: a result is kept in the call that it answers.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// A Message is one turn of a conversation. An assistant's turn holds its tool
// calls together with their results, so no cut of a transcript can part them.
type Message struct {
	Role  Role
	Text  string
	Files []File
	Calls []Call

	// Origin is the Request.Origin under which an assistant's turn was written.
	// Opaque data goes back only in requests with the same origin.
	Origin string
	// Opaque is the turn's reasoning data, as JSON that only its client reads.
	Opaque string
}

// A File is an image or a PDF in a user's turn.
type File struct {
	Name      string
	MediaType string
	Data      []byte
}

// IsImage reports whether f is an image of a kind that all three APIs read.
func (f File) IsImage() bool {
	switch f.MediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return true
	}
	return false
}

// IsPDF reports whether f is a PDF.
func (f File) IsPDF() bool { return f.MediaType == "application/pdf" }

// Blank reports whether text holds nothing but white space, which some APIs reject.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }
