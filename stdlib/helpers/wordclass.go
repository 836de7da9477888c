package helpers

import "strings"

// unicodeWords rewrites \w and \W to know the letters and digits of every script,
// as Python's do. RE2's own would take "café" for "caf" and a separator.
func unicodeWords(pattern string) string {
	const (
		word  = `\pL\pM\pN\p{Pc}`
		other = `\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\pS\pZ\pC`
	)
	var out strings.Builder
	inClass := false
	for rest := pattern; rest != ""; {
		n := 1 // how much of rest is copied as it is
		switch {
		case strings.HasPrefix(rest, `\w`), strings.HasPrefix(rest, `\W`):
			class := word
			if rest[1] == 'W' {
				class = other
			}
			if !inClass {
				class = "[" + class + "]"
			}
			out.WriteString(class)
			rest = rest[2:]
			continue
		case strings.HasPrefix(rest, `\Q`):
			quoted, _, _ := strings.Cut(rest, `\E`)
			n = len(quoted)
		case rest[0] == '\\':
			n = min(2, len(rest))
		case inClass && strings.HasPrefix(rest, "[:"):
			n = max(1, strings.Index(rest, ":]")+2)
		case inClass:
			inClass = rest[0] != ']'
		case rest[0] == '[': // a ] that comes first in a class is a member of it
			inClass, n = true, len(rest)-len(strings.TrimPrefix(strings.TrimPrefix(rest[1:], "^"), "]"))
		}
		out.WriteString(rest[:n])
		rest = rest[n:]
	}
	return out.String()
}
