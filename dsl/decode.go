package dsl

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
)

var errDamagedValue = errors.New("the stored value is damaged")

// Decode rebuilds a value from what [Encode] wrote. Its containers are new, and
// its strings share enc's memory. Records get their types from p. If p is nil,
// or lacks the type or has changed it, they get a stand-in that has the same
// name and fields, prints, turns to JSON and encodes as before.
func Decode(enc string, p *Program) (starlark.Value, error) {
	d := decoder{rest: enc, program: p}
	v := d.value(0)
	if d.damaged || d.rest != "" {
		return nil, errDamagedValue
	}
	return v, nil
}

// A decoder reads on after damage, giving zeros and None, so only its caller checks.
type decoder struct {
	rest    string
	program *Program
	types   []*Type
	zone    *time.Location // the one last looked up
	damaged bool
}

func (d *decoder) fail() starlark.Value {
	d.damaged, d.rest = true, ""
	return starlark.None
}

func (d *decoder) byte() byte {
	if d.rest == "" {
		d.fail()
		return 0
	}
	b := d.rest[0]
	d.rest = d.rest[1:]
	return b
}

func (d *decoder) uvarint() (n uint64) {
	for shift := 0; shift < 64; shift += 7 {
		b := d.byte()
		n |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
	d.fail()
	return 0
}

func (d *decoder) varint() int64 {
	n := d.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// count reads a number of things that take at least a byte each.
func (d *decoder) count() int {
	n := d.uvarint()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) take(n int) string {
	if n > len(d.rest) {
		d.fail()
		return strings.Repeat("\x00", n)
	}
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) text() string { return d.take(d.count()) }

func (d *decoder) values(n, depth int) []starlark.Value {
	out := make([]starlark.Value, n)
	for i := range out {
		out[i] = d.value(depth + 1)
	}
	return out
}

func (d *decoder) value(depth int) starlark.Value {
	if depth > maxNesting {
		return d.fail()
	}
	switch d.byte() {
	case tagString:
		return starlark.String(d.text())
	case tagInt:
		return starlark.MakeInt64(d.varint())
	case tagNone:
		return starlark.None
	case tagTrue:
		return starlark.True
	case tagFalse:
		return starlark.False
	case tagFloat:
		return starlark.Float(math.Float64frombits(binary.BigEndian.Uint64([]byte(d.take(8)))))
	case tagBytes:
		return starlark.Bytes(d.text())
	case tagBig:
		negative := d.byte() == 0
		n := new(big.Int).SetBytes([]byte(d.text()))
		if negative {
			n.Neg(n)
		}
		return starlark.MakeBigInt(n)
	case tagList:
		return starlark.NewList(d.values(d.count(), depth))
	case tagTuple:
		return starlark.Tuple(d.values(d.count(), depth))
	case tagSet:
		n := d.count()
		set := starlark.NewSet(n)
		for range n {
			if set.Insert(d.value(depth+1)) != nil {
				return d.fail()
			}
		}
		return set
	case tagDict:
		n := d.count()
		dict := starlark.NewDict(n)
		for range n {
			if key := d.value(depth + 1); dict.SetKey(key, d.value(depth+1)) != nil {
				return d.fail()
			}
		}
		return dict
	case tagRecord:
		t := d.recordType(d.text())
		d.types = append(d.types, t)
		return d.record(t, depth)
	case tagRecordRef:
		if i := d.uvarint(); i < uint64(len(d.types)) {
			return d.record(d.types[i], depth)
		}
	case tagRange:
		return d.rangeValue()
	case tagSecret:
		return d.secret(0)
	case tagTime:
		return d.time()
	case tagDuration:
		return startime.Duration(d.varint())
	}
	return d.fail()
}

func (d *decoder) record(t *Type, depth int) starlark.Value {
	values := d.values(len(t.fields), depth)
	if t.sealed {
		starlark.Tuple(values).Freeze()
	}
	return &Record{t, values}
}

func (d *decoder) recordType(header string) *Type {
	h := decoder{rest: header}
	name := h.text()
	known := []*Type{File}
	if d.program != nil {
		known = d.program.records[name]
	}
	for _, t := range known {
		if t.codecHeader() == header {
			return t
		}
	}
	h.take(4)
	var fields []Field
	for h.rest != "" {
		f := Field{Name: h.text(), JSON: h.text()}
		if h.byte() == 1 {
			f.Type = taggedAny
		}
		fields = append(fields, f)
	}
	if h.damaged || name == "" || reservedTypeName(name) && name != File.name {
		d.fail()
	}
	t := NewRecordType(name, fields...)
	t.headerOnce.Do(func() { t.header = header })
	return t
}

func (d *decoder) rangeValue() starlark.Value {
	var args starlark.Tuple
	for arg := range strings.SplitSeq(d.text(), ", ") {
		n, err := strconv.Atoi(arg)
		if err != nil {
			return d.fail()
		}
		args = append(args, starlark.MakeInt(n))
	}
	v, err := starlark.Call(new(starlark.Thread), starlark.Universe["range"], args, nil)
	if err != nil {
		return d.fail()
	}
	return v
}

func (d *decoder) secret(depth int) *Secret {
	s := &Secret{parts: make([]secretPart, d.count())}
	for i := range s.parts {
		part := secretPart{form: SecretForm(d.byte()), text: d.text()}
		if part.form > lastForm || depth > maxNesting {
			d.fail()
			return &Secret{} // one with a bad part could not even be hashed as a key
		} else if part.form > namedForm {
			d.byte() // its tag
			part.inner = d.secret(depth + 1)
			s.depth = max(s.depth, part.inner.depth+1)
		}
		s.parts[i] = part
	}
	return s
}

func (d *decoder) time() starlark.Value {
	t := time.Unix(d.varint(), d.varint())
	offset, name := int(d.varint()), d.text()
	if d.zone == nil || d.zone.String() != name {
		d.zone, _ = time.LoadLocation(name)
	}
	if d.zone != nil && d.zone.String() == name {
		if _, found := t.In(d.zone).Zone(); found == offset {
			return startime.Time(t.In(d.zone))
		}
	}
	// A bare offset, or a zone that this machine does not know as the writer did.
	return startime.Time(t.In(time.FixedZone(name, offset)))
}
