package dsl

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
)

// settingLike reads a setting as a bool or a number where its default is one, since
// as text "false" would be true and twice "5" would be "55". A blank one takes that default.
func settingLike(name, text string, fallback starlark.Value) (starlark.Value, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	var want string
	switch fallback.(type) {
	case starlark.Bool:
		switch want = "true or false"; word {
		case "true", "yes", "on", "1":
			return starlark.True, nil
		case "false", "no", "off", "0":
			return starlark.False, nil
		}
	case starlark.Int, starlark.Float:
		want = "a number"
		if n, err := strconv.ParseInt(word, 10, 64); err == nil && fallback.Type() == "int" {
			return starlark.MakeInt64(n), nil
		}
		if x, err := strconv.ParseFloat(word, 64); err == nil && !math.IsNaN(x) && !math.IsInf(x, 0) {
			return starlark.Float(x), nil
		}
	default:
		return starlark.String(text), nil
	}
	if word == "" {
		return fallback, nil
	}
	return nil, fmt.Errorf("env: %s must be %s, like its default, but is %q\nchange the setting; to have it as text, put the default in quotes", name, want, shorten(text))
}
