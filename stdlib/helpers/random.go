package helpers

import (
	cryptorand "crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"

	"github.com/google/uuid"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

func randomBuiltins() []*dsl.Builtin {
	items := param("items", dsl.ListOf(dsl.Any), "A list.")
	id := func(name, doc string, produce func(*dsl.Call) uuid.UUID) *dsl.Builtin {
		return &dsl.Builtin{Name: name, Kind: dsl.Read, Returns: dsl.Str, Doc: doc, Example: name + "()", Fn: func(c *dsl.Call) (starlark.Value, error) {
			return recorded(c, func() starlark.Value { return starlark.String(produce(c).String()) })
		}}
	}
	v4 := func(*dsl.Call) uuid.UUID { return uuid.New() }
	return []*dsl.Builtin{
		id("uuid", "A random UUID, the same again on replay. It is short for uuid.v4().", v4),
		id("uuid.v4", "A random UUID, the same again on replay.", v4),
		id("uuid.v7", "A UUID that sorts by the millisecond it was made in, the same again on replay.", timeOrdered),
		{
			Name: "random.random", Kind: dsl.Read,
			Doc: "A float from 0 up to but not including 1, the same again on replay.", Example: "random.random() < 0.1",
			Fn: seeded(func(_ *dsl.Call, source *rand.ChaCha8) (starlark.Value, error) {
				return starlark.Float(rand.New(source).Float64()), nil
			}),
		}, {
			Name: "random.uniform", Kind: dsl.Read,
			Doc: "A float between two numbers.", Example: "random.uniform(0.5, 1.5)",
			Params: []dsl.Param{param("low", dsl.Float, "One end."), param("high", dsl.Float, "The other.")},
			Fn: seeded(func(c *dsl.Call, source *rand.ChaCha8) (starlark.Value, error) {
				return starlark.Float(c.Float("low") + (c.Float("high")-c.Float("low"))*rand.New(source).Float64()), nil
			}),
		}, {
			Name: "random.randint", Kind: dsl.Read, Fn: seeded(randomInt),
			Doc: "An int from low to high, both included.", Example: "random.randint(1, 6)",
			Params: []dsl.Param{param("low", dsl.Int, "The least."), param("high", dsl.Int, "The greatest.")},
		}, {
			Name: "random.choice", Kind: dsl.Read,
			Doc: "One of the items.", Example: `random.choice(["a", "b"])`,
			Params: []dsl.Param{items},
			Fn: seeded(func(c *dsl.Call, source *rand.ChaCha8) (starlark.Value, error) {
				list := c.Value("items").(*starlark.List)
				if list.Len() == 0 {
					return nil, errors.New("random.choice: the list is empty")
				}
				return list.Index(rand.New(source).IntN(list.Len())), nil
			}),
		}, {
			Name: "random.sample", Kind: dsl.Read, Fn: seeded(sample),
			Doc: "A new list of so many of the items, none twice, in random order.", Example: "random.sample(tickets, 10)",
			Params: []dsl.Param{items, option("count", dsl.Int, nil, "How many. The default is all, which shuffles.")},
		}, {
			Name: "random.shuffle", Kind: dsl.Read, Fn: seeded(shuffle),
			Doc: "Puts a list in random order, and returns it.", Example: "random.shuffle(options)",
			Params: []dsl.Param{items},
		},
	}
}

// timeOrdered makes a version 7 UUID from the engine's clock.
func timeOrdered(c *dsl.Call) uuid.UUID {
	id := uuid.New()
	copy(id[:6], binary.BigEndian.AppendUint64(nil, uint64(clock(c).UnixMilli()))[2:])
	id[6] = id[6]&0x0f | 0x70
	return id
}

// seeded runs fn on a generator whose seed is journalled, so that the entry is
// small however much is drawn.
func seeded(fn func(*dsl.Call, *rand.ChaCha8) (starlark.Value, error)) func(*dsl.Call) (starlark.Value, error) {
	return func(c *dsl.Call) (starlark.Value, error) {
		var seed [32]byte
		v, err := recorded(c, func() starlark.Value {
			_, _ = cryptorand.Read(seed[:]) // documented never to fail
			return starlark.Bytes(seed[:])
		})
		if err != nil {
			return nil, err
		}
		stored, _ := v.(starlark.Bytes)
		copy(seed[:], stored)
		return fn(c, rand.NewChaCha8(seed))
	}
}

func randomInt(c *dsl.Call, source *rand.ChaCha8) (starlark.Value, error) {
	low, high := c.Value("low").(starlark.Int), c.Value("high").(starlark.Int)
	span := high.Sub(low).Add(starlark.MakeInt(1)).BigInt()
	if span.Sign() <= 0 {
		return nil, fmt.Errorf("random.randint: low %s is above high %s", low, high)
	}
	// Sixteen spare bytes put the bias of the remainder below 2^-128.
	draw := make([]byte, len(span.Bytes())+16)
	_, _ = source.Read(draw) // never fails
	n := new(big.Int).SetBytes(draw)
	return low.Add(starlark.MakeBigInt(n.Mod(n, span))), nil
}

func sample(c *dsl.Call, source *rand.ChaCha8) (starlark.Value, error) {
	list := c.Value("items").(*starlark.List)
	count := list.Len()
	if c.Has("count") {
		count = c.Int("count")
	}
	if count < 0 || count > list.Len() {
		return nil, c.Errorf("count", "want 0 to %d, got %d", list.Len(), count)
	}
	chosen := make([]starlark.Value, count)
	for i, j := range rand.New(source).Perm(list.Len())[:count] {
		chosen[i] = list.Index(j)
	}
	return starlark.NewList(chosen), nil
}

func shuffle(c *dsl.Call, source *rand.ChaCha8) (starlark.Value, error) {
	shuffled, err := sample(c, source)
	if err != nil {
		return nil, err
	}
	list := c.Value("items").(*starlark.List)
	for i := range list.Len() {
		if err := list.SetIndex(i, shuffled.(*starlark.List).Index(i)); err != nil {
			return nil, failed(c, err)
		}
	}
	return list, nil
}
