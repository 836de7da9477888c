package interp

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// CheckInput gives the error that a Request with this input would get, if any.
func CheckInput(c *dsl.Component, input any) error {
	if _, err := valueOf(c.Input, input, defaultValueSize); err != nil {
		return refuseInput(c, err)
	}
	return nil
}

func refuseInput(c *dsl.Component, err error) error {
	code := codeInput
	if errors.Is(err, dsl.ErrTooLarge) {
		code = "limit.size"
	}
	return &badInput{dsl.Errorf(code, "the input of %s: %s", c.Name, messageOf(err))}
}

// badInput is both ErrInvalid and a coded error.
type badInput struct{ err *dsl.Error }

func (b *badInput) Error() string { return b.err.Message + " (" + b.err.Code + ")" }

func (b *badInput) Unwrap() []error { return []error{ErrInvalid, b.err} }

// accept checks a value from outside against a type, and encodes it.
func (e *Engine) accept(t *dsl.Type, input any) (string, error) {
	v, err := valueOf(t, input, e.limits.ValueSize)
	if err != nil {
		return "", err
	}
	return dsl.EncodeLimit(v, e.limits.ValueSize)
}

// valueOf turns what a Go caller gave into a value of a type.
func valueOf(t *dsl.Type, input any, limit int) (starlark.Value, error) {
	switch v := input.(type) {
	case nil:
		fit, err := t.Conform(starlark.None)
		if err != nil && t.Kind() == dsl.RecordKind { // all of its fields may have defaults
			return t.FromJSON([]byte("{}"))
		}
		return fit, err
	case string:
		return t.Conform(starlark.String(v))
	case starlark.Value:
		return t.Conform(v)
	}
	text, err := jsonOf(input)
	if err != nil {
		return nil, err
	}
	if len(text) > limit {
		return nil, fmt.Errorf("%w: it takes %d bytes, and the limit is %d", dsl.ErrTooLarge, len(text), limit)
	}
	return t.FromJSON(text)
}

func jsonOf(input any) ([]byte, error) {
	switch v := input.(type) {
	case json.RawMessage:
		return v, nil
	case starlark.Value:
		return dsl.Any.ToJSON(v)
	}
	return jsonv2.Marshal(input, jsonv2.Deterministic(true)) // a nil slice is an empty list
}
