package dsl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.starlark.net/starlark"
)

const byteOrderMark = "\ufeff"

// maxDigits bounds an integer in JSON, since reading one takes quadratic time.
const maxDigits = 4300

// A dict takes some 500 bytes however empty it is, so a request of "{},{},..." would take
// gigabytes. Past the first dicts, each needs a share of the text that real data has.
const freeDicts, bytesForADict = 100_000, 16

// FromJSON reads one JSON value of type t. Objects keep their key order and
// integers their exact size. A key given twice is an error, since readers
// disagree on which counts.
func (t *Type) FromJSON(data []byte) (starlark.Value, error) {
	return t.fromJSON(data, conforming{json: true})
}

// FromReply is FromJSON for what another service returned. It passes over keys that a
// record does not have, so that the service can add fields before its callers do.
func (t *Type) FromReply(data []byte) (starlark.Value, error) {
	return t.fromJSON(data, conforming{json: true, tolerant: true})
}

func (t *Type) fromJSON(data []byte, c conforming) (starlark.Value, error) {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	r := jsonReader{jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), new(freeDicts + len(data)/bytesForADict)}
	v, err := r.read(t, c)
	if bad, ok := errors.AsType[*valueError](err); ok && !bad.tooLarge {
		// Broken JSON is the more basic fault, wherever it lies.
		r.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		if err = r.SkipValue(); err == nil {
			err = bad
		}
	}
	if _, ok := errors.AsType[*valueError](err); ok {
		return nil, err
	}
	offset := len(data)
	var syntactic *jsontext.SyntacticError
	switch {
	case err == nil:
		rest := bytes.TrimLeft(data[r.InputOffset():], " \t\r\n")
		if len(rest) == 0 {
			return v, nil
		}
		offset, err = len(data)-len(rest), errors.New("more text follows the value")
	case errors.Is(err, io.EOF):
		return nil, errors.New("not valid JSON: it is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("it ends too early")
	case errors.As(err, &syntactic):
		offset, err = min(offset, int(syntactic.ByteOffset)), syntactic.Err
	}
	before := data[:offset]
	line, column := bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1
	if hint := jsonHint(before, data[offset:]); hint != "" {
		err = fmt.Errorf("%w; %s", err, hint)
	}
	return nil, fmt.Errorf("not valid JSON at line %d, column %d: %w", line, column, err)
}

// A jsonReader builds lists and records straight from tokens, and leaves other
// types to conform. Its errors are a *valueError or the decoder's.
type jsonReader struct {
	*jsontext.Decoder
	dictsLeft *int
}

func (r jsonReader) read(t *Type, c conforming) (starlark.Value, error) {
	v, err := r.readRaw(t.required(), c)
	if err != nil {
		return nil, err
	}
	if _, isList := v.(*starlark.List); t.kind == AnyKind || isList && t.required().kind == ListKind {
		return v, nil
	}
	v, _, bad := t.conform(v, c)
	if bad != nil {
		return nil, bad
	}
	return v, nil
}

func (r jsonReader) readRaw(t *Type, c conforming) (starlark.Value, error) {
	token, err := r.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case 'n':
		return starlark.None, nil
	case 't', 'f':
		return starlark.Bool(token.Bool()), nil
	case '"':
		return starlark.String(token.String()), nil
	case '0':
		return parseNumber(token.String())
	}
	switch {
	case c.depth >= maxNesting:
		return nil, &valueError{message: fmt.Sprintf("the value is nested more than %d deep", maxNesting), tooLarge: true}
	case token.Kind() == '[' && t.kind == ListKind:
		return r.readList(t.elem, c)
	case token.Kind() == '[':
		return r.readList(Any, c)
	case t.kind == RecordKind:
		return r.readRecord(t, c)
	}
	return r.readDict(c)
}

func parseNumber(text string) (starlark.Value, error) {
	whole := true
	for i := range len(text) {
		whole = whole && text[i] != '.' && text[i] < 'E'
	}
	if !whole {
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return starlark.Float(f), nil
		}
	} else if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return starlark.MakeInt64(n), nil
	} else if len(text) <= maxDigits {
		n, _ := new(big.Int).SetString(text, 10)
		return starlark.MakeBigInt(n), nil
	}
	return nil, invalid("the number %s is too large", shorten(text))
}

func (r jsonReader) readList(elem *Type, c conforming) (starlark.Value, error) {
	var elems []starlark.Value
	for r.PeekKind() != ']' {
		v, err := r.read(elem, c.deeper())
		if bad, ok := errors.AsType[*valueError](err); ok {
			return nil, bad.at(len(elems))
		} else if err != nil {
			return nil, err
		}
		elems = append(elems, v)
	}
	_, err := r.ReadToken()
	return starlark.NewList(elems), err
}

// readObject calls member for each key, which must read the key's value.
func (r jsonReader) readObject(member func(key string) error) error {
	for {
		token, err := r.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		if err := member(token.String()); err != nil {
			return err
		}
	}
}

func (r jsonReader) readMember(key string, t *Type, c conforming) (starlark.Value, error) {
	v, err := r.read(t, c.deeper())
	if bad, ok := errors.AsType[*valueError](err); ok {
		return nil, bad.in(key)
	}
	return v, err
}

func (r jsonReader) readDict(c conforming) (starlark.Value, error) {
	if *r.dictsLeft--; *r.dictsLeft < 0 {
		return nil, &valueError{message: "the value has too many objects for its size; send them in several parts", tooLarge: true}
	}
	dict := new(starlark.Dict)
	return dict, r.readObject(func(key string) error {
		v, err := r.readMember(key, Any, c)
		if err != nil {
			return err
		}
		size := dict.Len()
		if err := dict.SetKey(starlark.String(key), v); err != nil || dict.Len() > size {
			return err
		}
		return invalid("the key is given twice").in(key)
	})
}

func (r jsonReader) readRecord(t *Type, c conforming) (starlark.Value, error) {
	values := make([]starlark.Value, len(t.fields))
	err := r.readObject(func(key string) error {
		i, want := t.keyIndex(key), Any
		if i >= 0 {
			want = t.fields[i].Type
		}
		v, err := r.readMember(key, want, c)
		if err != nil {
			return err
		}
		var bad *valueError
		switch {
		case i < 0:
			bad = t.setKey(values, key, v, c)
		case values[i] != nil:
			bad = invalid("the key is given twice").in(key)
		default:
			if values[i], bad = t.admit(i, v, c); bad != nil {
				return bad.in(key)
			}
		}
		if bad != nil {
			return bad
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	record, bad := t.finish(values, c)
	if bad != nil {
		return nil, bad
	}
	return record, nil
}
