package dsl

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
)

// ToJSON writes v as compact JSON. It does not check v against t, which only
// says where a record must carry "_type". Bytes become base64, times RFC 3339,
// and a secret the text that it prints as.
func (t *Type) ToJSON(v starlark.Value) ([]byte, error) {
	w := jsonWriter{make([]byte, 0, 128)}
	if bad := w.write(t, v, 0); bad != nil {
		return nil, bad
	}
	return w.out, nil
}

type jsonWriter struct{ out []byte }

func (w *jsonWriter) text(s string) {
	w.out, _ = jsontext.AppendQuote(w.out, s) // invalid UTF-8 becomes U+FFFD
}

// comma separates a member from the one before it, if there is one.
func (w *jsonWriter) comma() {
	if last := w.out[len(w.out)-1]; last != '{' && last != '[' {
		w.out = append(w.out, ',')
	}
}

func (w *jsonWriter) key(name string) {
	w.comma()
	w.text(name)
	w.out = append(w.out, ':')
}

func (w *jsonWriter) write(t *Type, v starlark.Value, depth int) *valueError {
	switch v := v.(type) {
	case nil, starlark.NoneType:
		w.out = append(w.out, "null"...)
	case starlark.Bool:
		w.out = strconv.AppendBool(w.out, bool(v))
	case starlark.Int:
		if n, ok := v.Int64(); ok {
			w.out = strconv.AppendInt(w.out, n, 10)
		} else {
			w.out = append(w.out, v.String()...)
		}
	case starlark.Float:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			return invalid("JSON cannot hold the number %s", v)
		}
		start := len(w.out)
		w.out = jsontext.AppendFloat(w.out, float64(v), 64)
		if !slices.ContainsFunc(w.out[start:], func(c byte) bool { return c == '.' || c == 'e' }) {
			w.out = append(w.out, ".0"...)
		}
	case starlark.String:
		w.text(string(v))
	case starlark.Bytes:
		w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), []byte(v)), '"')
	case *Secret, startime.Duration:
		w.text(v.String())
	case startime.Time:
		w.text(time.Time(v).Format(time.RFC3339Nano))
	default:
		if depth >= maxNesting {
			return tooDeep()
		}
		if len(w.out) > maxEncoded {
			return tooLong(maxEncoded)
		}
		return w.container(t.required(), v, depth+1)
	}
	return nil
}

// inner returns the type of the parts of a list or dict whose type is t.
func (t *Type) inner(kind TypeKind) *Type {
	if t.kind == kind {
		return t.elem
	}
	for _, v := range t.variants {
		if v.kind == kind {
			return v.elem
		}
	}
	if t.tagged {
		return t
	}
	return Any
}

func (w *jsonWriter) container(t *Type, v starlark.Value, depth int) *valueError {
	switch v := v.(type) {
	case *Record:
		w.out = append(w.out, '{')
		if t.kind == OneOfKind || t.tagged {
			w.key(typeKey)
			w.text(v.typ.name)
		}
		for i := range v.values {
			f := &v.typ.fields[i]
			w.key(f.JSON)
			if bad := w.write(f.Type, v.values[i], depth); bad != nil {
				return bad.in(f.Name)
			}
		}
		w.out = append(w.out, '}')
		return nil
	case *starlark.Dict:
		return w.dict(t.inner(DictKind), v, depth)
	}
	seq, ok := asSequence(v)
	if !ok {
		return invalid("JSON cannot hold %s", describe(v))
	}
	elem := t.inner(ListKind)
	w.out = append(w.out, '[')
	for i := range seq.Len() {
		w.comma()
		if bad := w.write(elem, seq.Index(i), depth); bad != nil {
			return bad.at(i)
		}
	}
	w.out = append(w.out, ']')
	return nil
}

func (w *jsonWriter) dict(elem *Type, dict *starlark.Dict, depth int) *valueError {
	w.out = append(w.out, '{')
	for key, value := range dict.Entries() {
		switch key := key.(type) {
		case starlark.String:
			w.key(string(key))
		case starlark.Int:
			if _, clash, _ := dict.Get(starlark.String(key.String())); clash {
				return invalid("the keys %s and %q would be one key in JSON", key, key.String())
			}
			w.key(key.String())
		default:
			return invalid("JSON cannot hold %s as a key", describe(key))
		}
		if bad := w.write(elem, value, depth); bad != nil {
			return bad.under(key)
		}
	}
	w.out = append(w.out, '}')
	return nil
}
