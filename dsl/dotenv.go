package dsl

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode"

	"go.starlark.net/syntax"

	"github.com/agrun/agrun/internal/starfile"
)

// readDotenv reads .env beside the entry file, if there is one.
func (l *loader) readDotenv() {
	p := l.program
	name := path.Join(path.Dir(p.entry), ".env")
	if info, err := fs.Stat(p.fsys, name); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return // a folder of that name is a Python environment
	}
	text, err := readText(p.fsys, name)
	if err != nil {
		l.report(syntax.Position{}, "%v", err)
		return
	}
	p.environment.dotenv = map[string]string{}
	r := dotenvReader{env: p.environment, rest: text, room: starfile.MaxFile}
	for r.rest != "" {
		start := len(text) - len(r.rest)
		if err := r.line(); err != nil {
			l.report(syntax.MakePosition(&name, int32(strings.Count(text[:start], "\n")+1), 1), "%v", err)
			return
		}
	}
}

// A dotenvReader reads settings into an environment. A value is most often a password,
// so none of its characters is dropped or expanded on a guess, and no error quotes it.
type dotenvReader struct {
	env  *environment
	rest string
	room int // for what ${NAME} adds
}

const dotenvSpace = " \t\u00a0"

var errNotASetting = errors.New("this line is not a setting\nwrite NAME=value, close every quote, and start a comment with #")

// line reads a blank line, a comment or a setting, which may span lines inside quotes.
func (r *dotenvReader) line() (err error) {
	r.rest = strings.TrimLeft(r.rest, dotenvSpace+"\ufeff") // each of two joined files may have a mark
	line, below, _ := strings.Cut(r.rest, "\n")
	if line == "" || line[0] == '#' {
		r.rest = below
		return nil
	}
	at := strings.IndexAny(line, "=:")
	words := strings.Fields(line[:max(at, 0)])
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if len(words) != 1 || !isSettingName(words[0]) {
		return errNotASetting
	}
	value := strings.TrimLeft(line[at+1:], dotenvSpace)
	if strings.IndexAny(value, `"'`) == 0 {
		r.rest = r.rest[len(line)-len(value):]
		value, err = r.quoted()
	} else {
		r.rest = below
		value, err = r.bare(line[at+1:])
	}
	r.env.dotenv[words[0]] = value
	return err
}

// bare reads a value without quotes. A # begins a comment only after a space.
func (r *dotenvReader) bare(text string) (string, error) {
	for _, space := range dotenvSpace {
		text, _, _ = strings.Cut(text, string(space)+"#")
	}
	text = strings.Trim(text, dotenvSpace)
	if strings.IndexAny(text, "“”„‘’") == 0 {
		return "", errors.New("this value begins with a curly quote\ntype straight ones around it: \" or '")
	}
	return r.expand(text, false)
}

// quoted reads the value that r.rest begins with, and the rest of its last line.
func (r *dotenvReader) quoted() (string, error) {
	quote, text := r.rest[0], r.rest[1:]
	// The backslashes of "C:\new\temp" are not escapes, as those of "C:\\new" are.
	windowsPath := len(text) > 3 && text[1:3] == `:\` && unicode.IsLetter(rune(text[0])) && !strings.Contains(`\$"`, text[3:4])
	escapes := quote == '"' && !windowsPath
	end := 0
	for ; end < len(text) && text[end] != quote; end++ {
		if escapes && text[end] == '\\' {
			end++
		}
	}
	if end >= len(text) {
		return "", errors.New("this value's quote is never closed\nend the value with the quote that it begins with")
	}
	after, below, _ := strings.Cut(text[end+1:], "\n")
	if after = strings.TrimLeft(after, dotenvSpace); after != "" && after[0] != '#' {
		return "", errors.New("more text follows this value's closing quote\nclose each quote on its own line, and write a quote inside double quotes as \\\"")
	}
	if r.rest = below; quote == '\'' {
		return text[:end], nil
	}
	return r.expand(text[:end], escapes)
}

// expand replaces ${NAME} and ${NAME:-default}, but not $NAME, which is more often part of a password.
func (r *dotenvReader) expand(text string, escapes bool) (string, error) {
	const escaped, meant = `nrt"\$`, "\n\r\t\"\\$"
	var out strings.Builder
	for text != "" {
		switch {
		case escapes && text[0] == '\\' && len(text) > 1 && strings.Contains(escaped, text[1:2]):
			out.WriteByte(meant[strings.IndexByte(escaped, text[1])])
			text = text[2:]
		case strings.HasPrefix(text, "${"):
			inside, rest, closed := strings.Cut(text[2:], "}")
			name, fallback, hasFallback := strings.Cut(inside, ":-")
			value, found := r.env.get(name)
			if value == "" && hasFallback {
				value, found = fallback, true
			}
			if !closed || !isSettingName(name) || !found || strings.Contains(fallback, "${") {
				return "", errors.New("a ${...} in this value names no variable that is set\nset it on an earlier line, or put the value in single quotes to keep it as it is")
			}
			if r.room -= len(value); r.room < 0 {
				return "", fmt.Errorf("with each ${...} replaced, the file is larger than %d MiB", starfile.MaxFile>>20)
			}
			out.WriteString(value)
			text = rest
		default:
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
	return out.String(), nil
}
