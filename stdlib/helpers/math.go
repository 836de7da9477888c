package helpers

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/agrun/agrun/dsl"
)

func mathBuiltins() []*dsl.Builtin {
	number := dsl.OneOf(dsl.Int, dsl.Float)
	x, y := []dsl.Param{param("x", number, "A number.")}, param("y", number, "A number.")
	unary := func(name, doc string, f func(float64) float64) *dsl.Builtin {
		return &dsl.Builtin{Name: "math." + name, Doc: doc, Example: "math." + name + "(0.5)", Params: x, Fn: func(c *dsl.Call) (starlark.Value, error) {
			return finite(c, f(c.Float("x")))
		}}
	}
	binary := func(name, doc string, f func(x, y float64) float64) *dsl.Builtin {
		return &dsl.Builtin{Name: "math." + name, Doc: doc, Example: "math." + name + "(3, 4)", Params: []dsl.Param{x[0], y}, Fn: func(c *dsl.Call) (starlark.Value, error) {
			return finite(c, f(c.Float("x"), c.Float("y")))
		}}
	}
	whole := func(name, doc string, f func(float64) float64) *dsl.Builtin {
		return &dsl.Builtin{Name: "math." + name, Doc: doc, Example: "math." + name + "(2.5)", Params: x, Fn: func(c *dsl.Call) (starlark.Value, error) {
			return toInt(c, c.Value("x"), f)
		}}
	}
	test := func(name, doc string, f func(float64) bool) *dsl.Builtin {
		return &dsl.Builtin{Name: "math." + name, Doc: doc, Example: "math." + name + "(0.5)", Params: x, Fn: func(c *dsl.Call) (starlark.Value, error) {
			return starlark.Bool(f(c.Float("x"))), nil
		}}
	}
	constant := func(name, doc string, f float64) *dsl.Builtin {
		return &dsl.Builtin{Name: "math." + name, Doc: doc, Example: "math." + name, Value: starlark.Float(f)}
	}
	return []*dsl.Builtin{
		whole("ceil", "The least int that is not below x.", math.Ceil),
		whole("floor", "The greatest int that is not above x.", math.Floor),
		binary("pow", "x to the power y, as a float.", math.Pow),
		unary("sqrt", "The square root.", math.Sqrt),
		unary("exp", "e to the power x.", math.Exp),
		{
			Name: "math.log", Doc: "The logarithm.", Example: "math.log(8, 2)",
			Params: []dsl.Param{x[0], option("base", number, starlark.Float(math.E), "The base.")},
			Fn: func(c *dsl.Call) (starlark.Value, error) {
				return finite(c, math.Log(c.Float("x"))/math.Log(c.Float("base")))
			},
		},
		unary("log2", "The logarithm to base 2.", math.Log2),
		unary("log10", "The logarithm to base 10.", math.Log10),
		unary("fabs", "The absolute value, as a float.", math.Abs),
		unary("sin", "The sine of x radians.", math.Sin),
		unary("cos", "The cosine of x radians.", math.Cos),
		unary("tan", "The tangent of x radians.", math.Tan),
		unary("asin", "The arc sine, in radians.", math.Asin),
		unary("acos", "The arc cosine, in radians.", math.Acos),
		unary("atan", "The arc tangent, in radians.", math.Atan),
		binary("atan2", "The arc tangent of x / y, in the right quadrant.", math.Atan2),
		unary("tanh", "The hyperbolic tangent.", math.Tanh),
		binary("hypot", "The distance from the origin to (x, y).", math.Hypot),
		unary("radians", "Degrees as radians.", func(x float64) float64 { return x * math.Pi / 180 }),
		unary("degrees", "Radians as degrees.", func(x float64) float64 { return x * 180 / math.Pi }),
		test("isnan", "Whether x is not a number.", math.IsNaN),
		test("isinf", "Whether x is infinite.", func(x float64) bool { return math.IsInf(x, 0) }),
		constant("pi", "3.14159...", math.Pi),
		constant("e", "2.71828...", math.E),
		constant("inf", "Infinity.", math.Inf(1)),
		{
			Name: "sum", Fn: sum,
			Doc:     "The items added to start, in order.",
			Example: `sum([line.cents for line in order.lines])`,
			Params:  []dsl.Param{param("items", dsl.ListOf(dsl.Any), "Numbers, durations or lists."), option("start", nil, starlark.MakeInt(0), "What they are added to.")},
		}, {
			Name: "round", Fn: round,
			Doc:     "The nearest int, or the nearest number with so many decimals. A tie goes to the even digit, as in Python.",
			Example: `round(2.675, 1)`,
			Params:  []dsl.Param{x[0], option("digits", dsl.Int, nil, "Decimals to keep; below zero for tens, hundreds and so on.")},
		},
	}
}

// finite refuses a result that is no number, which would spread silently.
func finite(c *dsl.Call, f float64) (starlark.Value, error) {
	if x := c.Float("x"); (math.IsNaN(f) || math.IsInf(f, 0)) && !math.IsNaN(x) && !math.IsInf(x, 0) {
		return nil, fmt.Errorf("%s has no finite result for %s", c.Name(), c.Value("x"))
	}
	return starlark.Float(f), nil
}

func toInt(c *dsl.Call, v starlark.Value, f func(float64) float64) (starlark.Value, error) {
	if x, ok := v.(starlark.Float); ok {
		v = starlark.Float(f(float64(x)))
	}
	i, err := starlark.NumberToInt(v)
	if err != nil {
		return nil, failed(c, err)
	}
	return i, nil
}

func sum(c *dsl.Call) (starlark.Value, error) {
	total, items := c.Value("start"), c.Value("items").(*starlark.List)
	var joined []starlark.Value // adding lists one by one would take quadratic time
	_, joining := total.(*starlark.List)
	for i := range items.Len() {
		item := items.Index(i)
		if list, ok := item.(*starlark.List); ok && joining {
			joined = append(joined, slices.Collect(list.Elements())...)
			continue
		}
		if b, ok := item.(starlark.Bool); ok {
			item = starlark.MakeInt(0)
			if b {
				item = starlark.MakeInt(1)
			}
		}
		next, err := starlark.Binary(syntax.PLUS, total, item)
		if err != nil {
			return nil, fmt.Errorf("sum: items[%d]: cannot add %s to %s", i, item.Type(), total.Type())
		}
		total = next
	}
	if joining {
		return starlark.Binary(syntax.PLUS, total, starlark.NewList(joined))
	}
	return total, nil
}

func round(c *dsl.Call) (starlark.Value, error) {
	if !c.Has("digits") {
		return toInt(c, c.Value("x"), math.RoundToEven)
	}
	digits := max(-400, min(c.Int("digits"), 400)) // past any float's range
	if i, ok := c.Value("x").(starlark.Int); ok {
		return starlark.MakeBigInt(roundExact(new(big.Rat).SetInt(i.BigInt()), digits).Num()), nil
	}
	exact := new(big.Rat).SetFloat64(c.Float("x"))
	if exact == nil {
		return c.Value("x"), nil
	}
	f, _ := roundExact(exact, digits).Float64()
	return starlark.Float(math.Copysign(f, c.Float("x"))), nil
}

func roundExact(x *big.Rat, digits int) *big.Rat {
	scale, _ := new(big.Rat).SetString(fmt.Sprintf("1e%d", digits))
	x.Mul(x, scale)
	floor, rest := new(big.Int).DivMod(x.Num(), x.Denom(), new(big.Int))
	if half := rest.Lsh(rest, 1).Cmp(x.Denom()); half > 0 || half == 0 && floor.Bit(0) == 1 {
		floor.Add(floor, big.NewInt(1))
	}
	return x.Quo(x.SetInt(floor), scale)
}
