package helpers

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/words"
)

func formatBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: "format", Returns: dsl.Str,
		Doc:     `A value as text, by Python's format specification: [[fill]align][sign][#][0][width][,][.precision][type]. A time takes % codes, as in "%Y-%m-%d".`,
		Example: `format(1234.5, ",.2f")`,
		Params:  []dsl.Param{param("value", nil, "A number, a string or a time."), option("spec", dsl.Str, starlark.String(""), "How to write it.")},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			text, err := formatValue(c.Value("value"), c.String("spec"))
			if err != nil {
				return nil, failed(c, err)
			}
			return starlark.String(text), nil
		},
	}
}

// A spec is a parsed format specification.
type spec struct {
	fill, align, sign, group, verb string
	prefixed                       bool
	width, precision               int // precision is -1 if not given
}

var specSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(.)?([<>^=]))?([-+ ])?(#)?(0)?(\d{0,4})([,_])?(?:\.(\d{1,3}))?([bdoxXeEfFgGs%])?$`)
})

func formatValue(v starlark.Value, text string) (string, error) {
	if t, ok := v.(startime.Time); ok {
		return formatTime(time.Time(t), text)
	}
	m := specSyntax().FindStringSubmatch(text)
	if m == nil {
		return "", fmt.Errorf("%q is not a format\nwrite one like \",.2f\", \"08d\", \">10\" or \".1%%\"", words.Head(text, 60))
	}
	s := spec{fill: cmp.Or(m[1], m[5], " "), align: m[2], sign: strings.Trim(m[3], "-"), prefixed: m[4] != "", group: m[7], verb: m[9]}
	s.width, _ = strconv.Atoi(m[6])
	s.precision, _ = strconv.Atoi(cmp.Or(m[8], "-1"))
	numberAlign := ">"
	if m[5] != "" {
		numberAlign = "="
	}
	wholeVerb := s.verb != "" && strings.Contains("bdoxX", s.verb)
	switch v := v.(type) {
	case starlark.Int:
		s.align = cmp.Or(s.align, numberAlign)
		if s.verb != "" && s.verb != "s" && !wholeVerb {
			return s.float(float64(v.Float())), nil
		} else if s.verb != "s" && s.precision < 0 {
			return s.int(v.BigInt()), nil
		}
	case starlark.Float:
		if s.align = cmp.Or(s.align, numberAlign); s.verb != "s" && !wholeVerb {
			return s.float(float64(v)), nil
		}
	default:
		plain, ok := starlark.AsString(v)
		if !ok {
			plain = v.String()
		}
		if s.precision >= 0 {
			plain = words.Head(plain, s.precision)
		}
		if s.align = cmp.Or(s.align, "<"); (s.verb == "" || s.verb == "s") && m[3]+m[4]+m[7] == "" && s.align != "=" {
			return s.pad("", plain), nil
		}
	}
	return "", fmt.Errorf("%q does not apply to a value of type %s", text, v.Type())
}

func (s spec) int(n *big.Int) string {
	base, every := 10, 3
	if i := strings.Index("boxX", cmp.Or(s.verb, "d")); i >= 0 {
		base, every = [...]int{2, 8, 16, 16}[i], 4
	}
	if n.Sign() < 0 {
		s.sign = "-"
	}
	if s.prefixed && base != 10 {
		s.sign += "0" + s.verb
	}
	digits := new(big.Int).Abs(n).Text(base)
	if s.verb == "X" {
		digits = strings.ToUpper(digits)
	}
	return s.number(digits, "", every)
}

func (s spec) float(f float64) string {
	if math.Signbit(f) && !math.IsNaN(f) {
		s.sign = "-"
	}
	text := s.magnitude(math.Abs(f))
	if s.verb != strings.ToLower(s.verb) {
		text = strings.ToUpper(text)
	}
	rest := strings.TrimLeft(text, "0123456789")
	return s.number(text[:len(text)-len(rest)], rest, 3)
}

func (s spec) magnitude(f float64) string {
	precision := s.precision
	if precision < 0 {
		precision = 6
	}
	switch verb := strings.ToLower(s.verb); {
	case verb == "%":
		s.verb = "f"
		return s.magnitude(f*100) + "%"
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 0):
		return "inf"
	case verb == "e" || verb == "f":
		return strconv.FormatFloat(f, verb[0], precision, 64)
	case verb == "g":
		return general(f, max(precision, 1), max(precision, 1))
	}
	text := general(f, -1, 16)
	if s.precision >= 0 {
		text = general(f, max(precision, 1), max(precision, 1)-1)
	}
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}

// general writes so many significant digits, or the fewest that are exact if
// that is -1, with an exponent below 0.0001 and from 10^limit on.
func general(f float64, digits, limit int) string {
	scientific := strconv.FormatFloat(f, 'e', max(digits-1, -1), 64)
	text, exponent, _ := strings.Cut(scientific, "e")
	if power, _ := strconv.Atoi(exponent); power < -4 || power >= limit {
		exponent = "e" + exponent
	} else if exponent = ""; digits < 0 {
		text = strconv.FormatFloat(f, 'f', -1, 64)
	} else {
		text = strconv.FormatFloat(f, 'f', digits-1-power, 64)
	}
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text + exponent
}

// number groups the digits before the point, and pads the whole.
func (s spec) number(digits, rest string, every int) string {
	if s.group == "" || digits == "" {
		return s.pad(s.sign, digits+rest)
	}
	n := len(digits)
	for s.fill == "0" && s.align == "=" && len(s.sign)+n+(n-1)/every+len(rest) < s.width {
		n++ // padding zeros are grouped too
	}
	digits = strings.Repeat("0", n-len(digits)) + digits
	var out strings.Builder
	for i := range n {
		if i > 0 && (n-i)%every == 0 {
			out.WriteString(s.group)
		}
		out.WriteByte(digits[i])
	}
	return s.pad(s.sign, out.String()+rest)
}

func (s spec) pad(sign, text string) string {
	n := max(0, s.width-len(sign)-utf8.RuneCountInString(text))
	switch s.align {
	case "<":
		return sign + text + strings.Repeat(s.fill, n)
	case "^":
		return strings.Repeat(s.fill, n/2) + sign + text + strings.Repeat(s.fill, n-n/2)
	case "=":
		return sign + strings.Repeat(s.fill, n) + text
	}
	return strings.Repeat(s.fill, n) + sign + text
}
