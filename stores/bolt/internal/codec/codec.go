// Package codec packs values into bytes. One function describes a type for both
// directions, so that they cannot drift apart. Unlike gob it tells a nil slice
// from an empty one, which the store contract depends on.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"
)

// A Coder writes the values that it is shown, or fills them in. Writing never
// changes a value, and a value that is read shares no memory with the input.
type Coder struct {
	buf     []byte
	reading bool
	bad     bool
}

// Writer returns a Coder that appends to buf.
func Writer(buf []byte) Coder { return Coder{buf: buf} }

// Reader returns a Coder that fills zero values from buf.
func Reader(buf []byte) Coder { return Coder{buf: buf, reading: true} }

// Written returns all that a writer holds.
func (c *Coder) Written() []byte { return c.buf }

// Err reports whether a reader's input was anything but the values asked of it.
func (c *Coder) Err() error {
	if c.bad || len(c.buf) > 0 {
		return errors.New("malformed data")
	}
	return nil
}

func (c *Coder) number(v uint64) uint64 {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, v)
		return v
	}
	v, n := binary.Uvarint(c.buf)
	if n <= 0 {
		c.bad, c.buf = true, nil
		return 0
	}
	c.buf = c.buf[n:]
	return v
}

func (c *Coder) take(n uint64) []byte {
	if n > uint64(len(c.buf)) {
		c.bad, c.buf = true, nil
		return nil
	}
	b := c.buf[:n]
	c.buf = c.buf[n:]
	return b
}

// Int codes any integer. Negative ones take ten bytes.
func Int[T ~int | ~int64 | ~uint8 | ~uint64](c *Coder, p *T) {
	if v := c.number(uint64(*p)); c.reading {
		*p = T(v)
	}
}

// String codes a string.
func String[T ~string](c *Coder, p *T) {
	if n := c.number(uint64(len(*p))); c.reading {
		*p = T(c.take(n))
	} else {
		c.buf = append(c.buf, *p...)
	}
}

// Bool codes a bool.
func Bool(c *Coder, p *bool) {
	var v uint64
	if *p {
		v = 1
	}
	if v = c.number(v); c.reading {
		*p = v != 0
	}
}

// Bytes codes a slice that may be nil.
func Bytes(c *Coder, p *[]byte) {
	present := *p != nil
	if Bool(c, &present); !present {
		return
	}
	if n := c.number(uint64(len(*p))); c.reading {
		*p = bytes.Clone(c.take(n))
	} else {
		c.buf = append(c.buf, *p...)
	}
}

// Time codes a time to the microsecond, and reads it as UTC.
func Time(c *Coder, p *time.Time) {
	present := !p.IsZero()
	if Bool(c, &present); !present {
		return
	}
	if v := c.number(uint64(p.UnixMicro())); c.reading {
		*p = time.UnixMicro(int64(v)).UTC()
	}
}

// Optional codes a pointer that may be nil.
func Optional[T any](c *Coder, p **T, code func(*Coder, *T)) {
	present := *p != nil
	if Bool(c, &present); !present {
		return
	}
	if c.reading {
		*p = new(T)
	}
	code(c, *p)
}

// List codes a slice. An empty one is read as nil.
func List[T any](c *Coder, p *[]T, code func(*Coder, *T)) {
	n := c.number(uint64(len(*p)))
	for i := uint64(0); i < n && !c.bad; i++ {
		if c.reading {
			*p = append(*p, *new(T))
		}
		code(c, &(*p)[i])
	}
}
