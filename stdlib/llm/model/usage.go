package model

// Usage counts the tokens of one request. Input, Cached and CacheWrite are
// disjoint, whichever way the API reported them.
type Usage struct {
	Input      int64 // neither read from the cache nor written to it
	Cached     int64 // read from the cache
	CacheWrite int64 // written to the cache
	Output     int64 // Reasoning included
	Reasoning  int64

	// Estimated is set when the server's count was missing or incomplete.
	Estimated bool
}

// Prompt returns the size of the whole prompt.
func (u Usage) Prompt() int64 { return u.Input + u.Cached + u.CacheWrite }

// Providers do not publish their tokenizers, so sizes are reckoned from bytes.
const (
	bytesPerToken = 4 // typical; the worst case is one
	framing       = 8 // tokens around a message, a call or a tool
	toolPreamble  = 700
	imageTokens   = 1600
	worstFiles    = 4 // times the typical size of a file
)

// size returns the bytes of text in m, and a typical token count for all else.
func (m *Message) size() (text, other int64) {
	text, other = int64(len(m.Text)), framing
	for i := range m.Calls {
		c := &m.Calls[i]
		text += int64(len(c.Name) + len(c.Args) + len(c.Result))
		other += 2 * framing
	}
	for _, f := range m.Files {
		other += imageTokens
		if f.IsPDF() {
			other += int64(len(f.Data)) / 32
		}
	}
	return text, other
}

// Tokens returns a typical token count for m.
func (m *Message) Tokens() int64 {
	text, other := m.size()
	return text/bytesPerToken + other
}

// PromptTokens returns a typical token count for the prompt, and a bound on it.
// The bound is strict for text, and an allowance for images and PDFs.
func (r *Request) PromptTokens() (typical, worst int64) {
	text, other := int64(len(r.System)), int64(framing)
	for i := range r.Messages {
		m := &r.Messages[i]
		t, o := m.size()
		text, other = text+t, other+o
		worst += int64(len(m.Opaque))
		if len(m.Files) > 0 {
			worst += (worstFiles - 1) * o
		}
	}
	for _, t := range r.Tools {
		text += int64(len(t.Name) + len(t.Description) + len(t.Schema))
		other += framing
	}
	if len(r.Tools) > 0 {
		worst += toolPreamble
	}
	return text/bytesPerToken + other, worst + text + other
}
