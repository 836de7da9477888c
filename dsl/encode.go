package dsl

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"
	"unsafe"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
)

// An encoded value is a tag and what the tag calls for. A count or length is an
// unsigned varint, and a text is a length and that many bytes.
const (
	tagNone      = 'N'
	tagTrue      = 'T'
	tagFalse     = 'F'
	tagInt       = 'i' // signed varint
	tagBig       = 'I' // sign byte, text of the magnitude
	tagFloat     = 'f' // IEEE 754 bits, big-endian
	tagString    = 's' // text
	tagBytes     = 'b' // text
	tagList      = 'l' // count, values
	tagTuple     = 't' // count, values
	tagSet       = 'e' // count, values
	tagDict      = 'd' // count, keys and values in turn
	tagRange     = 'g' // text of its arguments
	tagRecord    = 'R' // text of the type's header, the fields
	tagRecordRef = 'r' // index of an earlier header, the fields
	tagSecret    = 'x' // count, parts
	tagTime      = 'm' // seconds, nanoseconds, zone offset, text of the location
	tagDuration  = 'u' // nanoseconds
)

// maxEncoded stops a value whose shared parts would expand without end.
const maxEncoded = 256 << 20

func tooLong(limit int) *valueError {
	return &valueError{message: fmt.Sprintf("the value is larger than %d bytes", limit), tooLarge: true}
}

// Encode returns the exact stored form of v. Equal values of the same types and
// order give equal text, in any process. Strings and bytes stand in it as they
// are, and a secret only by name. What is not data is an error that names its path.
func Encode(v starlark.Value) (string, error) { return EncodeLimit(v, maxEncoded) }

// EncodeLimit is Encode with a bound on the result's size. Past the bound it
// stops early, with an error that wraps [ErrTooLarge].
func EncodeLimit(v starlark.Value, limit int) (string, error) {
	switch v {
	case starlark.None:
		return string(tagNone), nil
	case starlark.True:
		return string(tagTrue), nil
	case starlark.False:
		return string(tagFalse), nil
	}
	e := encoder{out: make([]byte, 0, sizeHint(v)), limit: limit}
	bad := e.value(v, 0)
	if len(e.out) > limit {
		bad = tooLong(limit)
	}
	if bad != nil {
		return "", bad
	}
	return unsafe.String(unsafe.SliceData(e.out), len(e.out)), nil // nothing else holds e.out
}

func sizeHint(v starlark.Value) int {
	switch v := v.(type) {
	case starlark.String:
		return len(v) + 6
	case starlark.Int, starlark.Float:
		return 16
	case *starlark.List:
		return 64 + 4*v.Len()
	}
	return 128
}

type encoder struct {
	out     []byte
	limit   int
	headers []string
}

func (e *encoder) count(tag byte, n int) { e.out = binary.AppendUvarint(append(e.out, tag), uint64(n)) }

func (e *encoder) text(tag byte, s string) {
	e.count(tag, len(s))
	e.out = append(e.out, s...)
}

func appendText(out []byte, s string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(s))), s...)
}

func (e *encoder) value(v starlark.Value, depth int) *valueError {
	if len(e.out) > e.limit {
		return tooLong(e.limit)
	}
	switch v := v.(type) {
	case starlark.String:
		e.text(tagString, string(v))
	case starlark.Int:
		if n, ok := v.Int64(); ok {
			e.out = binary.AppendVarint(append(e.out, tagInt), n)
		} else {
			e.out = appendText(append(e.out, tagBig, byte(v.Sign()+1)), string(v.BigInt().Bytes()))
		}
	case nil, starlark.NoneType:
		e.out = append(e.out, tagNone)
	case starlark.Bool:
		if v {
			e.out = append(e.out, tagTrue)
		} else {
			e.out = append(e.out, tagFalse)
		}
	case starlark.Float:
		e.out = binary.BigEndian.AppendUint64(append(e.out, tagFloat), math.Float64bits(float64(v)))
	case starlark.Bytes:
		e.text(tagBytes, string(v))
	case *starlark.List, starlark.Tuple, *starlark.Dict, *starlark.Set, *Record:
		if depth >= maxNesting {
			return tooDeep()
		}
		return e.container(v, depth+1)
	case *Secret:
		e.secret(v)
	case startime.Time:
		t := time.Time(v)
		_, offset := t.Zone()
		e.out = append(e.out, tagTime)
		for _, n := range []int64{t.Unix(), int64(t.Nanosecond()), int64(offset)} {
			e.out = binary.AppendVarint(e.out, n)
		}
		e.out = appendText(e.out, t.Location().String())
	case startime.Duration:
		e.out = binary.AppendVarint(append(e.out, tagDuration), int64(v))
	default:
		return e.other(v)
	}
	return nil
}

func (e *encoder) other(v starlark.Value) *valueError {
	if v.Type() == "range" {
		e.text(tagRange, strings.Trim(v.String(), "range()"))
		return nil
	}
	if _, ok := v.(starlark.Iterable); ok {
		return invalid("%s cannot be stored; turn it into a list with list(...)", describe(v))
	}
	return invalid("%s cannot be stored; only data can pass between steps", describe(v))
}

func (e *encoder) container(v starlark.Value, depth int) *valueError {
	switch v := v.(type) {
	case *starlark.List:
		e.count(tagList, v.Len())
		for i := range v.Len() {
			if bad := e.value(v.Index(i), depth); bad != nil {
				return bad.at(i)
			}
		}
	case starlark.Tuple:
		return e.elements(tagTuple, v, depth)
	case *starlark.Set:
		return e.elements(tagSet, slices.Collect(v.Elements()), depth)
	case *starlark.Dict:
		return e.dict(v, depth)
	case *Record:
		header := v.typ.codecHeader()
		if i := slices.Index(e.headers, header); i >= 0 {
			e.count(tagRecordRef, i)
		} else {
			e.text(tagRecord, header)
			e.headers = append(e.headers, header)
		}
		for i, field := range v.values {
			if bad := e.value(field, depth); bad != nil {
				return bad.in(v.typ.fields[i].Name)
			}
		}
	}
	return nil
}

func (e *encoder) elements(tag byte, elems []starlark.Value, depth int) *valueError {
	e.count(tag, len(elems))
	for i, elem := range elems {
		if bad := e.value(elem, depth); bad != nil {
			return bad.at(i)
		}
	}
	return nil
}

func (e *encoder) dict(dict *starlark.Dict, depth int) *valueError {
	e.count(tagDict, dict.Len())
	for key, value := range dict.Entries() {
		bad := e.value(key, depth)
		if bad == nil {
			bad = e.value(value, depth)
		}
		if bad != nil {
			return bad.under(key)
		}
	}
	return nil
}

func (e *encoder) secret(s *Secret) {
	e.count(tagSecret, len(s.parts))
	for _, part := range s.parts {
		e.text(byte(part.form), part.text)
		if part.inner != nil {
			e.secret(part.inner)
		}
	}
}

// codecHeader returns what the codec writes of a record type: its name, a
// checksum of its fields' types, and each field's name, JSON key, and whether
// records in it carry "_type". That is enough to print a record without the program.
func (t *Type) codecHeader() string {
	t.headerOnce.Do(func() {
		var sum uint32
		var fields []byte
		for _, f := range t.fields {
			sum = crc32.Update(sum, crc32.IEEETable, []byte(f.Type.String()+";"))
			key, tagged := f.JSON, byte(0)
			if key == f.Name {
				key = ""
			}
			if f.Type.find(func(t *Type) bool { return t.kind == OneOfKind }) != nil {
				tagged = 1
			}
			fields = append(appendText(appendText(fields, f.Name), key), tagged)
		}
		t.header = string(append(binary.BigEndian.AppendUint32(appendText(nil, t.name), sum), fields...))
	})
	return t.header
}
