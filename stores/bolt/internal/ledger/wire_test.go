package ledger

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/agrun/agrun/stores/bolt/internal/codec"
)

// fill sets every field, so one that is added to the contract and not to its layout fails here.
func fill(v reflect.Value, r *rand.Rand) {
	if r.IntN(6) == 0 {
		return
	}
	text := func() []byte { return []byte("\x00\xffé text")[:r.IntN(9)] }
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMicro(r.Int64N(1<<55) - 1<<54).UTC()))
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes(text())
	case v.Kind() == reflect.String:
		v.SetString(string(text()))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(r.Uint64()) >> r.IntN(64))
	case v.CanUint():
		v.SetUint(r.Uint64() >> r.IntN(64))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), r)
	case v.Kind() == reflect.Slice:
		n := 1 + r.IntN(2)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(v.Index(i), r)
		}
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), r)
		}
	}
}

func roundTrips[T any](t *testing.T, code func(*codec.Coder, *T)) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		var want T
		fill(reflect.ValueOf(&want).Elem(), r)
		b := encode(&want, code)
		if got := decode(b, code); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d:\n got %+v\nwant %+v", seed, got, want)
		}
		short := codec.Reader(b[:r.IntN(len(b))])
		if code(&short, new(T)); short.Err() == nil {
			t.Fatalf("seed %d: a part passed for the whole", seed)
		}
	}
}

func TestRequestsRoundTrip(t *testing.T) {
	roundTrips(t, func(c *codec.Coder, q *Request) { q.Code(c) })
}

func TestAnswersRoundTrip(t *testing.T) {
	roundTrips(t, func(c *codec.Coder, a *Answer) { a.Code(c) })
}
