package dsl

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"go.starlark.net/starlark"
)

// Money is an amount in billionths of a US dollar.
type Money int64

// Dollar is one US dollar.
const Dollar Money = 1e9

// String gives the exact amount with at least two decimals: "$0.0042", "$3.00".
func (m Money) String() string {
	digits, negative := strings.CutPrefix(m.decimal(2), "-")
	if negative {
		return "-$" + digits
	}
	return "$" + digits
}

// MarshalJSON gives the exact amount as a number of dollars.
func (m Money) MarshalJSON() ([]byte, error) { return []byte(m.decimal(0)), nil }

// UnmarshalJSON reads a number of dollars.
func (m *Money) UnmarshalJSON(data []byte) (err error) {
	if string(data) != "null" {
		*m, err = parseDollars(string(data))
	}
	return err
}

func (m Money) decimal(places int) string {
	s := big.NewRat(int64(m), int64(Dollar)).FloatString(9)
	keep := len(s) - 9 + places
	return strings.TrimSuffix(s[:keep]+strings.TrimRight(s[keep:], "0"), ".")
}

// ParseMoney reads a number of dollars that is not negative. A float counts as
// the decimal that it prints as, rounded to a billionth.
func ParseMoney(v starlark.Value) (Money, error) {
	switch v.(type) {
	case starlark.Int, starlark.Float:
		m, err := parseDollars(v.String())
		if err == nil && m < 0 {
			return 0, fmt.Errorf("want dollars that are not negative, got %s", v)
		}
		return m, err
	}
	return 0, fmt.Errorf("want a number of dollars, like 0.25, got %s", describe(v))
}

func parseDollars(text string) (Money, error) {
	// ParseFloat comes first because it refuses a huge exponent without expanding it.
	if f, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(f) <= 9e9 {
		if f == 0 {
			return 0, nil
		}
		if r, ok := new(big.Rat).SetString(text); ok {
			n, err := strconv.ParseInt(strings.Replace(r.FloatString(9), ".", "", 1), 10, 64)
			return Money(n), err
		}
	}
	return 0, fmt.Errorf("want at most 9 billion dollars, got %s", shorten(text))
}

// ParseDuration reads a duration that is not negative, such as "250ms", "30s",
// "1h30m" or "7d". A day is 24 hours.
func ParseDuration(s string) (time.Duration, error) {
	if d, ok := parseDuration(s); ok {
		return d, nil
	}
	return 0, fmt.Errorf(`want a duration like "250ms", "30s", "5m", "72h" or "7d", got %q`, shorten(s))
}

func parseDuration(s string) (time.Duration, bool) {
	days, rest, found := strings.Cut(s, "d")
	if !found {
		d, err := time.ParseDuration(s)
		return d, err == nil && d >= 0
	}
	d, err := time.ParseDuration(days + "h")
	if err != nil || strings.Trim(days, "0123456789.") != "" || d > math.MaxInt64/24 {
		return 0, false
	}
	if rest == "" {
		return 24 * d, true
	}
	more, err := time.ParseDuration(rest)
	return 24*d + more, err == nil && more >= 0 && 24*d+more >= 0
}
