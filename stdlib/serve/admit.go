package serve

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/agrun/agrun/stdlib/auth"
)

// A Problem is the refusal of a request. A protocol that has codes of its own may change it before it is written.
type Problem struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"error"`
	Details any    `json:"details,omitempty"`

	Challenge  string        `json:"-"` // for WWW-Authenticate
	RetryAfter time.Duration `json:"-"`
}

// Write answers with the problem, as {code, error}.
func (p *Problem) Write(w http.ResponseWriter) {
	if p.Challenge != "" {
		w.Header().Set("WWW-Authenticate", p.Challenge)
	}
	if p.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(p.RetryAfter.Seconds()))))
	}
	Note(w, "code", p.Code)
	JSON(w, p.Status, p)
}

// JSON answers with a value.
func JSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = WriteJSON(w, v) // the client may be gone
}

// WriteJSON writes a line as encoding/json would without escapes for HTML, but reads raw parts several times as fast.
func WriteJSON(w io.Writer, v any) error {
	return jsonv2.MarshalEncode(jsontext.NewEncoder(w, jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false)), v)
}

// Admit asks a caller who sent r, and counts the request against that sender's
// rate. It fills in ask.Header. With a nil caller, the sender is this machine's own
// user, who has no tenant and is no operator.
func (s *Server) Admit(w http.ResponseWriter, r *http.Request, c auth.Caller, ask auth.Request) (*auth.Identity, *Problem) {
	id, p := s.Identify(r, c, ask)
	if p != nil {
		return nil, s.Refuse(r, p)
	}
	return id, s.Count(w, id, c == nil)
}

// Identify is the first half of Admit, for a route that asks several callers.
func (s *Server) Identify(r *http.Request, c auth.Caller, ask auth.Request) (*auth.Identity, *Problem) {
	if c == nil {
		return &auth.Identity{Local: true}, nil
	}
	ask.Header = r.Header
	id, err := c.Identify(r.Context(), s.engine, &ask)
	refusal, refused := errors.AsType[*auth.Refusal](err)
	switch {
	case refused && refusal.Forbidden:
		return nil, &Problem{Status: http.StatusForbidden, Code: "auth.forbidden", Message: s.engine.Hide(refusal.Reason), Challenge: refusal.Challenge}
	case refused:
		return nil, &Problem{Status: http.StatusUnauthorized, Code: "auth.unauthenticated", Message: s.engine.Hide(refusal.Reason), Challenge: cmp.Or(refusal.Challenge, "Bearer")}
	case err != nil || id == nil:
		s.engine.Log().Error("the caller could not be resolved", "path", r.URL.Path, "error", s.engine.Hide(fmt.Sprint(err)))
		return nil, &Problem{Status: http.StatusInternalServerError, Code: "auth.failed", Message: "the caller could not be resolved"}
	}
	return id, nil
}

// Count is the second half of Admit. local says that the route has no caller.
func (s *Server) Count(w http.ResponseWriter, id *auth.Identity, local bool) *Problem {
	Note(w, "tenant", id.Tenant)
	Note(w, "owner", id.Owner)
	if local && s.options.Rate == 0 {
		return nil
	}
	return s.limit(limitKey{kind: sender, tenant: id.Tenant, owner: id.Owner})
}

// Refuse counts a refused request against its address, and gives p, or 429 past the rate.
func (s *Server) Refuse(r *http.Request, p *Problem) *Problem {
	return cmp.Or(s.limit(limitKey{kind: stranger, owner: hostname(r.RemoteAddr)}), p)
}

func (s *Server) limit(key limitKey) *Problem {
	rate := cmp.Or(s.options.Rate, 1000)
	if rate < 0 {
		return nil
	}
	if wait := s.limiter.wait(key, rate, time.Now()); wait > 0 {
		return &Problem{Status: http.StatusTooManyRequests, Code: "limit.rate", Message: fmt.Sprintf("more than %g requests a second; try again shortly", rate), RetryAfter: wait}
	}
	return nil
}

// bodyTime is how long a client may take to send a body.
const bodyTime = time.Minute

// Body reads a request's body, within the limits of size and time. Admit the request first, where that needs no body.
func (s *Server) Body(w http.ResponseWriter, r *http.Request) ([]byte, *Problem) {
	conn := http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(bodyTime)) // not every writer has a connection
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 64<<10)+bytes.MinRead))
	if _, err := body.ReadFrom(r.Body); err != nil {
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return nil, s.tooLarge()
		}
		return nil, &Problem{Status: http.StatusBadRequest, Code: "serve.body", Message: "the body did not arrive whole"}
	}
	_ = conn.SetReadDeadline(time.Time{})
	return body.Bytes(), nil
}

func (s *Server) tooLarge() *Problem {
	return &Problem{Status: http.StatusRequestEntityTooLarge, Code: "limit.size", Message: fmt.Sprintf("the body is larger than %d bytes, the limit that --max-body sets", s.options.MaxBody)}
}
