package interp

import (
	"errors"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// Values pass between nodes encoded, and each function decodes its own copy. So a
// script sees the same value on its first pass as on replay, and branches share nothing.

// pack encodes a value that is to be stored.
func (x *execution) pack(v starlark.Value) (string, error) {
	enc, err := dsl.EncodeLimit(v, x.eng.limits.ValueSize)
	if err != nil {
		return "", unstorable(err)
	}
	return enc, nil
}

func unstorable(err error) *journal.Fault {
	if errors.Is(err, dsl.ErrTooLarge) {
		return faultf("limit.size", "%v", err)
	}
	return faultf(codeOutput, "%v", err)
}

// packHidden is pack for a value from outside, which may echo a secret.
func (x *execution) packHidden(v starlark.Value) (string, error) {
	enc, err := x.pack(v)
	if err != nil || !x.eng.secrets.foundIn(enc) {
		return enc, err
	}
	return x.pack(dsl.MapStrings(v, x.eng.secrets.hide))
}

func (x *execution) unpack(enc string) (starlark.Value, error) {
	v, err := dsl.Decode(enc, x.prog)
	if err != nil {
		return nil, faultf(codeError, "a stored value cannot be read: %v", err)
	}
	return v, nil
}

func packedNone() string {
	enc, _ := dsl.Encode(starlark.None)
	return enc
}

// conform checks an encoded value against a type. code and what word the error.
func (x *execution) conform(t *dsl.Type, enc, code, what string) (string, error) {
	if t == dsl.Any {
		return enc, nil
	}
	v, err := x.unpack(enc)
	if err != nil {
		return "", err
	}
	fit, err := t.Conform(v)
	if err != nil {
		side := "input"
		if code == codeOutput {
			side = "output"
		}
		return "", faultf(code, "the %s of %s: %s", side, what, messageOf(err))
	}
	switch v.(type) {
	case starlark.String, *dsl.Record, *starlark.List, *starlark.Dict:
		if v == fit { // it needed no change
			return enc, nil
		}
	}
	return x.pack(fit)
}

// messageOf is an error's text, without its code if it has one.
func messageOf(err error) string {
	if e, _ := Catch(err); e != nil {
		return e.Message
	}
	return err.Error()
}

// The record types that the engine gives to scripts.
var (
	errorType = dsl.NewRecordType("Error",
		dsl.Field{Name: "code", Type: dsl.Str},
		dsl.Field{Name: "message", Type: dsl.Str},
		dsl.Field{Name: "details", Type: dsl.Any},
		dsl.Field{Name: "input", Type: dsl.Any},
		dsl.Field{Name: "cause", Type: dsl.Any},
	)
	resultType = dsl.NewRecordType("Result",
		dsl.Field{Name: "ok", Type: dsl.Bool},
		dsl.Field{Name: "value", Type: dsl.Any},
		dsl.Field{Name: "error", Type: dsl.Any},
	).WithTruth("ok")
	approvalType = dsl.NewRecordType("Approval",
		dsl.Field{Name: "approved", Type: dsl.Bool},
		dsl.Field{Name: "reason", Type: dsl.Optional(dsl.Str), Default: starlark.None},
	).WithTruth("approved")
)

// errorValue is a fault as a script sees it.
func (x *execution) errorValue(f *journal.Fault, input starlark.Value) starlark.Value {
	if f == nil {
		return starlark.None
	}
	details, err := x.unpack(f.Details)
	if err != nil {
		details = starlark.None
	}
	return errorType.New(starlark.String(f.Code), starlark.String(f.Message), details, input, x.errorValue(f.Cause, starlark.None))
}

// resultValue is what attempt gives.
func (x *execution) resultValue(v starlark.Value, f *journal.Fault, input starlark.Value) starlark.Value {
	if f != nil {
		return resultType.New(starlark.False, starlark.None, x.errorValue(f, input))
	}
	return resultType.New(starlark.True, v, starlark.None)
}

// dict makes a Starlark dict from keys and values in turn.
func dict(pairs ...any) *starlark.Dict {
	d := starlark.NewDict(len(pairs) / 2)
	for i := 0; i < len(pairs); i += 2 {
		v, ok := pairs[i+1].(starlark.Value)
		if !ok {
			v = starlark.String(pairs[i+1].(string))
		}
		_ = d.SetKey(starlark.String(pairs[i].(string)), v) // a fresh dict takes any string
	}
	return d
}
