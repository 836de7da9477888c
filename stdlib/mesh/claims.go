package mesh

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/golang-jwt/jwt/v5"

	"github.com/agrun/agrun/dsl"
)

const schema = 1

// An envelope is what a caller says of a call.
type envelope struct {
	jwt.RegisteredClaims // none is used

	Schema    int       `json:"schema"`
	From      string    `json:"issuer"`
	To        string    `json:"audience,omitempty"`
	Origin    Origin    `json:"origin"`
	CallChain []Hop     `json:"callChain"`
	Issued    time.Time `json:"issuedAt"`
	ExpiresIn seconds   `json:"expiresIn"`
	BodyHash  string    `json:"bodyHash"`
	Budget    *budget   `json:"budget,omitempty"`
	Deadline  *deadline `json:"deadline,omitempty"`
	Target    *Target   `json:"target,omitempty"`
}

type budget struct {
	Remaining amount `json:"remaining"`
	Currency  string `json:"currency"`
}

type deadline struct {
	Remaining seconds `json:"remaining"`
}

// A Target is what an envelope was made for, so that it serves for nothing else.
type Target struct {
	Name   string `json:"name"` // the route, the method or the tool
	CallID string `json:"callId,omitempty"`
}

// A Hop is one service that a call has passed through.
type Hop struct {
	Application string `json:"application"`
	Start       string `json:"start"`
	ExecutionID string `json:"executionId,omitempty"`
}

// An Origin says which step of which run made a call.
type Origin struct {
	RootExecutionID   string `json:"rootExecutionId"`
	ExecutionID       string `json:"executionId"`
	ParentExecutionID string `json:"parentExecutionId,omitempty"`
	Workflow          struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"workflow"`
	Step struct {
		Component      string `json:"component"`
		IdempotencyKey string `json:"idempotencyKey"`
		Tool           string `json:"tool,omitempty"`
	} `json:"step"`
}

// The keys of a run's Meta.
const (
	metaPeer   = "mesh.peer"
	metaOrigin = "mesh.origin"
	metaChain  = "mesh.chain"
)

// OriginOf gives, from a run's Meta, the trusted peer that began it and that peer's
// account of the call. origin is nil for any other run.
func OriginOf(meta map[string]string) (peer string, origin *Origin) {
	if text := meta[metaOrigin]; text == "" || json.Unmarshal([]byte(text), &origin) != nil {
		return "", nil
	}
	return meta[metaPeer], origin
}

// A report is what a service says that a call has cost so far.
type report struct {
	jwt.RegisteredClaims // none is used

	Schema      int       `json:"schema"`
	From        string    `json:"issuer"`
	ExecutionID string    `json:"executionId"`
	Spend       Spend     `json:"spend"`
	BodyHash    string    `json:"bodyHash"`
	CallID      string    `json:"callId,omitempty"`
	OutputHash  string    `json:"outputHash,omitempty"`
	Issued      time.Time `json:"issuedAt"`
}

// outputHash covers the RFC 8785 form of an output, which outlasts being decoded and encoded on its way.
func outputHash(output []byte) string {
	canonical := jsontext.Value(output).Clone()
	if len(output) == 0 {
		canonical = jsontext.Value("null")
	}
	_ = canonical.Canonicalize(jsontext.AllowInvalidUTF8(true)) // what is not JSON is hashed as it is
	return hashOf(canonical)
}

// A Spend is a run's total as it travels. Total is nil where a price is unknown.
type Spend struct {
	Total    *amount `json:"total"`
	Currency string  `json:"currency"`
}

const currency = "USD"

// SpendOf gives a run's total as it travels.
func SpendOf(total *dsl.Money) Spend { return Spend{(*amount)(total), currency} }

// An amount is a decimal number of dollars in a string.
type amount dsl.Money

func (a amount) MarshalText() ([]byte, error) { return dsl.Money(a).MarshalJSON() }

func (a *amount) UnmarshalText(text []byte) error {
	digits, negative := strings.CutPrefix(string(text), "-")
	if err := (*dsl.Money)(a).UnmarshalJSON([]byte(digits)); err != nil || digits == "null" {
		return fmt.Errorf("%.40q is not an amount of dollars", text)
	}
	if negative || *a < 0 {
		*a = 0
	}
	return nil
}

// seconds is an ISO 8601 duration with no larger unit, such as "PT58.2S".
type seconds time.Duration

func (s seconds) MarshalText() ([]byte, error) {
	return []byte("PT" + strconv.FormatFloat(float64(time.Duration(s).Milliseconds())/1000, 'f', -1, 64) + "S"), nil
}

func (s *seconds) UnmarshalText(text []byte) error {
	const longest = 100 * 365 * 24 * time.Hour
	number, begins := strings.CutPrefix(string(text), "PT")
	number, ends := strings.CutSuffix(number, "S")
	n, err := strconv.ParseFloat(number, 64)
	if !begins || !ends || err != nil || strings.Trim(number, "0123456789.") != "" {
		return errors.New(`a duration must be in seconds, like "PT60S"`)
	}
	*s = seconds(time.Duration(min(n, longest.Seconds())*1000+0.5) * time.Millisecond)
	return nil
}
