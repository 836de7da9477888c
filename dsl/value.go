package dsl

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/internal/words"
)

// maxNesting is how many containers may lie one inside another in a value.
const maxNesting = 128

// ErrTooLarge is wrapped by the error for a value past a limit of size or nesting.
var ErrTooLarge = errors.New("the value is too large")

// A valueError says what is wrong with a value, and where in it.
type valueError struct {
	path     []string // innermost first
	message  string
	tooLarge bool
}

func invalid(format string, args ...any) *valueError {
	return &valueError{message: fmt.Sprintf(format, args...)}
}

func tooDeep() *valueError {
	return &valueError{message: fmt.Sprintf("the value contains itself, or is nested more than %d deep", maxNesting), tooLarge: true}
}

func (e *valueError) in(field string) *valueError {
	if !isIdentifier(field) {
		return e.under(starlark.String(field))
	}
	e.path = append(e.path, "."+shorten(field))
	return e
}

func (e *valueError) at(index int) *valueError {
	e.path = append(e.path, "["+strconv.Itoa(index)+"]")
	return e
}

func (e *valueError) under(key starlark.Value) *valueError {
	e.path = append(e.path, "["+describe(key)+"]")
	return e
}

func (e *valueError) Error() string {
	if len(e.path) == 0 {
		return e.message
	}
	path := slices.Clone(e.path)
	slices.Reverse(path)
	if len(path) > 12 {
		path = slices.Concat(path[:6], []string{"…"}, path[len(path)-3:])
	}
	return strings.TrimPrefix(strings.Join(path, ""), ".") + ": " + e.message
}

func (e *valueError) Is(target error) bool { return e.tooLarge && target == ErrTooLarge }

func isIdentifier(s string) bool {
	for i, r := range s {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	return s != ""
}

// describe words a value for a message, briefly. Long text is left out whole,
// because a secret cut in two could no longer be redacted.
func describe(v starlark.Value) string {
	switch v := v.(type) {
	case nil:
		return "nothing"
	case starlark.String:
		if len(v) > 60 {
			return "a string of " + words.Count(utf8.RuneCountInString(string(v)), "character")
		}
		return v.String()
	case starlark.NoneType, starlark.Bool, starlark.Int, starlark.Float:
		return shorten(v.String())
	case starlark.Bytes:
		return "bytes"
	case *Record:
		return v.typ.name
	case *Type:
		return "the type " + v.String()
	case componentValue:
		return "the " + v.c.Kind + " " + v.c.Name
	case starlark.Callable:
		return "the function " + v.Name()
	}
	return article(v.Type())
}

func article(noun string) string {
	if noun != "" && strings.ContainsRune("aeiouAEIOU", rune(noun[0])) {
		return "an " + noun
	}
	return "a " + noun
}

func shorten(s string) string {
	if len(s) > 200 {
		return strings.ToValidUTF8(s[:6], "") + "…"
	}
	return s
}

// parts yields the values directly inside a container or record, dict keys included.
func parts(v starlark.Value) iter.Seq[starlark.Value] {
	switch v := v.(type) {
	case *starlark.List:
		return v.Elements()
	case starlark.Tuple:
		return slices.Values(v)
	case *starlark.Set:
		return v.Elements()
	case *Record:
		return slices.Values(v.values)
	case *starlark.Dict:
		return func(yield func(starlark.Value) bool) {
			for key, value := range v.Entries() {
				if !yield(key) || !yield(value) {
					return
				}
			}
		}
	}
	return nil
}

func nestsTooDeep(v starlark.Value, depth int) bool {
	inside := parts(v)
	if inside == nil {
		return false
	}
	for part := range inside {
		if depth >= maxNesting || nestsTooDeep(part, depth+1) {
			return true
		}
	}
	return false
}

// rebuild returns a new container or record like v, with f applied to each
// part. Any other value is returned as it is.
func rebuild(v starlark.Value, f func(starlark.Value) (starlark.Value, *valueError)) (starlark.Value, *valueError) {
	inside := parts(v)
	if inside == nil {
		return v, nil
	}
	out := make([]starlark.Value, 0, max(0, starlark.Len(v)))
	for part := range inside {
		changed, bad := f(part)
		if bad != nil {
			return nil, bad
		}
		out = append(out, changed)
	}
	switch v := v.(type) {
	case *starlark.List:
		return starlark.NewList(out), nil
	case *Record:
		if v.typ.sealed {
			starlark.Tuple(out).Freeze()
		}
		return &Record{v.typ, out}, nil
	case *starlark.Set:
		set := starlark.NewSet(len(out))
		for _, elem := range out {
			if err := set.Insert(elem); err != nil {
				return nil, invalid("%v", err)
			}
		}
		return set, nil
	case *starlark.Dict:
		dict := starlark.NewDict(len(out) / 2)
		for i := 0; i < len(out); i += 2 {
			if err := dict.SetKey(out[i], out[i+1]); err != nil {
				return nil, invalid("%v", err)
			}
		}
		return dict, nil
	}
	return starlark.Tuple(out), nil
}

// MapStrings returns a copy of v with f applied to every string and bytes
// value, dict keys included. A value that contains itself or nests too deeply
// to be stored is replaced by a string that says so.
func MapStrings(v starlark.Value, f func(string) string) starlark.Value {
	out, bad := mapStrings(v, f, 0)
	if bad != nil {
		return starlark.String("<" + bad.message + ">")
	}
	return out
}

func mapStrings(v starlark.Value, f func(string) string, depth int) (starlark.Value, *valueError) {
	if depth > maxNesting {
		return nil, tooDeep()
	}
	switch v := v.(type) {
	case starlark.String:
		return starlark.String(f(string(v))), nil
	case starlark.Bytes:
		return starlark.Bytes(f(string(v))), nil
	}
	return rebuild(v, func(part starlark.Value) (starlark.Value, *valueError) { return mapStrings(part, f, depth+1) })
}

// seal returns a frozen copy of v to go inside a record. The original stays as
// it was, so that making a record never freezes a caller's list.
func seal(v starlark.Value, depth int) (starlark.Value, *valueError) {
	switch v := v.(type) {
	case starlark.String, starlark.Int, starlark.Float, starlark.Bool, starlark.NoneType:
		return v, nil
	case *Record:
		if v.typ.sealed {
			return v, nil
		}
	case starlark.Callable:
		return nil, invalid("a record holds data, not %s", describe(v))
	}
	if depth > maxNesting {
		return nil, tooDeep()
	}
	out, bad := rebuild(v, func(part starlark.Value) (starlark.Value, *valueError) { return seal(part, depth+1) })
	if bad == nil {
		out.Freeze()
	}
	return out, bad
}
