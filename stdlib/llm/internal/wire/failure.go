package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/internal/jsoncheck"
	"github.com/agrun/agrun/stdlib/internal/outbound"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// Unavailable returns a failure that is worth another attempt.
func Unavailable(message string) *model.Error {
	return &model.Error{Code: model.CodeUnavailable, Message: message, Temporary: true}
}

// EndedEarly is the failure of a stream that stopped before its reply was whole.
func EndedEarly() *model.Error { return Unavailable("the reply ended before it was complete") }

// Truncated is the failure of a reply that reached its token limit.
func Truncated() *model.Error {
	return &model.Error{Code: model.CodeTruncated, Message: "the reply was cut off at the token limit"}
}

// Refused is the failure of a model that declined to answer.
func Refused(reason string) *model.Error {
	return &model.Error{Code: model.CodeRefused, Message: strings.TrimSuffix("the model declined to answer: "+reason, ": ")}
}

// StreamError classifies an error object that arrived under HTTP 200.
func StreamError(e gjson.Result) *model.Error {
	status := int(e.Get("code").Int())
	if status < 400 || status > 599 {
		status = http.StatusInternalServerError
		switch kind := e.Get("type").Str + " " + e.Get("code").Str; {
		case mentions(kind, "rate_limit", "insufficient_quota"):
			status = http.StatusTooManyRequests
		case mentions(kind, "authentication", "permission"):
			status = http.StatusUnauthorized
		case mentions(kind, "invalid_", "context_length"):
			status = http.StatusBadRequest
		}
	}
	failure := classify(status, e)
	failure.Message = "the reply broke off: " + failure.Message
	return failure
}

func statusError(res *http.Response, body []byte) *model.Error {
	e := gjson.Result{Type: gjson.String, Str: string(body)}
	if jsoncheck.Valid(string(body)) {
		e = gjson.ParseBytes(body)
		if e.IsArray() { // Gemini
			e = e.Get("0")
		}
		if inner := e.Get("error"); inner.Exists() {
			e = inner
		}
	}
	failure := classify(res.StatusCode, e)
	status := strings.TrimSpace(fmt.Sprint(res.StatusCode, " ", http.StatusText(res.StatusCode)))
	failure.Message = strings.TrimSuffix(status+": "+failure.Message, ": ")
	failure.Status, failure.Delivery, failure.RetryAfter = res.StatusCode, model.Rejected, retryAfter(res.Header)
	if should, err := strconv.ParseBool(res.Header.Get("X-Should-Retry")); err == nil {
		failure.Temporary = should
	}
	return failure
}

func classify(status int, e gjson.Result) *model.Error {
	reason := cmp.Or(e.Get("message").Str, e.Get("detail").Str, e.String())
	if upstream := e.Get("metadata.raw").Str; upstream != "" { // OpenRouter
		reason += ": " + upstream
	}
	failure := &model.Error{Code: model.CodeRefused, Message: excerpt(reason)}
	said := strings.ToLower(reason + " " + e.Raw)
	switch {
	case status == http.StatusUnauthorized, status == http.StatusPaymentRequired, status == http.StatusForbidden:
		failure.Code = model.CodeAuth
	case status == http.StatusTooManyRequests:
		failure.Code = model.CodeRateLimit
		failure.Temporary = !mentions(said, "insufficient_quota", "spend_limit_reached")
	case status == http.StatusRequestEntityTooLarge, mentions(said, "context_length_exceeded", "context length",
		"context window", "context size", "prompt is too long", "maximum number of tokens"):
		failure.Code = model.CodeContextLength
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusConflict:
		failure.Code, failure.Temporary = model.CodeUnavailable, true
	case status == http.StatusNotFound, status < 400:
		failure.Code = model.CodeUnavailable
	case mentions(said, "api key not valid", "valid api key"): // Gemini says so with a 400
		failure.Code = model.CodeAuth
	}
	return failure
}

func mentions(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
}

func retryAfter(h http.Header) time.Duration {
	if d, err := time.ParseDuration(h.Get("Retry-After-Ms") + "ms"); err == nil {
		return min(max(d, 0), 24*time.Hour)
	}
	return outbound.RetryAfter(h, time.Now())
}

// excerpt returns the start of a server's text on one line. It cuts between words,
// so that an echoed key is either whole, and can be found and hidden, or absent.
func excerpt(text string) string {
	const limit = 600
	text = strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " ")
	if len(text) <= limit {
		return text
	}
	return text[:strings.LastIndexByte(text[:limit], ' ')+1] + "..."
}
