package dsl

import (
	"fmt"
	"strings"
	"unicode"

	"go.starlark.net/starlark"
)

// An Error is a failure with a code that on_error and attempt can match.
// It is what fail(...) returns through Starlark.
type Error struct {
	Code, Message string
	Details       starlark.Value // nil if there are none
	Cause         *Error
}

// Errorf returns an Error with the given code and a formatted message.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Error returns the message, without the code.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the cause, if there is one.
func (e *Error) Unwrap() error {
	if e.Cause == nil {
		return nil
	}
	return e.Cause
}

func failBuiltin() *Builtin {
	return &Builtin{
		Name: "fail", Kind: Pure,
		Doc:     "Ends the step with a coded error.",
		Example: `fail("no such order", code = "order.unknown", details = {"id": id})`,
		Params: []Param{
			{Name: "message", Doc: "What went wrong."},
			{Name: "code", Type: Str, Default: starlark.String("step.failed"), Doc: "Words joined by dots, for on_error to match."},
			{Name: "details", Optional: true, Doc: "Any value, which a handler reads as .details."},
		},
		Fn: func(c *Call) (starlark.Value, error) {
			if !validCode(c.String("code")) {
				return nil, fmt.Errorf("fail: code %q is not words joined by dots, like \"order.unknown\"\nto put a value in the message, write fail(\"text %%s\" %% value)", c.String("code"))
			}
			message, ok := starlark.AsString(c.Value("message"))
			if !ok {
				message = c.Value("message").String()
			}
			return nil, &Error{Code: c.String("code"), Message: message, Details: c.Value("details")}
		},
	}
}

func validCode(code string) bool {
	for word := range strings.SplitSeq(code, ".") {
		if word == "" || strings.ContainsFunc(word, func(r rune) bool { return r == '*' || r == ' ' || !unicode.IsPrint(r) }) {
			return false
		}
	}
	return true
}
