package dsl_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/agrun/agrun/dsl"
)

func TestNestingWithinTheLimitsWorks(t *testing.T) {
	load(t, `
def count(n):
    return count(n - 1) + 1 if n else 0
def nest(n):
    return [nest(n - 1)] if n else 0
if count(9900) != 9900 or nest(128) != nest(128) or int("9" * 4300) < 0:
    1 // 0
`)
}

func TestNestingPastTheLimitsIsStopped(t *testing.T) {
	for script, want := range map[string]string{
		"def f(n):\n  return f(n - 1) if n else 0\nf(10200)":                           "functions call each other too deeply",
		"def f(x):\n  for i in range(8000000):\n    x = (i, x)\n  return {x: 1}\nf(1)": "tuples are nested too deeply",
		"x = [1 " + strings.Repeat("for a in [1] ", 10001) + "]":                       "more than 10000 parts",
		`int("9" * 4000000)`:                "longer than 4300",
		"x = " + strings.Repeat("(", 1<<20): "nested too deeply",
	} {
		_, err := tryLoad(script)
		failsWith(t, err, want)
	}
}

func TestJSONTakesMemoryInProportion(t *testing.T) {
	must(dsl.Any.FromJSON([]byte("[" + strings.Repeat(`{"x":1},`, 150_000) + "1]")))
	_, err := dsl.Any.FromJSON([]byte("[" + strings.Repeat("{},", 150_000) + "1]"))
	equal(t, errors.Is(err, dsl.ErrTooLarge), true)
}
