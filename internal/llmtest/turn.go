package llmtest

import (
	"encoding/json"
	"time"
)

// A Turn is the server's answer to one request.
type Turn struct {
	// When, if set, keeps a scripted turn for a request whose system prompt or last
	// message contains it, so that concurrent requests can be told apart.
	When string

	Text      string
	Calls     []Call
	Reasoning string // sent in the API's own signed form, and expected back unchanged
	Usage     *Usage // nil counts four bytes as a token
	End       End

	// Status, if set, makes the answer an HTTP error with Text as its reason.
	Status     int
	ErrorCode  string
	RetryAfter time.Duration

	// Raw, if set, is sent under HTTP 200 in place of all the above.
	Raw string
}

// A Call is a tool call, in a Turn or in a Message.
type Call struct {
	ID   string `json:"id"` // in a Turn, empty means a fresh one
	Name string `json:"name"`
	Args string `json:"args"` // need not be JSON
}

// Usage is a count of tokens. Input, Cached and CacheWrite are disjoint, and Output
// includes Reasoning; each API reports them in its own way.
type Usage struct {
	Input      int64 `json:"input"`
	Cached     int64 `json:"cached"`
	CacheWrite int64 `json:"cache_write"`
	Output     int64 `json:"output"`
	Reasoning  int64 `json:"reasoning"`
}

func (u Usage) prompt() int64 { return u.Input + u.Cached + u.CacheWrite }

// End says how a turn's stream ends, after its text and calls.
type End string

// The endings.
const (
	Complete   End = ""
	Stop       End = "stop"    // complete, with the finish reason of a plain answer even after calls
	Length     End = "length"  // the token limit was reached
	Refusal    End = "refusal" // the text is a refusal
	ErrorEvent End = "error"   // an error arrives in the stream
	Cut        End = "cut"     // the stream ends
	Drop       End = "drop"    // the connection breaks
	Hang       End = "hang"    // nothing more comes, until the client goes away
)

// API names a wire format, as the api parameter of a provider does.
type API string

// The APIs.
const (
	Chat      API = "openai"
	Responses API = "openai-responses"
	Anthropic API = "anthropic"
)

// A Request is what the server was sent, in the same form for every API.
type Request struct {
	API       API             `json:"api"`
	Model     string          `json:"model"`
	Key       string          `json:"key"`
	System    string          `json:"system"`
	Messages  []Message       `json:"messages"`
	Tools     []Tool          `json:"tools"`
	MaxTokens int64           `json:"max_tokens"`
	Body      json.RawMessage `json:"body"`

	Rejected string `json:"rejected,omitempty"` // why the server turned it down, if it was at fault
	Usage    Usage  `json:"usage"`              // what the server's answer used
}

// A Message is one message of a Request. Each tool result is a message of its own.
type Message struct {
	Role      string   `json:"role"` // "user", "assistant" or "tool"
	Text      string   `json:"text"`
	Files     []string `json:"files,omitempty"` // media types
	Calls     []Call   `json:"calls,omitempty"`
	CallID    string   `json:"call_id,omitempty"`
	Reasoning string   `json:"reasoning,omitempty"`
}

// A Tool is a tool that a Request offers.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Step returns how many turns the model has taken since the user's last message.
func (r *Request) Step() int {
	n := 0
	for _, m := range r.Messages {
		switch m.Role {
		case "user":
			n = 0
		case "assistant":
			n++
		}
	}
	return n
}
