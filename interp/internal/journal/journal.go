// Package journal defines what the engine stores about a run, and its encoding.
//
// Everything is CBOR with small integer keys, so a later release can add a field
// and still read what an earlier one wrote. A key's number, and a constant's
// value, never change meaning. Scripts' values stand in it as dsl.Encode wrote them.
package journal

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Version is the format that this package writes, and the newest that it reads.
const Version = 1

// The keys of a run's records. Mail has stores.MailPrefix.
const (
	SpecKey        = "s" // the Spec
	FrontierPrefix = "f" // + address: an Entry that unfinished work still needs
	HistoryPrefix  = "h" // + commit and part: a list of Events, never rewritten
	BlobPrefix     = "b" // + number: a large value, stored once
)

// HistoryKey names one part of the history that a commit appends.
func HistoryKey(seq uint64, part int) string {
	b := binary.BigEndian.AppendUint64([]byte(HistoryPrefix), seq)
	return string(binary.BigEndian.AppendUint32(b, uint32(part)))
}

// InputBlob is the number of the large value that is the Spec's Input, and has no record of its own.
const InputBlob = 1<<64 - 1

// BlobKey names a large value.
func BlobKey(n uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte(BlobPrefix), n))
}

var modes = sync.OnceValues(func() (cbor.EncMode, cbor.DecMode) {
	// Strings hold any bytes, so they are not written as CBOR text.
	enc, err := cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	if err != nil {
		panic(err)
	}
	dec, err := cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed,
		MaxNestedLevels:    1024,
		MaxArrayElements:   math.MaxInt32,
		MaxMapPairs:        math.MaxInt32,
	}.DecMode()
	if err != nil {
		panic(err)
	}
	return enc, dec
})

// Marshal encodes one of this package's types, which cannot fail.
func Marshal(v any) []byte {
	enc, _ := modes()
	b, err := enc.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}

// Unmarshal decodes what Marshal wrote.
func Unmarshal[T any](b []byte) (*T, error) {
	_, dec := modes()
	v := new(T)
	if err := dec.Unmarshal(b, v); err != nil {
		return nil, fmt.Errorf("a stored record is damaged: %w", err)
	}
	return v, nil
}
