package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/agrun/agrun/stdlib/llm"
)

func refuseRecord(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Fatalf("this scenario has yet to be recorded\nrun agrun test --record once; it calls real models and services, with your keys")
}

// A recording is what a scenario's processes heard after its record line.
type recording struct {
	begun bool
	takes []take
}

// begin is the record command: it gives the scenario the user's environment and .env.
func (r *recording) begin(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) > 0 || r.begun {
		ts.Fatalf("usage: record, once in a scenario")
	}
	r.begun = true
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); ts.Getenv(name) == "" && !strings.HasPrefix(name, "AGRUN_") {
			ts.Setenv(name, value)
		}
	}
	ts.Setenv(llm.RedirectSetting, "")
	for into, from := range copiesOf(ts.Value).folders {
		if info, err := os.Stat(filepath.Join(from, ".env")); err == nil && !info.IsDir() {
			if err := copyFile(filepath.Join(from, ".env"), filepath.Join(into, ".env"), 0o600); !errors.Is(err, fs.ErrExist) {
				ts.Check(err)
			}
		}
	}
	b := boardOf(ts)
	ts.Check(b.put(recordingLog, ""))
	ts.Defer(func() {
		r.takes = slices.DeleteFunc(entries[take](b, recordingLog), func(t take) bool {
			own := ts.Getenv(t.Setting)
			return own != "" && own != os.Getenv(t.Setting) || ownAddress(ts, t.URL) // which the scenario provides again
		})
	})
}

// ownAddress reports whether a URL is that of a service that the scenario started.
func ownAddress(ts *testscript.TestScript, address string) bool {
	for name := range ts.Value((*services)(nil)).(services) {
		if strings.HasPrefix(address, ts.Getenv(name)+"/") {
			return true
		}
	}
	return false
}

// replay puts, in place of the record line, commands that give the same replies.
func (r *recording) replay(archive *txtar.Archive) error {
	w := scriptWriter{archive: archive}
	slices.SortStableFunc(r.takes, func(a, b take) int {
		return cmp.Compare(cmp.Or(a.Setting, "\xff"), cmp.Or(b.Setting, "\xff"))
	})
	for i, t := range r.takes {
		switch {
		case t.Setting != "":
			w.once("env", t.Setting+"="+strings.ReplaceAll(t.Value, "\n", " "))
		case t.Turn != nil:
			w.turn(t, slices.Delete(slices.Clone(r.takes), i, i+1))
		case t.URL != "":
			w.reply(t)
		}
	}
	lines := strings.SplitAfter(string(archive.Comment), "\n")
	at := slices.IndexFunc(lines, func(line string) bool { return commandOf(line) == "record" })
	if at < 0 {
		return errors.New("record must stand on a line of its own")
	}
	archive.Comment = []byte(strings.Join(slices.Replace(lines, at, at+1, w.lines...), ""))
	return nil
}

func commandOf(line string) string { return append(strings.Fields(line), "")[0] }

type scriptWriter struct {
	archive *txtar.Archive
	lines   []string
}

func spell(words []string) string {
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\r'#$") {
			words[i] = "'" + strings.ReplaceAll(word, "'", "''") + "'"
		}
	}
	return strings.Join(words, " ") + "\n"
}

func (w *scriptWriter) once(words ...string) {
	if line := spell(words); !slices.Contains(w.lines, line) {
		w.lines = append(w.lines, line)
	}
}

// inline reports whether text can stand in a command as it is.
func inline(text string) bool {
	return len(text) <= 400 && !strings.ContainsAny(text, "\n\r\x00") && !strings.HasPrefix(text, "@") && utf8.ValidString(text)
}

func (w *scriptWriter) file(text string) string {
	for n := 1; ; n++ {
		name := fmt.Sprintf("recorded/%d", n)
		if !slices.ContainsFunc(w.archive.Files, func(f txtar.File) bool { return f.Name == name }) {
			w.archive.Files = append(w.archive.Files, txtar.File{Name: name, Data: []byte(text)})
			return "@" + name
		}
	}
}

// modelText gives an argument of the model command, which drops a file's last newline.
func (w *scriptWriter) modelText(text string) string {
	if inline(text) {
		return text
	}
	// A line like "-- name --" would begin another file, unless a space follows it.
	return w.file(strings.ReplaceAll(text+"\n", " --\n", " -- \n"))
}

func (w *scriptWriter) turn(t take, others []take) {
	m, u := t.Turn.Message, t.Turn.Usage
	words := []string{"model", "say", "-usage", strings.TrimSuffix(fmt.Sprintf("%d,%d,%d,%d", u.Input, u.Output, u.Cached, u.CacheWrite), ",0,0")}
	if when := distinction(t, others); when != "" {
		words = append(words, "-when", when)
	}
	var args []string
	switch {
	case len(m.Calls) == 0:
		args = append(args, w.modelText(m.Text))
	case m.Text != "":
		words = append(words, "-text", strings.Join(strings.Fields(m.Text), " "))
	}
	for _, call := range m.Calls {
		words[1], args = "call", append(args, call.Name, w.modelText(call.Args))
	}
	if strings.HasPrefix(args[0], "-") {
		words = append(words, "--")
	}
	w.lines = append(w.lines, spell(append(words, args...)))
}

// distinction gives a line of what a model was asked that tells it from the other
// requests, where a replay may make them in another order.
func distinction(t take, others []take) string {
	if !slices.ContainsFunc(others, func(o take) bool { return o.Branched }) {
		return ""
	}
	for line := range strings.Lines(t.Asked) {
		line = strings.TrimSpace(line)
		if !slices.ContainsFunc(others, func(o take) bool { return strings.Contains(o.Asked, line) }) {
			return line
		}
	}
	return ""
}

func (w *scriptWriter) reply(t take) {
	words := []string{"stub"}
	if t.Status != http.StatusOK {
		words = append(words, "-status", strconv.Itoa(t.Status))
	}
	if t.Upkeep {
		w.once(append(words, t.Method, t.URL)...)
		return
	}
	words = append(words, "-times", "1")
	for _, name := range slices.Sorted(maps.Keys(t.Header)) {
		words = append(words, "-header", name+": "+t.Header.Get(name))
	}
	body := string(t.Body)
	if json.Valid(t.Body) {
		if body = strings.TrimSpace(body); !inline(body) {
			body += "\n"
		}
	}
	switch {
	case inline(body):
	case strings.HasSuffix(body, "\n") && !strings.ContainsAny(body, "\r\x00") && utf8.ValidString(body) && !txtar.NeedsQuote([]byte(body)):
		body = w.file(body)
	default:
		words, body = append(words, "-quoted"), strconv.Quote(body)
	}
	w.lines = append(w.lines, spell(append(words, t.Method, t.URL, body)))
}
